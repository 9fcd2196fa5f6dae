"""What a device's packets show to be absent: one direction, many packets, or a long stretch of time.

Every threshold here is an assumption.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx.readers.evidence import Ints
from aidrx.readers.packets import CALLED_TCP, NUMBERED, Packets, counted

_MISSING_FACTOR, _MIN_UNSEEN_BYTES = 4, 20  # so a direction is missing if under a fifth of it is there
_LOSSY_FACTOR, _MIN_LOST_BYTES = 0.25, 10**5
_MIN_SEGMENTS = 10
_SILENCE_NS, _STANDS_OUT, _MAX_SILENCES = 600 * 10**9, 10, 3
_BOTH_WAYS = "Capture both directions, with no filter on the source or the destination"


def check_directions(
    packets: Packets, flows: NDArray[Any], uplink: NDArray[np.bool_], connection: Ints
) -> tuple[str | None, list[str]]:
    """Why a direction must be missing, if one is, and all notes on the matter. Arrays have a value a flow."""
    notes = []
    for name, side in (("downlink", ~uplink), ("uplink", uplink)):
        acknowledged = np.zeros(len(flows), np.int64)
        np.maximum.at(acknowledged, connection[~side], flows["acknowledged_bytes"][~side])
        sent = np.bincount(connection[side], flows["sent_bytes"][side], len(flows))
        unseen = int(np.maximum(acknowledged - sent, 0).sum())
        if unseen < _MIN_UNSEEN_BYTES:
            continue
        seen = int(packets.size_bytes.sum(dtype=np.int64, where=side[packets.flow]))
        evidence = f"TCP's ACKs cover {unseen:,} bytes of {name} data that are not in the capture"
        if unseen > _MISSING_FACTOR * seen:
            missing = f"The {name} is missing: {evidence}. {_BOTH_WAYS}"
            return missing, [missing]
        if unseen > max(_LOSSY_FACTOR * seen, _MIN_LOST_BYTES):
            notes.append(f"{evidence}, so the trace is lighter than the traffic was")
    one_way = not packets.directed and (uplink.all() or not uplink.any())
    if one_way and np.count_nonzero(packets.kind & (NUMBERED | CALLED_TCP)) >= _MIN_SEGMENTS:
        absent = "downlink" if uplink.any() else "uplink"
        notes.append(f"There is no {absent} packet, though TCP sends both ways. {_BOTH_WAYS}")
    return None, notes


def note_silences(time_ns: NDArray[np.int64]) -> list[str]:
    """A note on the few long gaps that stand out from all the others, as when a capture was paused."""
    if time_ns[-1] - time_ns[0] < _SILENCE_NS:
        return []
    rows = np.concatenate(
        [
            first + np.flatnonzero(np.diff(time_ns[first : first + 2**20 + 1]) >= _SILENCE_NS // _STANDS_OUT)
            for first in range(0, len(time_ns), 2**20)
        ]
    )
    gaps_ns = time_ns[rows + 1] - time_ns[rows]
    if not len(rows):
        return []
    long = gaps_ns >= max(_SILENCE_NS, gaps_ns.max() // _STANDS_OUT)
    count, usual_ns = int(long.sum()), gaps_ns[~long].max(initial=0)
    if not 0 < count <= min(_MAX_SILENCES, len(time_ns) // 2) or gaps_ns.max() < _STANDS_OUT * usual_ns:
        return []
    row = int(rows[gaps_ns.argmax()]) + 1
    longest = f" (the longest of {count} such)" if count > 1 else ""
    share = gaps_ns.max() / (time_ns[-1] - time_ns[0])
    return [
        f"A silence of {in_words(int(gaps_ns.max()))}{longest} between the device's packets {row:,} and {row + 1:,} "
        f"is {share:.0%} of the trace, and is taken as real. If the capture was paused or its clock jumped, "
        "keep only the part before or after it"
    ]


def in_words(duration_ns: int) -> str:
    """
    >>> in_words(3600 * 10**9), in_words(3 * 86_400 * 10**9)
    ('1 hour', '3 days')
    """
    units_s = {"year": 31_557_600, "day": 86_400, "hour": 3600, "minute": 60}
    amounts = {unit: duration_ns / 1e9 / unit_s for unit, unit_s in units_s.items()}
    unit = next((unit for unit, n in amounts.items() if n >= 2.95 or round(n, 1) in (1, 2)), "minute")
    return counted(round(amounts[unit]), unit)
