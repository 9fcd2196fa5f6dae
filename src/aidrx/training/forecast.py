"""Training the forecaster's network on examples."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from aidrx import progress
from aidrx.predictors.forecast.features import MOMENT_FEATURES, PACKET_FEATURES
from aidrx.predictors.forecast.network import (
    BINS,
    BINS_PER_GAIN,
    ECHOES,
    EDGES_MS,
    GAINS,
    LOG_RATES,
    OUTPUTS,
    Forecaster,
)
from aidrx.predictors.lstm import Array
from aidrx.training.examples import WIDTHS_MS, Examples, Moments, exposure_ms, happens
from aidrx.training.lstm import (
    adam_init,
    adam_update,
    compiled,
    dense,
    init_dense,
    init_lstm,
    lstm_scan,
    zero_state,
)

UNITS, WIDTH = 32, 64
# A batch is windows of packets, each with some moments that follow its first packets.
_WINDOWS, _WINDOW, _WARM_UP, _MOMENTS = 64, 40, 16, 8
_CHECK_EVERY, _CHECK_BATCHES = 40, 12
_WEIGHT_DECAY = 0.05
# A typical sqrt(2 x a wake-up's energy / price), and the longest sleep that most targets allow.
_PACE_MS, _FAR_MS = 25, 280


class _Weights(NamedTuple):
    cell: Array
    hidden: Array
    readout: Array


class _Batch(NamedTuple):
    packets: Array
    step: NDArray[np.int32]
    """The packet of its window that each moment follows."""
    moments: Moments


class _Learner(NamedTuple):
    weights: _Weights
    optimiser: Any
    state: Any
    """Carried from each window into an unrelated one, so that the LSTM learns to forget, and never drifts."""


class Pool:
    """Examples to draw batches from. Each set is drawn from in its share, whatever its size."""

    def __init__(self, sets: Sequence[Examples], shares: Sequence[float] | None = None) -> None:
        margin = np.zeros((_WINDOW, PACKET_FEATURES), np.float32)
        self._packets = np.concatenate([*(part for each in sets for part in (margin, each.packets)), margin])
        starts = np.cumsum([0, *(_WINDOW + len(each.packets) for each in sets[:-1])]) + _WINDOW
        self._last = np.concatenate([start + each.seen - 1 for start, each in zip(starts, sets, strict=True)])
        self._moments = Moments(*map(np.concatenate, zip(*(each.moments for each in sets), strict=True)))
        self._sizes = np.array([len(each.seen) for each in sets])
        self._shares = np.array(shares or 1.0) * (self._sizes > 0)

    def __len__(self) -> int:
        return len(self._last)

    def batch(self, rng: np.random.Generator) -> _Batch:
        source = rng.choice(len(self._sizes), _WINDOWS, p=self._shares / self._shares.sum())
        anchor = np.cumsum(self._sizes)[source] - 1 - rng.integers(self._sizes[source])
        end = self._last[anchor] + 1 + rng.integers(_WINDOW - _WARM_UP, size=_WINDOWS)
        low, high = np.searchsorted(self._last, [end - _WINDOW + _WARM_UP, end])
        chosen = rng.integers(low[:, None], high[:, None], (_WINDOWS, _MOMENTS))
        step = (self._last[chosen] - end[:, None] + _WINDOW).astype(np.int32)
        moments = Moments(*(column[chosen] for column in self._moments))
        return _Batch(self._packets[end + np.arange(-_WINDOW, 0)[:, None]], step, moments)


def untrained(rng: np.random.Generator) -> Forecaster:
    readout = init_dense(rng, WIDTH, OUTPUTS)
    readout /= 10
    readout[-1, :GAINS], readout[-1, GAINS:] = -4, -1.5
    hidden = init_dense(rng, MOMENT_FEATURES + UNITS, WIDTH)
    return Forecaster(cell=init_lstm(rng, PACKET_FEATURES, UNITS), hidden=hidden, readout=readout)


def rates_of(weights: Any, output: Any, features: Any) -> list[jax.Array]:
    """The three curves, as `predictors.forecast.network.forecast` gives them, from the LSTM's output."""
    hidden = jax.nn.relu(
        dense(weights.hidden, jnp.concatenate([features[..., :MOMENT_FEATURES], output], -1))
    )
    # A wider range than at run time, so that an output just outside that one can still come back.
    rates = jnp.exp(jnp.clip(dense(weights.readout, hidden), LOG_RATES[0] - 3, LOG_RATES[1] + 3))
    packets, first, uplink, gains = jnp.split(rates, [BINS, 2 * BINS, GAINS], axis=-1)
    echoed = jnp.repeat(gains, BINS_PER_GAIN, axis=-1) * features[..., -ECHOES:]
    return [packets + echoed[..., :BINS] + echoed[..., BINS:], first, uplink]


