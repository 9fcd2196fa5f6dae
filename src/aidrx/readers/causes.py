"""Cause and effect among one device's packets: by TCP's numbers where they are known, and else by timing and size.

This module says why the device sent each uplink packet. Every threshold here is an assumption. In doubt a packet is
given a cause, since a wait that is wrongly passed on costs power, and one that is wrongly forgotten slows the user.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline, kernel
from aidrx._records import record
from aidrx.causes import PAUSE_NS
from aidrx.readers.acknowledgements import Unacknowledged, acknowledged_by, append
from aidrx.readers.conversations import (
    ACROSS,
    CLOCKED,
    FAR_NS,
    FULL_BYTES,
    MEDIA,
    MS,
    REQUEST,
    TIMED,
    Rows,
    at,
    conversation,
)
from aidrx.readers.media import mark_media
from aidrx.readers.options import ReadOptions
from aidrx.readers.packets import ACCEPTS, ACKS, DATA, NUMBERED, OPENS, Packets
from aidrx.readers.peer_causes import Peer, note_uplink, peer_cause, streams
from aidrx.trace import NO_REPLY

_FOLLOW_NS = 200 * MS  # the longest that a program takes from one answer to the request that waited for it
_LEAST_PERIOD_NS, _ROUND_NS = 60 * MS, 50 * MS
_CLOSING_BYTES = 32  # TLS's close_notify and TCP's FIN, for which no program waits


class Causes(NamedTuple):
    answers: NDArray[np.int32]
    clocked: NDArray[np.bool_] | None
    found: Mapping[str, int]
    """The packets that have a cause, by how it was found."""


class _Talk:
    """One conversation. Rows are kept plus 1, so that 0 is none."""

    downlink: Unacknowledged
    peer: Peer
    last: int
    received: int
    first_received: int
    """Its last packet, its last downlink packet, and the first of those since the device last sent."""
    sent_ns: int
    period_ns: int
    was_full: bool
    """When the device last sent more than TCP's bare ACK, how long after the time before, and whether it had more."""
    cause: int
    """Of its latest packet that had one."""


class _Reading:
    small_bytes: int
    window_ns: int
    least_round_trip_ns: int
    received: int
    """The last downlink packet of any conversation that a program may have waited for, plus 1."""


def find_causes(rows: Rows, options: ReadOptions) -> Causes:
    answers = np.full(len(rows.time_ns), NO_REPLY, np.int32)
    reading = record(
        _Reading,
        small_bytes=rows.smallest_bytes + options.reply_bytes,
        window_ns=round(options.reply_window_ms * MS),
        least_round_trip_ns=FAR_NS * rows.local.any(),
    )
    mark_media(rows)
    counts = np.zeros(3, np.int64)
    rows.run(_follow, _Talk, reading, answers, counts)
    clocked = rows.marks & CLOCKED != 0
    ways = "by TCP's numbers", "by timing and size", "across flows"
    found = {way: count for way, count in zip(ways, counts.tolist(), strict=True) if count}
    return Causes(answers, clocked if clocked.any() else None, found)


def stated_causes(rows: Rows, packets: Packets, options: ReadOptions) -> Causes:
    """Those of a table that has a column for them. If that is only for the uplink, the rest are found as usual."""
    answers = cast(NDArray[np.int32], packets.answers)
    found = {"stated in the file": int(np.count_nonzero(answers != NO_REPLY))}
    if not packets.states_only_replies:
        return Causes(answers, packets.clocked, +Counter(found))
    answers = np.where(rows.uplink, answers, find_causes(rows, options).answers)
    found["by timing and size"] = int(np.count_nonzero(answers[~rows.uplink] != NO_REPLY))
    return Causes(answers, None, +Counter(found))


@inline
def _within(rows: Rows, earlier: int, now: int, limit_ns: int) -> bool:
    """`earlier` is a row plus 1."""
    return bool(earlier and now - rows.time_ns[at(earlier - 1)] <= limit_ns)


