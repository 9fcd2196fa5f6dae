"""Cause and effect among one device's packets: its replies, and the ACKs that a capture app made up.

Every threshold here is an assumption. Sizes count from the trace's smallest, so that no label depends on
how much overhead a capture adds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import kernel
from aidrx._records import records
from aidrx.readers.octets import ahead
from aidrx.readers.options import ReadOptions
from aidrx.readers.packets import (
    ACCEPTS,
    ACKS,
    BARE_ACK,
    BARE_IF_SMALL,
    CALLED_TCP,
    DATA,
    NUMBERED,
    OPENS,
    Packets,
)
from aidrx.trace import NO_REPLY

_MS = 10**6
_ROWS_PER_CALL = 2**21

_BARE_EXTRA_BYTES = 12  # TCP's timestamp option, or Ethernet's padding
_PROMPT_NS = 2 * _MS  # a capture app's ACK takes about 0.2 ms, and nine in ten take under 1.2 ms
_FAR_NS = 5 * _MS  # no round trip over a radio and the internet is quicker
_QUIET_NS = 20 * _MS
_MIN_PROMPT_ACKS = 3

_MEDIA_GAPS_NS = 2 * _MS, 200 * _MS  # from XR's 4 ms poses to the 160 ms of a voice codec's silence frames
_MEDIA_JITTER = 0.3
_STEADY_ENOUGH, _STEADY_MOST = 12, 24
_CALL_NS, _CALL_PACKETS = 500 * _MS, 12
_TRIGGERED_NS = _MS
_MEDIA = -2  # a passing mark in `answers`


class _Timing:
    """How quickly one conversation's peer is heard from. Times are kept plus 1, so that 0 is never."""

    sent_ns: int
    """When the device last sent data."""
    unacknowledged_ns: int
    """When it sent data after a pause, if no bare ACK has come since."""
    unanswered_ns: int
    """Likewise, if no data has come."""
    opened_ns: int
    prompt_acks: int
    late_acks: int
    near_handshakes: int
    far_handshakes: int
    near_answers: int
    far_answers: int


class _Rhythm:
    last_ns: int
    period_ns: float
    steady: int
    """It rises with each gap that is near the period, and falls twice as fast with each other."""
    run_began_ns: int
    run_packets: int
    """Uplink packets since the last pause."""
    ul_bytes: float
    """A moving mean of the size above the smallest, like `dl_bytes`."""
    dl_bytes: float


class _Pending:
    """One conversation's downlink packets that await a reply. Rows are kept plus 1, so that 0 is none."""

    oldest: int
    newest: int
    newest_answered: bool
    acknowledged: int
    has_acknowledged: bool
    last_cause: int
    """The packet that the latest reply answered."""


@dataclass(frozen=True, kw_only=True)
class Conversations:
    """One device's packets in time order, each with its direction and conversation."""

    packets: Packets
    uplink: NDArray[np.bool_]
    of_flow: NDArray[np.int32]

    def run(
        self, step: Callable[..., None], layout: type, *more: object, backward: bool = False
    ) -> NDArray[Any]:
        """Run a kernel over all packets, a slice at a time, and return its record of each conversation."""
        packets, states = self.packets, records(layout, int(self.of_flow.max()) + 1)
        columns = packets.time_ns, packets.size_bytes, packets.kind, self.uplink, packets.flow
        rows = range(len(packets))[:: -1 if backward else 1]
        for first in range(0, len(rows), _ROWS_PER_CALL):
            part = rows[first : first + _ROWS_PER_CALL]
            step(part.start, part.stop, part.step, *columns, self.of_flow, states, *more)
        return states


def find_local_acks(talks: Conversations, on_internet: Callable[[int], bool]) -> NDArray[np.bool_]:
    """ACKs that come at once from peers that are shown, by their handshakes or their data, to be far away.

    `on_internet` tells whether a conversation's peer is. Its quick handshake may be the app's work too.
    """
    local = np.zeros(len(talks.packets), np.bool_)
    bare_bytes = int(talks.packets.size_bytes.min()) + _BARE_EXTRA_BYTES
    timing = talks.run(_time_peers, _Timing, bare_bytes, local)
    is_prompt = timing["prompt_acks"] > timing["late_acks"]
    quick = np.flatnonzero(is_prompt & (timing["near_handshakes"] > 0))
    timing["near_handshakes"][[talk for talk in quick.tolist() if on_internet(talk)]] = 0
    prompt = timing[is_prompt]
    far, near = prompt["far_handshakes"].sum(), prompt["near_handshakes"].sum()
    if not far + near:
        far, near = prompt["far_answers"].sum(), prompt["near_answers"].sum()
    if far <= near or timing["prompt_acks"].sum() < max(timing["late_acks"].sum(), _MIN_PROMPT_ACKS):
        local[:] = False
    return local


