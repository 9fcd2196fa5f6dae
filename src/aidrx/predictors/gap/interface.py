"""What a gap predictor is: it sees one downlink gap at a time, and predicts the next."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aidrx.errors import InputError
from aidrx.predictors.gap.compiled import GapModel, predict_each
from aidrx.predictors.lstm import Array
from aidrx.trace import MAX_SPAN_DAYS, Trace

Gaps = NDArray[np.float64]

_WORK_PER_CALL = 50_000_000  # multiply-adds, so that a compiled loop returns within about 50 ms
_WORK_PER_GAP = 100


def gaps_ms(source: Trace | ArrayLike) -> Gaps:
    """The gaps between a trace's downlink packets, or the given gaps, checked.

    >>> gaps_ms(Trace.from_arrays(time_s=[0, 0.02, 0.03, 0.05], uplink=[0, 0, 1, 0]))
    array([20., 30.])
    """
    if isinstance(source, Trace):
        return np.diff(source.lanes.dl_time_ns) / 1e6
    rule = f"gaps must be a list of times in ms, each from 0 to {MAX_SPAN_DAYS} days"
    try:
        gaps = np.require(np.atleast_1d(source), np.float64, ["C", "W"])
    except (TypeError, ValueError) as error:
        raise InputError(rule) from error
    if gaps.ndim != 1 or not ((gaps >= 0) & (gaps <= MAX_SPAN_DAYS * 86_400e3)).all():
        raise InputError(rule)
    return gaps


class Predictor(ABC):
    """Subclass it, with `reset` and `step`, to supply your own. It is never shown the future.

    >>> class Longest(Predictor):
    ...     def reset(self):
    ...         self.longest_ms = 0.0
    ...
    ...     def step(self, gap_ms):
    ...         self.longest_ms = max(self.longest_ms, gap_ms)
    ...         return self.longest_ms
    >>> Longest().predict([2, 9, 4])
    array([2., 9., 9.])
    """

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def reset(self) -> None:
        """Forget the gaps seen so far. It is called before every run."""

    @abstractmethod
    def step(self, gap_ms: float) -> float:
        """Take in the gap that has just ended, and give the next one, in ms."""

    def checked_step(self, gap_ms: float) -> float:
        """`step`, refusing an answer that is not a finite number. A negative one counts as zero."""
        value = self.step(gap_ms)
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(
                f"{self.name}.step gave {value!r} for {gap_ms:g} ms; it must give a finite number"
            )
        return max(float(value), 0.0)

    def predict(self, gaps: Trace | ArrayLike) -> Gaps:
        """A run from a fresh start: entry i is what was predicted after gap i, for gap i + 1."""
        seen = gaps_ms(gaps)
        self.reset()
        return np.fromiter(map(self.checked_step, map(float, seen)), np.float64, len(seen))


class BuiltInPredictor(Predictor):
    """One that compiled code can run, by passing its `model` and a `new_memory()` to `predict_next_gap`."""

    @property
    @abstractmethod
    def model(self) -> GapModel: ...

    def new_memory(self) -> Array:
        return self.model.new_memory()

    @cached_property
    def _memory(self) -> Array:
        return self.new_memory()

    def reset(self) -> None:
        self._memory.fill(0)

    def step(self, gap_ms: float) -> float:
        return float(self._run(self._memory, gaps_ms(gap_ms))[0])

    def predict(self, gaps: Trace | ArrayLike) -> Gaps:
        return self._run(self.new_memory(), gaps_ms(gaps))

    def _run(self, memory: Array, seen: Gaps) -> Gaps:
        model, predicted = self.model, np.empty_like(seen)
        stride = max(_WORK_PER_CALL // (_WORK_PER_GAP + model.cell.size + 8 * model.window), 1)
        for start in range(0, len(seen), stride):
            predict_each(model, memory, seen[start : start + stride], predicted[start : start + stride])
        return predicted
