"""An estimate, from the packets seen so far, of the delay that the baseline would have given them.

The target allows the baseline's mean delay on the same traffic, which a live scheduler cannot know in advance.
So it follows a sketch of the baseline's timers at a few offsets. No reported figure comes from here.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline
from aidrx._records import record
from aidrx.policies.cdrx import Cdrx
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import Cell

_OFFSETS = 8
_GOLDEN = (math.sqrt(5) - 1) / 2
ByOffset = Annotated[NDArray[np.float64], _OFFSETS]


class Shadow:
    """Times are in ms. A cycle of 0 is no DRX."""

    long_cycle: float
    short_cycle: float
    short_timer: float
    on_duration: float
    inactivity: float
    service: float
    """The mean delay of a packet that finds the UE awake."""
    request_lead: float
    """How long the UE is awake before its uplink is received."""
    delay: float
    """Summed over the downlink packets so far."""
    last_arrival: float
    awake_until: ByOffset
    wake_at: ByOffset
    waiting: ByOffset


def shadow_of(baseline: Fixed, cell: Cell) -> Shadow:
    shadow = record(
        Shadow,
        service=cell.slot_ms * (1.5 + np.mean(cell.to_dl)) + cell.error_rate * cell.harq_turnaround_ms,
        request_lead=cell.grant_delay_ms + cell.slot_ms * (1 + max(cell.to_ul)),
    )
    if isinstance(baseline, Cdrx):
        shadow.long_cycle, shadow.on_duration = float(baseline.long_cycle_ms), float(baseline.on_duration_ms)
        shadow.short_cycle, shadow.inactivity = float(baseline.short_cycle_ms or 0), baseline.inactivity_ms
        shadow.short_timer = shadow.short_cycle * (baseline.short_cycle_timer or 0)
    return shadow


@inline
def _catch_up(shadow: Shadow, offset: int, time: float) -> None:
    if shadow.waiting[offset] and time >= shadow.wake_at[offset]:
        shadow.waiting[offset], shadow.awake_until[offset] = 0, shadow.wake_at[offset] + shadow.inactivity


@inline
def shadow_downlink(shadow: Shadow, time: float) -> None:
    waits = 0.0
    for offset in range(_OFFSETS if shadow.long_cycle else 0):
        _catch_up(shadow, offset, time)
        if time >= shadow.awake_until[offset]:
            short = time < shadow.awake_until[offset] + shadow.short_timer
            cycle = shadow.short_cycle if short else shadow.long_cycle
            cycles = (time + offset * _GOLDEN * shadow.long_cycle) / cycle
            into = (cycles - math.floor(cycles)) * cycle
            if into >= shadow.on_duration:
                shadow.wake_at[offset] = time + cycle - into
                shadow.waiting[offset] += 1
                waits += cycle - into
                continue
        shadow.awake_until[offset] = time + shadow.inactivity
    shadow.delay += shadow.service + waits / _OFFSETS
    shadow.last_arrival = time


@inline
def shadow_uplink(shadow: Shadow, time: float, like_a_reply: bool) -> None:
    """A request wakes the UE, and ends the wait of what is buffered. A reply to that data would not exist."""
    woken = max(time - shadow.request_lead, shadow.last_arrival)
    for offset in range(_OFFSETS if shadow.long_cycle else 0):
        _catch_up(shadow, offset, woken)
        if shadow.waiting[offset] and like_a_reply:
            continue
        shadow.delay -= shadow.waiting[offset] * (shadow.wake_at[offset] - woken) / _OFFSETS
        shadow.waiting[offset], shadow.awake_until[offset] = 0, time + shadow.inactivity
