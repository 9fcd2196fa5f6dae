"""Predictors that learn nothing, or one number. A network has earned its place only if it beats them."""

from dataclasses import dataclass

from aidrx._checks import check_range
from aidrx.predictors.gap.compiled import CONSTANT, MOVING_AVERAGE, GapModel
from aidrx.predictors.gap.interface import BuiltInPredictor

MAX_WINDOW = 4096


@dataclass(frozen=True, kw_only=True)
class MeanGap(BuiltInPredictor):
    """Always `mean_ms`, the mean gap of the training traffic."""

    name = "mean"
    mean_ms: float

    def __post_init__(self) -> None:
        check_range("mean_ms", self.mean_ms, 0)

    @property
    def model(self) -> GapModel:
        return GapModel(CONSTANT, mean_ms=float(self.mean_ms))


@dataclass(frozen=True)
class ZeroGap(BuiltInPredictor):
    """Always zero. Most gaps lie inside bursts, so on a short window this is hard to beat."""

    name = "zero"

    @property
    def model(self) -> GapModel:
        return GapModel(CONSTANT)


@dataclass(frozen=True)
class LastGap(BuiltInPredictor):
    """The gap that has just ended."""

    name = "last-gap"

    @property
    def model(self) -> GapModel:
        return GapModel(MOVING_AVERAGE, window=1)


@dataclass(frozen=True, kw_only=True)
class MovingAverage(BuiltInPredictor):
    """The mean of the last `window` gaps, or of as many as there have been. The default is an assumption.

    >>> MovingAverage(window=2).predict([4, 8, 2])
    array([4., 6., 5.])
    """

    name = "moving-average"
    window: int = 32

    def __post_init__(self) -> None:
        check_range("window", self.window, 1, MAX_WINDOW, whole=True)

    @property
    def model(self) -> GapModel:
        return GapModel(MOVING_AVERAGE, window=int(self.window))


def naive_predictors(mean_ms: float) -> dict[str, BuiltInPredictor]:
    """All of them by name, given the mean gap of the training traffic."""
    return {each.name: each for each in (MeanGap(mean_ms=mean_ms), LastGap(), MovingAverage(), ZeroGap())}
