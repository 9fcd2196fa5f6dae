"""The uplink that keeps a clock of its own, as in a call or a game. Every threshold here is an assumption.

It is judged a span of about 2 s at a time. The hard case is a run of quick requests and answers, which has a
steady beat too. There the device acts a fixed time after each answer, and keeps that lag when the beat slips.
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
_VOICE_BEAT_NS, _JITTER = 20 * MS, 0.3
_SPAN_NS, _LEAST_NS, _LEAST_BURSTS = 2000 * MS, 500 * MS, 12
_SAME_LAG_NS, _SLIP_NS = 3 * MS // 2, 5 * MS
_BINS, _WIDE_GAP_NS, _LEAST_PLACES = 8, 8 * MS, 60


class _Span:
    began_ns: int
    bursts: int
    """Of the uplink. The next four count those that kept the beat, that closely followed the downlink after a
    wait for it, that kept their lag after it, and that did so though the beat slipped."""
    on_beat: int
    prompt: int
    same_lag: int
    slipped: int
    at_once: int
    """Those that followed the downlink as quickly as an ACK does."""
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
    ul_ns: int
    gap_ns: int
    lag_ns: int
    """Of the last burst: from the one before, and from the downlink."""
    dl_ns: int
    answered_ns: int
    """The last downlink packet, and the first since the last uplink one."""
    undecided: int
    """The first uplink packet whose span, and each since, told nothing."""
    was_media: bool
    span: _Span
    places: Annotated[NDArray[np.int64], _BINS]
    """Where within the gaps of the downlink the uplink's bursts have fallen."""


def mark_media(rows: Rows) -> None:
    _finish(rows, rows.run(_follow, _Rhythm))


@inline
def _is_media(span: _Span, length_ns: int) -> bool:
    bursts, beat_ns = span.bursts, length_ns / max(span.bursts - 1, 1)
    if bursts < _LEAST_BURSTS or length_ns < _LEAST_NS or beat_ns > _LONGEST_BEAT_NS:
        return False
    voice = abs(beat_ns - _VOICE_BEAT_NS) < 0.02 * _VOICE_BEAT_NS
    if (span.same_lag >= 0.5 * bursts and span.slipped >= 0.1 * bursts) or (
        span.prompt >= 0.6 * bursts and not voice
    ):
        return False
    ul_size, dl_size = span.ul_bytes / span.ul_packets, span.dl_bytes / max(span.dl_packets, 1)
    if span.at_once >= 0.8 * bursts and dl_size > 2 * ul_size + ACK_BYTES:  # the ACKs of periodic data
        return False
    download = span.ul_bare >= 0.3 * span.ul_packets and dl_size > 4 * ul_size
    upload = span.dl_bare >= max(0.5 * span.dl_packets, span.ul_packets / 16) and ul_size > FULL_BYTES / 2
    # In a call the beat may be ragged, but its packets are about as large as the peer's, which ACKs are not.
    return not upload and (span.on_beat >= 0.75 * bursts or (3 * ul_size >= dl_size and not download))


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
    telling = length_ns >= _SPAN_NS / 2 and length_ns <= span.bursts * _LONGEST_BEAT_NS
    rhythm.was_media = _is_media(span, length_ns) or (rhythm.was_media and not telling)
    if rhythm.was_media:
        _mark(rows, rhythm.undecided - 1)
    if telling or rhythm.was_media:
        rhythm.undecided = 0


@inline
def _begin_span(span: _Span, now: int) -> None:
    span.began_ns = now
    span.bursts = span.on_beat = span.prompt = span.same_lag = span.slipped = span.at_once = 0
    span.ul_packets = span.dl_packets = span.ul_bytes = span.dl_bytes = span.ul_bare = span.dl_bare = 0


@inline
def _count_burst(rhythm: _Rhythm, now: int) -> None:
    span, gap_ns, lag_ns = rhythm.span, now - rhythm.ul_ns, now - rhythm.dl_ns
    change_ns, answered = abs(gap_ns - rhythm.gap_ns), rhythm.answered_ns > rhythm.ul_ns
    waited = answered and 2 * (rhythm.answered_ns - rhythm.ul_ns) >= min(gap_ns, 4 * _SLIP_NS)
    same_lag = waited and abs(lag_ns - rhythm.lag_ns) <= _SAME_LAG_NS
    span.bursts += 1
    span.on_beat += change_ns <= _JITTER * rhythm.gap_ns
    span.prompt += waited and 4 * lag_ns <= gap_ns
    span.same_lag += same_lag
    span.at_once += answered and lag_ns <= MS
    span.slipped += same_lag and change_ns >= _SLIP_NS and max(gap_ns, rhythm.gap_ns) <= 2 * _LONGEST_BEAT_NS
    rhythm.gap_ns, rhythm.lag_ns = gap_ns, lag_ns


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
        pauses = now - rhythm.ul_ns > _PAUSE_NS
        if not rhythm.newest:
            rhythm.oldest, rhythm.ul_ns = row + 1, now - _PAUSE_NS
            _begin_span(span, now)
        else:
            if pauses or now - span.began_ns > _SPAN_NS:
                _end_span(rows, rhythm)
                _begin_span(span, now)
                rhythm.was_media &= not pauses
                rhythm.undecided *= not pauses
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