def find_replies(talks: Conversations, local: NDArray[np.bool_], options: ReadOptions) -> NDArray[np.int32]:
    """For each uplink reply, the row that it answers: by TCP's numbers where they are known, else by a guess."""
    packets = talks.packets
    answers = np.full(len(packets), NO_REPLY, np.int32)
    smallest = int(packets.size_bytes.min())
    small_bytes = smallest + int(options.reply_bytes)
    window_ns = round(options.reply_window_ms * _MS)
    if not np.bitwise_and.reduce(packets.kind) & NUMBERED:
        for backward in (False, True):  # so that a stream's first packets are marked as well as its last
            talks.run(_mark_media, _Rhythm, smallest, answers, backward=backward)
        talks.run(_guess, _Pending, local, small_bytes, window_ns, answers)
    if np.bitwise_or.reduce(packets.kind) & NUMBERED:
        numbers = packets.sequence_end, packets.acknowledged, packets.data_bytes
        talks.run(_follow_tcp, _Pending, *numbers, window_ns, answers)
        np.maximum(answers, NO_REPLY, out=answers)
    return answers


@kernel
def _time_peers(
    start: int,
    stop: int,
    step: int,
    time_ns: NDArray[np.int64],
    size_bytes: NDArray[np.int32],
    kinds: NDArray[np.uint8],
    uplink: NDArray[np.bool_],
    flow: NDArray[np.int32],
    of_flow: NDArray[np.int32],
    states: NDArray[Any],
    bare_bytes: int,
    prompt: NDArray[np.bool_],
) -> None:
    """Only data sent after a pause is timed: in a stream, some ACK always follows at once."""
    for row in range(start, stop, step):
        peer, now, kind = states[of_flow[flow[row]]], time_ns[row] + 1, kinds[row]
        bare = kind & BARE_ACK != 0 or (kind & BARE_IF_SMALL != 0 and size_bytes[row] <= bare_bytes)
        if uplink[row]:
            if kind & OPENS:
                peer.opened_ns = now
            elif not bare:
                if peer.sent_ns == 0 or now - peer.sent_ns > _QUIET_NS:
                    peer.unacknowledged_ns = peer.unanswered_ns = now
                peer.sent_ns = now
        elif kind & ACCEPTS:
            if peer.opened_ns:
                peer.far_handshakes += now - peer.opened_ns >= _FAR_NS
                peer.near_handshakes += now - peer.opened_ns < _FAR_NS
            peer.opened_ns = 0
        elif bare:
            prompt[row] = peer.sent_ns != 0 and now - peer.sent_ns <= _PROMPT_NS
            if peer.unacknowledged_ns:
                peer.prompt_acks += now - peer.unacknowledged_ns <= _PROMPT_NS
                peer.late_acks += now - peer.unacknowledged_ns > _PROMPT_NS
            peer.unacknowledged_ns = 0
        elif peer.unanswered_ns:
            peer.far_answers += now - peer.unanswered_ns >= _FAR_NS
            peer.near_answers += now - peer.unanswered_ns < _FAR_NS
            peer.unanswered_ns = peer.unacknowledged_ns = 0


@kernel
def _mark_media(
    start: int,
    stop: int,
    step: int,
    time_ns: NDArray[np.int64],
    size_bytes: NDArray[np.int32],
    kinds: NDArray[np.uint8],
    uplink: NDArray[np.bool_],
    flow: NDArray[np.int32],
    of_flow: NDArray[np.int32],
    states: NDArray[Any],
    smallest: int,
    answers: NDArray[np.int32],
) -> None:
    """Mark the uplink packets that keep a beat of their own, or that are one side of a call.

    In a call the beat may be ragged, but the stream never pauses and its packets are about as large as the
    peer's, which ACKs are not.
    """
    for row in range(start, stop, step):
        if kinds[row] & (NUMBERED | CALLED_TCP):
            continue
        beat, now, extra_bytes = states[of_flow[flow[row]]], time_ns[row], size_bytes[row] - smallest
        if not uplink[row]:
            beat.dl_bytes += (extra_bytes - beat.dl_bytes) / 16
            continue
        beat.ul_bytes += (extra_bytes - beat.ul_bytes) / 16
        gap_ns, beat.last_ns = abs(now - beat.last_ns), now
        if gap_ns > _MEDIA_GAPS_NS[1]:
            beat.run_began_ns, beat.run_packets = now, 0
        beat.run_packets += 1
        in_range = _MEDIA_GAPS_NS[0] <= gap_ns <= _MEDIA_GAPS_NS[1]
        if in_range and abs(gap_ns - beat.period_ns) <= _MEDIA_JITTER * beat.period_ns:
            beat.steady = min(beat.steady + 1, _STEADY_MOST)
            beat.period_ns += (gap_ns - beat.period_ns) / 4
        else:
            beat.steady = max(beat.steady - 2, 0)
            if beat.steady == 0:
                beat.period_ns = gap_ns
        lasts = beat.run_packets >= _CALL_PACKETS and abs(now - beat.run_began_ns) >= _CALL_NS
        if beat.steady >= _STEADY_ENOUGH or (lasts and 3 * beat.ul_bytes >= beat.dl_bytes):
            answers[row] = _MEDIA


