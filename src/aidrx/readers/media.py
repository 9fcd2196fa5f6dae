"""The uplink that keeps a clock of its own, as in a call or a game. Every threshold here is an assumption.

It is judged a span of about 2 s at a time. The hard case is a chain of quick requests and answers, which has a
steady beat too. But a chain soon ends, has no reason to keep a codec's rate, and never makes up for a late beat.
"""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline, kernel
from aidrx.readers.conversations import FULL_BYTES, MEDIA, MS, Rows, at, conversation, is_bare
from aidrx.readers.packets import BARE_ACK, NUMBERED
from aidrx.trace import ACK_BYTES

_BURST_NS = 2 * MS  # packets closer than this count as one
_LONGEST_BEAT_NS, _PAUSE_NS = 65 * MS, 200 * MS  # a codec's silence frames are 160 ms apart
_JITTER = 0.3
_SPAN_NS, _LEAST_NS, _LEAST_BURSTS = 2000 * MS, 500 * MS, 12
_FIRST_RUN_NS = 3000 * MS  # a conversation has no media until it has run this long without a pause
_WAIT_NS = 5 * MS
_USUAL_RATES_HZ, _RATE_TOLERANCE = (100.0, 64.0, 60.0, 50.0, 100 / 3, 30.0, 25.0, 20.0, 50 / 3), 0.004
# Jitter round a clock makes the changes between gaps 3 times as large as their variance. In a chain it is 2 times.
_CLOCK_RATIO = 2.6
_MOST, _BEAT_SHARE, _ACK_SHARE = 0.85, 0.75, 0.3
_BINS, _WIDE_GAP_NS, _LEAST_PLACES = 8, 8 * MS, 60


class _Span:
    began_ns: int
    bursts: int
    """Of the uplink. The next three count those that kept the beat, that followed a wait for the downlink, and
    that followed the downlink as quickly as an ACK does."""
    on_beat: int
    in_turn: int
    at_once: int
    gaps: float
    squared_gaps: float
    squared_changes: float
    """Sums over all bursts but the first."""
    ul_packets: int
    dl_packets: int
    ul_bytes: int
    dl_bytes: int
    """Beyond those of a bare packet."""
    ul_bare: int
    dl_bare: int


class _Rhythm:
    """Rows are kept plus 1, so that 0 is none."""

    oldest: int
    newest: int
    unplaced: int
    """Of the uplink: its first and last packet, and its first since the last downlink packet."""
    undecided: int
    """The first uplink packet whose span, and each since, told nothing."""
    run_ns: int
    ul_ns: int
    burst_ns: int
    gap_ns: int
    """When the uplink's last pause ended, its last packet, its last burst, and the gap before that."""
    dl_ns: int
    answered_ns: int
    """The last downlink packet, and the first since the last uplink one."""
    was_media: bool
    has_media: bool
    span: _Span
    places: Annotated[NDArray[np.int64], _BINS]
    """Where within the gaps of the downlink the uplink's bursts have fallen."""


def mark_media(rows: Rows) -> None:
    _finish(rows, rows.run(_follow, _Rhythm))


@inline
def _keeps_a_clock(span: _Span) -> bool:
    count = span.bursts - 1
    beat_ns = span.gaps / count
    for rate_hz in _USUAL_RATES_HZ:
        if abs(beat_ns * rate_hz / 1e9 - 1) < _RATE_TOLERANCE:
            return True
    variance = span.squared_gaps / count - beat_ns**2
    return variance > (beat_ns / 1000) ** 2 and span.squared_changes / (count - 1) > _CLOCK_RATIO * variance


@inline
def _is_media(span: _Span, length_ns: int) -> bool:
    bursts = span.bursts
    if bursts < _LEAST_BURSTS or not _LEAST_NS <= length_ns <= bursts * _LONGEST_BEAT_NS:
        return False
    ul_size, dl_size = span.ul_bytes / span.ul_packets, span.dl_bytes / max(span.dl_packets, 1)
    is_chain = span.in_turn >= _MOST * bursts and not _keeps_a_clock(span)
    acks_a_stream = span.at_once >= _MOST * bursts and dl_size > 2 * ul_size + ACK_BYTES
    uploads = span.dl_bare >= max(span.dl_packets / 2, span.ul_packets / 16) and ul_size > FULL_BYTES / 2
    if is_chain or acks_a_stream or uploads:
        return False
    # In a call the beat may be ragged, but its packets are about as large as the peer's, which ACKs are not.
    has_acks = span.ul_bare >= _ACK_SHARE * span.ul_packets and dl_size > ACK_BYTES
    return span.on_beat >= _BEAT_SHARE * bursts or (3 * ul_size >= dl_size and not has_acks)


@inline
def _mark(rows: Rows, row: int) -> None:
    """From that row to the end of its list."""
    while True:
        rows.marks[at(row)] |= MEDIA
        row = rows.following[at(row)]
        if not row:
            return