def _surprise(rate: jax.Array, at_ms: Any, until_ms: Any) -> jax.Array:
    """Minus the log likelihood of the bin in which an event fell, if it fell by `until_ms`."""
    hit = -jnp.log(1e-9 - jnp.expm1(-rate * WIDTHS_MS))
    return jnp.where(happens(at_ms, until_ms), hit, rate * exposure_ms(jnp.minimum(at_ms, until_ms)))


def _loss(weights: _Weights, state: Any, batch: _Batch) -> tuple[jax.Array, jax.Array]:
    moments = batch.moments
    state, outputs = lstm_scan(weights.cell, state, batch.packets)
    packets, first, uplink = rates_of(
        weights, outputs[batch.step, jnp.arange(_WINDOWS)[:, None]], moments.features
    )
    until_ms = jnp.minimum(moments.uplink_ms, moments.known_ms)
    # Waking at the best period for a rate r costs sqrt(r) in energy, and 1 / sqrt(r) for each packet that comes.
    # That is also the Tweedie deviance of power 1.5: least at the true mean, yet not ruled by the largest burst.
    exposed, root = exposure_ms(until_ms), jnp.sqrt(packets)
    cost = (moments.counts + 1e-5 * exposed) / root + exposed * root
    surprise = _surprise(first, moments.first_ms, until_ms) + 5 * _surprise(
        uplink, moments.uplink_ms, moments.known_ms
    )
    # A bin matters less the more wake-ups, each with a fresh forecast, are likely to come before it.
    wake_ups = jnp.sqrt(jnp.cumsum(jax.lax.stop_gradient(packets) * WIDTHS_MS, -1) * EDGES_MS[1:]) / _PACE_MS
    weight = np.minimum(_FAR_MS / EDGES_MS[1:], 1) ** 2 / (1 + wake_ups) ** 2
    return jnp.mean(jnp.sum(weight * (cost + surprise), -1)) / 200, state


def _update(learner: _Learner, batch: _Batch, rate: np.float32) -> tuple[_Learner, jax.Array]:
    (loss, state), gradients = jax.value_and_grad(_loss, has_aux=True)(learner.weights, learner.state, batch)
    weights, optimiser = adam_update(learner.weights, learner.optimiser, gradients, rate)
    weights = jax.tree.map(lambda layer: layer.at[:-1].multiply(1 - rate * _WEIGHT_DECAY), weights)
    return _Learner(weights, optimiser, state), loss


_Step = Callable[[_Learner, _Batch, np.float32], tuple[_Learner, jax.Array]]
_programs: dict[tuple[int, ...], _Step] = {}


def fit(
    start: Forecaster,
    pool: Pool,
    rng: np.random.Generator,
    *,
    updates: int,
    rate: float,
    held_out: Pool | None = None,
) -> Forecaster:
    """With `held_out` examples, it returns the weights that did best on them, which may be those of `start`."""
    weights = best = _Weights(start.cell, start.hidden, start.readout)
    learner = _Learner(weights, adam_init(weights), zero_state(_WINDOWS, start.units))
    example = pool.batch(rng)
    if start.hidden.shape not in _programs:
        _programs[start.hidden.shape] = compiled(_update, learner, example, np.float32(0))
    step = _programs[start.hidden.shape]
    checks = [held_out.batch(rng) for _ in range(_CHECK_BATCHES)] if held_out else []

    def error() -> float:
        return sum(float(step(learner, batch, np.float32(0))[1]) for batch in checks)

    with progress.task("Training the forecaster", updates) as report:
        least, kept = error(), 0
        for done in range(1, updates + 1):
            share = min(done / 30, 1, 1.5 * (1 - done / (updates + 1)))
            learner, _ = step(learner, pool.batch(rng), np.float32(rate * share))
            report(1)
            if (done % _CHECK_EVERY == 0 or done == updates) and (now := error()) <= least:
                best, least, kept = learner.weights, now, done
    layers = {name: np.asarray(layer) for name, layer in best._asdict().items()}
    return Forecaster(**layers, training={"updates": start.training.get("updates", 0) + kept})