@inline
def _by_timer(rows: Rows, talk: _Talk, now: int) -> bool:
    """It keeps a period, and does not follow closely on an answer that the device sat waiting for."""
    period_ns, before_ns = now - talk.sent_ns, talk.period_ns
    talk.period_ns = period_ns
    steady = period_ns >= _LEAST_PERIOD_NS and abs(period_ns - before_ns) <= period_ns // 50 + MS
    is_round = abs((period_ns + _ROUND_NS // 2) % _ROUND_NS - _ROUND_NS // 2) <= period_ns // 300
    closely_ns = FAR_NS if is_round else min(period_ns // 5, PAUSE_NS)
    return steady and not _within(rows, talk.first_received, now, closely_ns)


@inline
def _device_cause(rows: Rows, talk: _Talk, reading: _Reading, row: int) -> int:
    now, kind, size = rows.time_ns[at(row)], rows.kind[at(row)], rows.size_bytes[at(row)]
    numbered, cause = kind & NUMBERED, NO_REPLY
    if numbered:
        if kind & ACKS:
            cause = acknowledged_by(rows, talk.downlink, row, reading.window_ns)
        if not (kind & DATA and kind & (ACKS | OPENS)):
            return cause
    small = not numbered and size <= reading.small_bytes and not kind & OPENS
    continues, timed = talk.was_full and now - talk.sent_ns <= 5 * _FOLLOW_NS, _by_timer(rows, talk, now)
    talk.sent_ns, talk.was_full = now, size >= FULL_BYTES
    if rows.marks[at(row)] & MEDIA:
        return NO_REPLY
    if small and not timed and _within(rows, talk.received, now, reading.window_ns):
        rows.marks[at(row)] |= CLOCKED
        return talk.received - 1
    rows.marks[at(row)] |= REQUEST | TIMED * timed
    if timed:
        return NO_REPLY
    if cause != NO_REPLY:
        return cause
    if _within(rows, talk.last, now, PAUSE_NS) and not kind & OPENS:
        if continues and _within(rows, talk.received, now, _FOLLOW_NS):  # the peer's ACKs let it out
            rows.marks[at(row)] |= CLOCKED
            return talk.received - 1
        own = talk.cause if numbered else talk.received * (not streams(talk.peer))
        if _within(rows, own, now, _FOLLOW_NS):
            return own - 1
        if continues:  # as the start of its message does
            return NO_REPLY
    if _within(rows, reading.received, now, _FOLLOW_NS):
        rows.marks[at(row)] |= ACROSS * (conversation(rows, reading.received - 1) != conversation(rows, row))
        return reading.received - 1
    return NO_REPLY


@kernel
def _follow(
    start: int,
    stop: int,
    rows: Rows,
    states: NDArray[Any],
    reading: _Reading,
    answers: NDArray[np.int32],
    counts: NDArray[np.int64],
) -> None:
    for row in range(start, stop):
        kind, now = rows.kind[at(row)], rows.time_ns[at(row)]
        if rows.local[at(row)] or not (kind & NUMBERED or reading.window_ns):
            continue
        talk = states[conversation(rows, row)]
        if rows.uplink[at(row)]:
            if kind & NUMBERED and kind & (OPENS | ACCEPTS):  # the ports may have been used before
                talk.peer.uplink.oldest, talk.peer.uplink.has_number = 0, False
            cause = _device_cause(rows, talk, reading, row)
            note_uplink(rows, talk.peer, row, now - rows.time_ns[at(talk.last - 1)] if talk.last else 2**62)
            talk.cause = cause + 1 or talk.cause
            talk.first_received *= not (kind & DATA or not kind & NUMBERED)
        else:
            if kind & NUMBERED and kind & (OPENS | ACCEPTS):
                talk.downlink.oldest, talk.downlink.has_number, talk.cause = 0, False, 0
            cause = peer_cause(rows, talk.peer, row, reading.least_round_trip_ns)
            if kind & DATA:
                append(rows, talk.downlink, row)
            if not streams(talk.peer) and (not kind & NUMBERED or rows.data_bytes[at(row)] > _CLOSING_BYTES):
                reading.received = row + 1
            talk.received, talk.first_received = row + 1, talk.first_received or row + 1
        talk.last, answers[at(row)] = row + 1, cause
        if cause != NO_REPLY:
            counts[2 if rows.marks[at(row)] & ACROSS else int(not kind & NUMBERED)] += 1