@inline
def _end_span(rows: Rows, rhythm: _Rhythm) -> None:
    """One that is cut short or slow, as in a talker's silence, is media if a span next to it is."""
    span, length_ns = rhythm.span, rhythm.ul_ns - rhythm.span.began_ns
    looks_so = _is_media(span, length_ns)
    if looks_so and not rhythm.has_media and rhythm.ul_ns - rhythm.run_ns < _FIRST_RUN_NS:
        return
    telling = _SPAN_NS / 2 <= length_ns <= span.bursts * _LONGEST_BEAT_NS
    rhythm.was_media = looks_so or (rhythm.was_media and not telling)
    if rhythm.was_media:
        _mark(rows, rhythm.undecided - 1)
        rhythm.has_media = True
    if telling or rhythm.was_media:
        rhythm.undecided = 0


@inline
def _begin_span(span: _Span, now: int) -> None:
    span.began_ns = now
    span.gaps = span.squared_gaps = span.squared_changes = 0.0
    span.bursts = span.on_beat = span.in_turn = span.at_once = 0
    span.ul_packets = span.dl_packets = span.ul_bytes = span.dl_bytes = span.ul_bare = span.dl_bare = 0


@inline
def _count_burst(rhythm: _Rhythm, now: int) -> None:
    span, gap_ns = rhythm.span, now - rhythm.burst_ns
    change_ns, wait_ns = gap_ns - rhythm.gap_ns, rhythm.answered_ns - rhythm.ul_ns
    span.on_beat += abs(change_ns) <= _JITTER * rhythm.gap_ns
    span.in_turn += wait_ns >= min(gap_ns // 4, _WAIT_NS)
    span.at_once += wait_ns > 0 and now - rhythm.dl_ns <= MS
    if span.bursts:
        span.gaps += gap_ns
        span.squared_gaps += float(gap_ns) ** 2
        span.squared_changes += float(change_ns) ** 2 if span.bursts > 1 else 0.0
    span.bursts += 1
    rhythm.gap_ns, rhythm.burst_ns = gap_ns, now


@inline
def _place_bursts(rows: Rows, rhythm: _Rhythm, now: int) -> None:
    row, before_ns = rhythm.unplaced - 1, rhythm.dl_ns - _BURST_NS
    while True:
        time_ns = rows.time_ns[at(row)]
        if time_ns - before_ns >= _BURST_NS:
            rhythm.places[(time_ns - rhythm.dl_ns) * _BINS // (now - rhythm.dl_ns + 1)] += 1
        row, before_ns = rows.following[at(row)], time_ns
        if not row:
            return


@kernel
def _follow(start: int, stop: int, rows: Rows, states: NDArray[Any]) -> None:
    for row in range(start, stop):
        kind, uplink = rows.kind[at(row)], rows.uplink[at(row)]
        if rows.local[at(row)] or (kind & BARE_ACK and uplink):
            continue
        rhythm, now = states[conversation(rows, row)], rows.time_ns[at(row)]
        span, extra_bytes = rhythm.span, max(rows.size_bytes[at(row)] - rows.bare_bytes, 0)
        if not uplink:
            span.dl_packets, span.dl_bytes = span.dl_packets + 1, span.dl_bytes + extra_bytes
            span.dl_bare += is_bare(rows, row)
            if rhythm.unplaced:
                if now - rhythm.dl_ns >= _WIDE_GAP_NS and rhythm.dl_ns and not kind & NUMBERED:
                    _place_bursts(rows, rhythm, now)
                rhythm.unplaced, rhythm.answered_ns = 0, now
            rhythm.dl_ns = now
            continue
        if not rhythm.newest:
            rhythm.oldest, rhythm.run_ns, rhythm.ul_ns = row + 1, now, now - _PAUSE_NS
            _begin_span(span, now)
        else:
            pauses = now - rhythm.ul_ns > _PAUSE_NS
            if pauses or now - span.began_ns > _SPAN_NS:
                _end_span(rows, rhythm)
                _begin_span(span, now)
            if pauses:
                rhythm.run_ns, rhythm.was_media, rhythm.undecided = now, False, 0
            rows.following[at(rhythm.newest - 1)] = row
        if now - rhythm.ul_ns >= _BURST_NS:
            _count_burst(rhythm, now)
        span.ul_packets, span.ul_bytes = span.ul_packets + 1, span.ul_bytes + extra_bytes
        span.ul_bare += is_bare(rows, row)
        rows.following[at(row)], rhythm.newest, rhythm.ul_ns = 0, row + 1, now
        rhythm.unplaced, rhythm.undecided = rhythm.unplaced or row + 1, rhythm.undecided or row + 1


@inline
def _ignores_downlink(places: NDArray[np.int64]) -> bool:
    """Uplink that has nothing to do with the downlink falls evenly within its gaps, but for chance."""
    total, distance = places.sum(), 0.0
    for count in places:
        distance += abs(count / max(total, 1) - 1 / _BINS) / 2
    return bool(total >= _LEAST_PLACES and distance < 0.04 + 1.8 / math.sqrt(total))


@kernel
def _finish(rows: Rows, states: NDArray[Any]) -> None:
    for rhythm in states:
        if _ignores_downlink(rhythm.places):
            _mark(rows, rhythm.oldest - 1)
        elif rhythm.newest:
            _end_span(rows, rhythm)
