"""The step of every built-in gap predictor, for compiled code to call."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline, kernel
from aidrx.predictors.lstm import GATES, Array, dense, lstm_step

CONSTANT, MOVING_AVERAGE, LSTM = range(3)
_NO_LAYER = np.zeros((0, 0), np.float32)


class GapModel(NamedTuple):
    """A built-in predictor's constants. All of them have this one Numba type, so a kernel compiles once."""

    kind: int
    mean_ms: float = 0.0
    std_ms: float = 1.0
    window: int = 0
    cell: Array = _NO_LAYER
    readout: Array = _NO_LAYER

    def new_memory(self) -> Array:
        """The memory of a predictor that has seen nothing. It is all zeros."""
        if self.kind == LSTM:
            return np.zeros(1 + (2 + GATES) * (len(self.readout) - 1), np.float32)
        return np.zeros(2 + self.window, np.float32)


@inline
def predict_next_gap(model: GapModel, memory: Array, gap_ms: float) -> float:
    """Take in the gap that has just ended, and give the next one. It is never negative."""
    if model.kind == LSTM:
        return _lstm(model, memory, gap_ms)
    if model.kind == MOVING_AVERAGE:
        return _moving_average(model.window, memory, gap_ms)
    return model.mean_ms


@inline
def _lstm(model: GapModel, memory: Array, gap_ms: float) -> float:
    """Memory is the LSTM's state and then its scratch."""
    scratch = memory[1 + 2 * (len(model.readout) - 1) :]
    memory[0] = (gap_ms - model.mean_ms) / model.std_ms
    lstm_step(model.cell, memory, scratch)
    dense(model.readout, memory[1:], scratch)
    return max(model.mean_ms + model.std_ms * float(scratch[0]), 0.0)


@inline
def _moving_average(window: int, memory: Array, gap_ms: float) -> float:
    """Memory is the next place in a ring of gaps, how many it holds, and the ring."""
    place, held = int(memory[0]), min(int(memory[1]) + 1, window)
    ring = memory[2:]
    ring[place] = gap_ms
    memory[0], memory[1] = place + 1 if place + 1 < window else 0, held
    total = 0.0  # summed afresh, since a running sum would keep the rounding error of every long gap
    for i in range(held):
        total += float(ring[i])
    return total / held


@kernel
def predict_each(
    model: GapModel, memory: Array, gaps_ms: NDArray[np.float64], next_ms: NDArray[np.float64]
) -> None:
    for i in range(len(gaps_ms)):
        next_ms[i] = predict_next_gap(model, memory, gaps_ms[i])
