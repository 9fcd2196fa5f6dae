"""The forecaster's simple rival: the mean of each curve in each of a few hundred contexts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import kernel
from aidrx.predictors.forecast import CONTEXTS, GAINS, LOG_RATES, OUTPUTS, Forecaster, context_of
from aidrx.predictors.lstm import Array
from aidrx.training.examples import Examples, exposure_ms, happens

_PRIOR_MOMENTS = 1e-5  # a context that is rarely met leans on the mean of all, by this share of the examples


@kernel
def _contexts(packets: Array, seen: NDArray[np.int64], features: Array, contexts: NDArray[np.int64]) -> None:
    for moment in range(len(seen)):
        contexts[moment] = context_of(packets[max(seen[moment] - 1, 0)], features[moment])


def fit_histogram(sets: Sequence[Examples], shares: Sequence[float]) -> Forecaster:
    events, exposure = np.zeros((2, CONTEXTS, GAINS))
    for examples, share in zip(sets, shares, strict=True):
        _, counts, first_ms, uplink_ms, known_ms = examples.moments
        contexts, until_ms = np.zeros(len(counts), np.int64), np.minimum(uplink_ms, known_ms)
        _contexts(examples.packets, examples.seen, examples.moments.features, contexts)
        members = (contexts == np.arange(CONTEXTS)[:, None]) * np.float32(share / max(len(counts), 1))
        events += members @ np.hstack([counts, happens(first_ms, until_ms), happens(uplink_ms, known_ms)])
        exposure += members @ np.hstack(
            [exposure_ms(end) for end in (until_ms, np.minimum(first_ms, until_ms), until_ms)]
        )
    rates = (events + _PRIOR_MOMENTS * events.sum(0)) / (exposure + _PRIOR_MOMENTS * exposure.sum(0) + 1e-30)
    table = np.full((CONTEXTS, OUTPUTS), LOG_RATES[0], np.float32)
    table[:, :GAINS] = np.log(np.maximum(rates, np.exp(LOG_RATES[0])))
    return Forecaster(histogram=table)
