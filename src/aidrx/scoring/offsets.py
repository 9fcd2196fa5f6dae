"""The start offsets over which a fixed setting is scored: the gNB picks a UE's, so none may be relied on."""

import math
from collections.abc import Sequence
from functools import cache
from typing import cast

import numpy as np

from aidrx.engine.contract import OnGrid, Policy
from aidrx.policies.cdrx import Cdrx
from aidrx.radio.cell import Cell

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


def is_aligned(policy: Policy) -> bool:
    """Whether the gNB must set its offset from the traffic."""
    return bool(getattr(policy, "aligned", False))


def scored_offsets(policy: Policy, cell: Cell) -> Sequence[int]:
    """The offsets that `policy` is scored over. There are none if it follows no grid, or is aligned.

    An offset at which the UE is out of reach has no figures. It is left out here, and the target names the fault.
    """
    if not hasattr(policy, "at_offset") or is_aligned(policy):
        return ()
    offsets = spread_offsets(cast(OnGrid, policy).offsets)
    if isinstance(policy, Cdrx) and cell.slots(policy.on_duration_ms) <= max(cell.to_dl):
        return [offset for offset in offsets if policy.reaches_ue(cell, offset)] or offsets
    return offsets


def at_offsets(policy: Policy, cell: Cell) -> list[Policy]:
    """`policy` at each offset that it is scored over, or else just itself."""
    return [cast(OnGrid, policy).at_offset(offset) for offset in scored_offsets(policy, cell)] or [policy]