@kernel
def _guess(
    start: int,
    stop: int,
    step: int,
    time_ns: NDArray[np.int64],
    size_bytes: NDArray[np.int32],
    kinds: NDArray[np.uint8],
    uplink: NDArray[np.bool_],
    flow: NDArray[np.int32],
    of_flow: NDArray[np.int32],
    states: NDArray[Any],
    local: NDArray[np.bool_],
    small_bytes: int,
    window_ns: int,
    answers: NDArray[np.int32],
) -> None:
    """A small uplink packet answers the latest packet from its peer, if that was recent."""
    for row in range(start, stop, step):
        if kinds[row] & NUMBERED or local[row]:
            continue
        peer = states[of_flow[flow[row]]]
        if not uplink[row]:
            peer.newest = row + 1
            continue
        cause, media = peer.newest - 1, answers[row] == _MEDIA
        answers[row] = NO_REPLY
        if cause < 0 or size_bytes[row] > small_bytes or kinds[row] & OPENS:
            continue
        lag_ns = time_ns[row] - time_ns[cause]
        # The ACKs of periodic data have its beat, but follow it at once.
        triggered = lag_ns <= _TRIGGERED_NS and size_bytes[cause] > small_bytes
        if lag_ns <= window_ns and window_ns > 0 and (triggered or not media):
            answers[row] = cause


@kernel
def _follow_tcp(
    start: int,
    stop: int,
    step: int,
    time_ns: NDArray[np.int64],
    size_bytes: NDArray[np.int32],
    kinds: NDArray[np.uint8],
    uplink: NDArray[np.bool_],
    flow: NDArray[np.int32],
    of_flow: NDArray[np.int32],
    states: NDArray[Any],
    sequence_end: NDArray[np.uint32],
    acknowledged: NDArray[np.uint32],
    data_bytes: NDArray[np.uint16],
    window_ns: int,
    answers: NDArray[np.int32],
) -> None:
    """A segment answers the last of the packets that it newly acknowledges, in whole or in part.

    Packets that await an ACK form a queue. The `answers` of a downlink row holds -2 less the next row.
    """
    for row in range(start, stop, step):
        kind = kinds[row]
        if not kind & NUMBERED:
            continue
        queue = states[of_flow[flow[row]]]
        if kind & (OPENS | ACCEPTS) and not uplink[row]:  # the ports may have been used before
            queue.oldest, queue.last_cause, queue.has_acknowledged = 0, 0, False
        if not uplink[row]:
            if kind & DATA:
                if queue.oldest:
                    answers[queue.newest - 1] = -2 - row
                else:
                    queue.oldest = row + 1
                queue.newest, queue.newest_answered = row + 1, False
            continue
        if not kind & ACKS:
            continue
        number, cause = acknowledged[row], NO_REPLY
        advances = not queue.has_acknowledged or ahead(number, queue.acknowledged) > 0
        while queue.oldest and ahead(number, sequence_end[queue.oldest - 1]) >= 0:
            cause = queue.oldest - 1
            queue.oldest = -1 - answers[cause]
        if queue.oldest:
            oldest, newest = queue.oldest - 1, queue.newest - 1
            left = ahead(sequence_end[oldest], number)
            # An offloaded packet stands for many on the wire, and is acknowledged in parts.
            if advances and left < data_bytes[oldest]:
                cause = oldest
            # A duplicate ACK acknowledges, selectively, what came after a hole (RFC 5681 4.2).
            recent = time_ns[row] - time_ns[newest] <= window_ns
            if (
                cause == NO_REPLY
                and not advances
                and kind & BARE_ACK
                and recent
                and not queue.newest_answered
            ):
                cause, queue.newest_answered = newest, True
        if advances:
            queue.acknowledged, queue.has_acknowledged = number, True
        # A request that follows a reply carries the same acknowledgement, so it cannot leave any sooner.
        if cause != NO_REPLY:
            queue.last_cause = cause + 1
        elif kind & DATA and queue.last_cause and time_ns[row] - time_ns[queue.last_cause - 1] <= window_ns:
            cause = queue.last_cause - 1
        answers[row] = cause
