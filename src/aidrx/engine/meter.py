"""Counting time by state (TR 38.840 8.1)."""

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline
from aidrx.engine.link import Link
from aidrx.engine.state import Meter
from aidrx.radio.power import MAX_SLEEPS, MAX_STATES, PowerState, Table, energy

_TRACKING, _CSI_AND_SRS = int(PowerState.TRACKING), int(PowerState.CSI_AND_SRS)


@inline
def _count(meter: Meter, timeline: NDArray[np.int64], state: int, start: int, end: int) -> None:
    meter.slots[np.uint64(state)] += end - start
    if len(timeline) and state != meter.logged_state:
        timeline[meter.logged] = start * MAX_STATES + state
        meter.logged += 1
        meter.logged_state = state


@inline
def sleep_until(meter: Meter, link: Link, timeline: NDArray[np.int64], end: int) -> None:
    """Count the gap since the last awake slot as the deepest sleep whose transition is shorter than it."""
    gap = end - meter.awake_until
    if gap > 0:
        depth = 0
        for deeper in range(1, MAX_SLEEPS):
            depth += int(gap > link.sleep_after[deeper])
        state = link.sleep_state[np.uint64(depth)]
        meter.entries[np.uint64(state)] += 1
        _count(meter, timeline, state, meter.awake_until, end)
        meter.awake_until = end


@inline
def spend(meter: Meter, link: Link, timeline: NDArray[np.int64], state: int, start: int, end: int) -> None:
    """Count awake slots, and the sleep before them. If tracking is due it takes that sleep's last slot."""
    if start > meter.awake_until:
        tracks = start - meter.tracked_at >= link.tracking_period
        sleep_until(meter, link, timeline, start - int(tracks))
        if tracks:
            meter.tracked_at = start - 1
            _count(meter, timeline, _TRACKING, start - 1, start)
    _count(meter, timeline, state, start, end)
    meter.awake_until = end


@inline
def attend(meter: Meter, start: int, end: int) -> None:
    """Note that the UE attended to the gNB. A sleep, for the delay target, is the time between such slots."""
    meter.longest_sleep = max(meter.longest_sleep, start - meter.listened_until)
    meter.listened_until = end


@inline
def count_active_time(meter: Meter, slots: int) -> None:
    """The UE sends CSI and SRS only then (TS 38.321 5.7)."""
    meter.entries[_CSI_AND_SRS] += slots


@inline
def energy_so_far(meter: Meter, link: Link, table: Table) -> float:
    """A sleep that is under way is not yet part of it."""
    total = 0.0
    for state in range(len(table)):
        total += energy(table, state, meter.slots[state] / link.slots_per_ms, meter.entries[state])
    return total
