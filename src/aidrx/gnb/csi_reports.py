"""The periodic CSI reports that a UE with no traffic leaves out, since it sends none outside Active Time.

TS 38.321 5.7 decides by what the UE knew 4 ms before the report. With no traffic, that is just the on-durations.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from aidrx.policies.cdrx_machine import SUBFRAMES_PER_WRAP
from aidrx.radio.cell import Cell


def start_offsets_ms(cycle_ms: int, on_ms: int) -> range:
    """Those that srsRAN and OCUDU hand out (du_drx_resource_manager.cpp)."""
    return range(0, cycle_ms // on_ms * on_ms, on_ms)


def missed_in_a_row(cycle_ms: int, on_ms: int, offset_ms: int, cell: Cell) -> NDArray[np.float64]:
    """The longest run of missed reports, for each slot that the UE may be given. It is infinite if none is sent.

    That is any uplink slot of the CSI period (du_pucch_resource_manager.cpp).
    """
    awake = np.zeros(SUBFRAMES_PER_WRAP, dtype=bool)
    starts = np.arange(offset_ms, SUBFRAMES_PER_WRAP, cycle_ms)
    awake[(starts[:, None] + np.arange(on_ms)) % SUBFRAMES_PER_WRAP] = True
    period = cell.slots(cell.csi_period_ms)
    given = sorted({cell.next_ul(slot) for slot in range(period)})
    slots = np.arange(0, cell.slots(SUBFRAMES_PER_WRAP), period)[:, None] + given
    sent = awake[slots // cell.slots_per_ms % SUBFRAMES_PER_WRAP]
    twice = np.concatenate([sent, sent])  # a run may span the SFN wrap
    report = np.arange(len(twice))[:, None]
    runs = report - np.maximum.accumulate(np.where(twice, report, -1))
    return np.where(sent.any(axis=0), runs.max(axis=0), math.inf)


def most_missed(cycle_ms: int, on_ms: int, cell: Cell) -> float:
    """The longest run at any offset and report slot.

    >>> most_missed(128, 4, Cell()), most_missed(160, 8, Cell())
    (31.0, inf)
    """
    return _most_missed(cycle_ms, on_ms, cell.scs_khz, cell.pattern, cell.csi_period_ms)


@cache
def _most_missed(cycle_ms: int, on_ms: int, scs_khz: int, pattern: str, csi_period_ms: float) -> float:
    if not csi_period_ms:
        return 0
    cell = Cell(scs_khz=scs_khz, pattern=pattern, csi_period_ms=csi_period_ms)
    offsets = list(start_offsets_ms(cycle_ms, on_ms))
    if SUBFRAMES_PER_WRAP % cycle_ms == SUBFRAMES_PER_WRAP % csi_period_ms == 0:
        # The wrap then breaks neither rhythm, so offsets a CSI period apart have the same runs.
        offsets = list({offset % csi_period_ms: offset for offset in offsets}.values())
    return max(float(missed_in_a_row(cycle_ms, on_ms, offset, cell).max()) for offset in offsets)
