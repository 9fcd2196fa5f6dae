"""One step of an LSTM, and a dense layer, for compiled code to call. Everything is float32.

The cell is equations 1 to 6 of Memon et al., Electronics 8(7):778, 2019. A layer is one C-ordered matrix with
a row for each input and a last row of biases. For the LSTM:

    weights   [inputs + units + 1, 4 * units]   rows: x, h, bias; columns: the gates F, I, G, O
    state     [inputs + 2 * units]              x, which the caller fills in before each step, then h, then C
    gates     [4 * units]                       scratch
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aidrx._jit import vectorised

Array = NDArray[np.float32]

GATES = 4
_HALF = np.float32(0.5)
# The 13/6-degree rational approximation of tanh that Eigen and XLA use, lowest power first.
_LIMIT = np.float32(7.905_311)
_P1, _P3, _P5, _P7, _P9, _P11, _P13 = np.array(
    [4.8935246e-3, 6.3726193e-4, 1.4857224e-5, 5.1222971e-8, -8.6046715e-11, 2.0001879e-13, -2.7607685e-16],
    np.float32,
)
_Q0, _Q2, _Q4, _Q6 = np.array([4.8935252e-3, 2.2684346e-3, 1.1853471e-4, 1.1982584e-6], np.float32)


def lstm_shape(inputs: int, units: int) -> tuple[int, int]:
    """The shape of an LSTM's `weights`."""
    return inputs + units + 1, GATES * units


def aligned(weights: ArrayLike) -> Array:
    """A C-ordered float32 copy of a layer that starts on a cache line, which makes a step faster."""
    source, line = np.atleast_2d(weights), 16
    space = np.empty(source.size + line, np.float32)
    copy = space[-space.ctypes.data // space.itemsize % line :][: source.size].reshape(source.shape)
    copy[:] = source
    return copy


@vectorised
def tanh(x: np.float32) -> np.float32:
    """Within 5e-7 of the true value. Unlike the library's, a loop over it is vectorised."""
    x = _LIMIT if x > _LIMIT else x
    x = -_LIMIT if x < -_LIMIT else x
    square = x * x
    odd = _P7 + square * (_P9 + square * (_P11 + square * _P13))
    odd = x * (_P1 + square * (_P3 + square * (_P5 + square * odd)))
    return np.float32(odd / (_Q0 + square * (_Q2 + square * (_Q4 + square * _Q6))))


@vectorised
def sigmoid(x: np.float32) -> np.float32:
    return _HALF + _HALF * tanh(_HALF * x)


@vectorised
def dense(weights: Array, inputs: Array, outputs: Array) -> None:
    """`outputs = inputs @ weights[:-1] + weights[-1]`. Either array may be longer than the layer needs."""
    rows, columns = weights.shape[0] - 1, weights.shape[1]
    if columns == 1:
        total = weights[rows, 0]
        for row in range(rows):
            total += inputs[row] * weights[row, 0]
        outputs[0] = total
        return
    for j in range(columns):
        outputs[j] = weights[rows, j]
    for block in range(rows // 8):  # eight rows to each store: the stores are what limits this loop
        w, x = weights[8 * block :], inputs[8 * block :]
        x0, x1, x2, x3, x4, x5, x6, x7 = x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]
        for j in range(columns):
            first = x0 * w[0, j] + x1 * w[1, j] + x2 * w[2, j] + x3 * w[3, j]
            outputs[j] += first + x4 * w[4, j] + x5 * w[5, j] + x6 * w[6, j] + x7 * w[7, j]
    for row in range(rows - rows % 8, rows):
        x0 = inputs[row]
        for j in range(columns):
            outputs[j] += x0 * weights[row, j]


@vectorised
def lstm_step(weights: Array, state: Array, gates: Array) -> None:
    """Advance `state` by the input at its start. The output, h, is `state[inputs : inputs + units]`."""
    units = weights.shape[1] // GATES
    inputs = weights.shape[0] - 1 - units
    dense(weights, state, gates)
    forget, admit, candidate, output = gates, gates[units:], gates[2 * units :], gates[3 * units :]
    hidden, cell = state[inputs:], state[inputs + units :]
    for j in range(units):  # equations 1 to 4
        cell[j] = sigmoid(forget[j]) * cell[j] + sigmoid(admit[j]) * tanh(candidate[j])
    for j in range(units):  # equations 5 and 6
        hidden[j] = sigmoid(output[j]) * tanh(cell[j])
