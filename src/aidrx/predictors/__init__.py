"""Predictors of the next downlink gap: their weights, and compiled inference. Nothing here imports JAX."""

from aidrx.predictors.gap.compiled import GapModel, predict_next_gap
from aidrx.predictors.gap.interface import BuiltInPredictor, Predictor, gaps_ms
from aidrx.predictors.gap.naive import LastGap, MeanGap, MovingAverage, ZeroGap, naive_predictors
from aidrx.predictors.gap.network import LstmPredictor
from aidrx.predictors.gap.scoring import PredictorScore, score_predictor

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
