"""The start offsets over which a fixed setting is scored: the gNB picks a UE's, so none may be relied on."""

import math
from functools import cache

import numpy as np

MAX_OFFSETS = 16
_STRIDES_TRIED = 256


@cache
def spread_offsets(cycle_ms: int) -> tuple[int, ...]:
    """Up to 16 offsets, spread evenly over the cycle and over every period that divides it.

    Even steps would alias: with steps of 10 ms, frames 20 ms apart meet only two phases. The offsets are
    multiples of one stride, so the first few are well spread too.

    >>> len({offset % 20 for offset in spread_offsets(160)})
    16
    """
    count = min(cycle_ms, MAX_OFFSETS)
    strides = np.array([stride for stride in range(1, cycle_ms + 1) if math.gcd(stride, cycle_ms) == 1])
    strides = strides[:: len(strides) // _STRIDES_TRIED + 1]
    offsets = strides[:, None] * np.arange(count) % cycle_ms
    unevenness = np.zeros(len(strides))
    for period in (period for period in range(2, cycle_ms + 1) if cycle_ms % period == 0):
        for first in {count, min(count, 4)}:
            phases = np.sort(offsets[:, :first] % period)
            gaps = np.diff(phases, append=phases[:, :1] + period) / period
            unevenness += np.square(gaps).sum(axis=1) * first**1.5
    return tuple(offsets[np.argmin(unevenness)].tolist())
