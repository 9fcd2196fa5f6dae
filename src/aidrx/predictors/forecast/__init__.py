"""The forecaster of the learned schedulers."""

from aidrx.predictors.forecast.network import Forecaster

__all__ = ["Forecaster"]
