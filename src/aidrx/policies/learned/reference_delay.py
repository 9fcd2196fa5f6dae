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


class ReferenceDelay:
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
    delay_ms: float
    """Summed over the downlink packets so far."""
    last_arrival: float
    awake_until: ByOffset
    wake_at: ByOffset
    waiting: ByOffset


def reference_of(baseline: Fixed, cell: Cell) -> ReferenceDelay:
    reference = record(
        ReferenceDelay,
        service=cell.slot_ms * (1.5 + np.mean(cell.to_dl)) + cell.error_rate * cell.harq_turnaround_ms,
        request_lead=cell.grant_delay_ms + cell.slot_ms * (1 + max(cell.to_ul)),
    )
    if isinstance(baseline, Cdrx):
        reference.long_cycle, reference.on_duration = (
            float(baseline.long_cycle_ms),
            float(baseline.on_duration_ms),
        )
        reference.short_cycle, reference.inactivity = (
            float(baseline.short_cycle_ms or 0),
            baseline.inactivity_ms,
        )
        reference.short_timer = reference.short_cycle * (baseline.short_cycle_timer or 0)
    return reference


@inline
def _catch_up(reference: ReferenceDelay, offset: int, time: float) -> None:
    if reference.waiting[offset] and time >= reference.wake_at[offset]:
        reference.waiting[offset], reference.awake_until[offset] = (
            0,
            reference.wake_at[offset] + reference.inactivity,
        )


@inline
def note_downlink(reference: ReferenceDelay, time: float) -> None:
    waits = 0.0
    for offset in range(_OFFSETS if reference.long_cycle else 0):
        _catch_up(reference, offset, time)
        if time >= reference.awake_until[offset]:
            short = time < reference.awake_until[offset] + reference.short_timer
            cycle = reference.short_cycle if short else reference.long_cycle
            cycles = (time + offset * _GOLDEN * reference.long_cycle) / cycle
            into = (cycles - math.floor(cycles)) * cycle
            if into >= reference.on_duration:
                reference.wake_at[offset] = time + cycle - into
                reference.waiting[offset] += 1
                waits += cycle - into
                continue
        reference.awake_until[offset] = time + reference.inactivity
    reference.delay_ms += reference.service + waits / _OFFSETS
    reference.last_arrival = time


@inline
def note_uplink(reference: ReferenceDelay, time: float, like_a_reply: bool) -> None:
    """A request wakes the UE, and ends the wait of what is buffered. A reply to that data would not exist."""
    woken = max(time - reference.request_lead, reference.last_arrival)
    for offset in range(_OFFSETS if reference.long_cycle else 0):
        _catch_up(reference, offset, woken)
        if reference.waiting[offset] and like_a_reply:
            continue
        reference.delay_ms -= reference.waiting[offset] * (reference.wake_at[offset] - woken) / _OFFSETS
        reference.waiting[offset], reference.awake_until[offset] = 0, time + reference.inactivity
