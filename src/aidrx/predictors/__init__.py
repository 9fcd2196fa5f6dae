"""Predictors of the next downlink gap: their weights, and compiled inference. Nothing here imports JAX."""

from aidrx.predictors.compiled import GapModel, predict_next_gap
from aidrx.predictors.gap_lstm import LstmPredictor
from aidrx.predictors.interface import BuiltInPredictor, Predictor, gaps_ms
from aidrx.predictors.naive import LastGap, MeanGap, MovingAverage, ZeroGap, naive_predictors
from aidrx.predictors.scoring import PredictorScore, score_predictor

__all__ = [
    "BuiltInPredictor",
    "GapModel",
    "LastGap",
    "LstmPredictor",
    "MeanGap",
    "MovingAverage",
    "Predictor",
    "PredictorScore",
    "ZeroGap",
    "gaps_ms",
    "naive_predictors",
    "predict_next_gap",
    "score_predictor",
]
