"""The compiled LSTM against a plain reading of the paper's equations, and against JAX."""

import numpy as np
import pytest

from aidrx._jit import kernel
from aidrx.predictors import LstmPredictor
from aidrx.predictors.lstm import aligned, dense, lstm_shape, lstm_step, tanh

SIZES = [(1, 1), (1, 32), (8, 32), (3, 13), (1, 125)]


def equations_1_to_6(weights, xs):
    units = weights.shape[1] // 4
    w_x, w_h, b = (np.split(part.astype(float), 4, axis=-1) for part in np.split(weights, [xs.shape[1], -1]))
    h, c, outputs = np.zeros(units), np.zeros(units), []

    def sig(t):
        return 1 / (1 + np.exp(-t))

    for x in xs:
        f = sig(x @ w_x[0] + h @ w_h[0] + b[0][0])
        i = sig(x @ w_x[1] + h @ w_h[1] + b[1][0])
        g = np.tanh(x @ w_x[2] + h @ w_h[2] + b[2][0])
        c = f * c + i * g
        o = sig(x @ w_x[3] + h @ w_h[3] + b[3][0])
        h = o * np.tanh(c)
        outputs.append(h)
    return np.array(outputs)


@kernel
def run(weights, state, gates, xs, outputs):
    inputs = xs.shape[1]
    for t in range(len(xs)):
        for i in range(inputs):
            state[i] = xs[t, i]
        lstm_step(weights, state, gates)
        for j in range(outputs.shape[1]):
            outputs[t, j] = state[inputs + j]


def compiled_outputs(weights, xs):
    units = weights.shape[1] // 4
    outputs = np.empty((len(xs), units), np.float32)
    run(weights, np.zeros(xs.shape[1] + 2 * units, np.float32), np.empty(4 * units, np.float32), xs, outputs)
    return outputs


def random_case(inputs, units):
    rng = np.random.default_rng(units)
    weights = rng.normal(0, units**-0.5, lstm_shape(inputs, units)).astype(np.float32)
    return weights, rng.standard_t(2, (300, inputs)).astype(np.float32)


@pytest.mark.parametrize(("inputs", "units"), SIZES)
def test_the_step_is_equations_1_to_6(inputs, units):
    weights, xs = random_case(inputs, units)
    np.testing.assert_allclose(compiled_outputs(weights, xs), equations_1_to_6(weights, xs), atol=1e-5)


@pytest.mark.parametrize(("inputs", "units"), [(1, 32), (8, 13)])
def test_the_step_equals_jax_with_its_state_carried_over_a_cut(inputs, units):
    from aidrx.training.lstm import compiled, lstm_scan, zero_state

    weights, xs = random_case(inputs, units)
    batch = np.stack([xs, -xs], axis=1)
    scan = compiled(lstm_scan, weights, zero_state(2, units), batch[:150])
    state, early = scan(weights, zero_state(2, units), batch[:150])
    _, late = scan(weights, state, batch[150:])
    np.testing.assert_allclose(compiled_outputs(weights, -xs), np.concatenate([early, late])[:, 1], atol=1e-5)


def test_tanh_is_within_its_stated_error_everywhere():
    xs = np.concatenate(
        [np.linspace(-12, 12, 20_001), [-np.inf, -1e30, 1e-30, 1e30, np.inf]], dtype=np.float32
    )
    np.testing.assert_allclose([tanh(x) for x in xs], np.tanh(xs.astype(float)), atol=5e-7, rtol=0)


def test_dense_is_a_matrix_product_and_writes_nothing_past_its_outputs():
    rng, layer = np.random.default_rng(0), kernel(dense)
    for rows, columns in [(1, 1), (32, 1), (7, 5), (8, 2), (41, 67)]:
        weights, inputs = (
            rng.normal(size=shape).astype(np.float32) for shape in ((rows + 1, columns), rows + 3)
        )
        outputs = np.full(columns + 2, 7, np.float32)
        layer(weights, inputs, outputs)
        np.testing.assert_allclose(outputs, [*(inputs[:rows] @ weights[:-1] + weights[-1]), 7, 7], atol=1e-5)


def test_aligned_copies_start_on_a_cache_line():
    sources = [np.arange(3.0 * rows).reshape(3, rows).T for rows in range(1, 30)]
    for source, copy in zip(sources, list(map(aligned, sources)), strict=True):
        assert (copy.ctypes.data % 64, copy.dtype, copy.flags.c_contiguous) == (0, np.float32, True)
        assert np.array_equal(copy, source)


def test_the_predictor_standardises_reads_out_and_never_goes_below_zero():
    rng = np.random.default_rng(1)
    cell, readout, gaps = random_case(1, 32)[0], rng.normal(size=(33, 1)), rng.exponential(9, 500)
    readout[-1] = -0.5
    hidden = equations_1_to_6(cell, (gaps[:, None] - 8) / 11)
    expected = 8 + 11 * (hidden @ readout[:-1, 0] + readout[-1, 0])
    assert 0 < (expected < 0).mean() < 1
    predictor = LstmPredictor(cell=cell, readout=readout, mean_ms=8, std_ms=11)
    np.testing.assert_allclose(predictor.predict(gaps), np.maximum(expected, 0), atol=1e-3)
