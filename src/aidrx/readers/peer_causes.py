"""Why the peer sent each downlink packet. Every threshold here is an assumption.

A peer sends messages. One that follows a request is its response, and any other keeps the peer's own clock. A long
message is let out by ACKs, and the one that let a packet out is the last that was sent a round trip before it.
"""

from aidrx._jit import inline
from aidrx.readers.acknowledgements import Unacknowledged, acknowledged_by, after, append
from aidrx.readers.conversations import (
    CLOCKED,
    FAR_NS,
    FULL_BYTES,
    MEDIA,
    MS,
    REQUEST,
    TIMED,
    Rows,
    at,
    is_bare,
)
from aidrx.readers.packets import ACKS, DATA, NUMBERED
from aidrx.trace import NO_REPLY

_SILENCE_NS = 400 * MS  # longer than a round trip, so that what comes next answers what is sent next
_USUAL_ROUND_TRIP_NS = 40 * MS
_RESPONSE_NS = 1000 * MS  # anything later is a push
_BURST_NS = MS
_LEAST_WINDOW = 6  # packets in a round trip. A sender that uses less is held back by its own clock
_LEAST_WINDOW_NS = 30 * MS  # on a shorter path, the window of a steady transfer soon outgrows the round trip
_STREAM_MESSAGES, _STREAM_GAP_NS = 6, 200 * MS


class Peer:
    """Rows are kept plus 1, so that 0 is none."""

    uplink: Unacknowledged
    probe: int
    """An uplink packet that was sent into silence, and is not yet answered."""
    round_trip_ns: int
    """0 until it is measured."""
    heard: int
    unheard: int
    """The last uplink packet that the peer can have acted on, and the next."""
    request: int
    """One that it has heard, and not yet answered."""
    cause: int
    sent_ns: int
    was_full: bool
    """Of its last data."""
    responds_until: int
    message_ns: int
    message_packets: int
    unbroken_ns: int
    """When its message began, and when its last pause ended."""
    unasked: int
    """Its messages that nothing asked for, less those that something did."""


@inline
def streams(peer: Peer) -> bool:
    """Whether it is sending media."""
    return peer.unasked >= _STREAM_MESSAGES


@inline
def note_uplink(rows: Rows, peer: Peer, row: int, silence_ns: int) -> None:
    append(rows, peer.uplink, row)
    peer.unheard = peer.unheard or row + 1
    if silence_ns >= _SILENCE_NS and not rows.marks[at(row)] & MEDIA:
        peer.probe = row + 1


@inline
def _hear(rows: Rows, peer: Peer, until_ns: int) -> None:
    while peer.unheard and rows.time_ns[at(peer.unheard - 1)] <= until_ns:
        row, marks = peer.unheard, rows.marks[at(peer.unheard - 1)]
        if not marks & (MEDIA | TIMED):
            peer.heard = row
        if marks & REQUEST and not rows.kind[at(row - 1)] & NUMBERED:
            peer.request = row
        peer.unheard = after(rows, row - 1)


@inline
def _measure(rows: Rows, peer: Peer, row: int, least_ns: int) -> int:
    """Update the round trip. Return what the packet acknowledges, if its header shows that."""
    now, kind, acknowledged = rows.time_ns[at(row)], rows.kind[at(row)], NO_REPLY
    asked, most_ns = peer.probe - 1, peer.round_trip_ns + peer.round_trip_ns // 4  # the path may have changed
    if kind & NUMBERED:
        acknowledged = acknowledged_by(rows, peer.uplink, row, 0) if kind & ACKS else NO_REPLY
        asked, most_ns = acknowledged, peer.round_trip_ns
    peer.probe = 0
    sample_ns = now - rows.time_ns[at(asked)] if asked >= 0 else -1
    if least_ns <= sample_ns <= _RESPONSE_NS:
        peer.round_trip_ns = max(min(sample_ns, most_ns or sample_ns), 1)
    if acknowledged < 0 or rows.marks[at(acknowledged)] & MEDIA:
        return NO_REPLY
    peer.request = acknowledged + 1
    return acknowledged


@inline
def peer_cause(rows: Rows, peer: Peer, row: int, least_ns: int) -> int:
    """A round trip that is shorter than `least_ns` is a capture app's, and not the peer's."""
    now, kind, size = rows.time_ns[at(row)], rows.kind[at(row)], rows.size_bytes[at(row)]
    acknowledged, numbered, bare = _measure(rows, peer, row, least_ns), kind & NUMBERED, is_bare(rows, row)
    if numbered and not kind & DATA:
        return acknowledged
    gap_ns, round_trip_ns = now - peer.sent_ns, peer.round_trip_ns or _USUAL_ROUND_TRIP_NS
    if gap_ns >= FAR_NS:
        peer.unbroken_ns = now
    # TCP's round trip is the least of many, but one that is found by timing may be a slow one.
    least_trip_ns = round_trip_ns - (0 if numbered else min(round_trip_ns // 4, 8 * MS))
    _hear(rows, peer, now - max(least_trip_ns, min((now - peer.unbroken_ns) // 2, _LEAST_WINDOW_NS)))
    waited = gap_ns >= least_trip_ns // 2
    if waited and not numbered and not peer.request and peer.heard <= peer.cause and peer.unheard:
        # Nothing else explains it, so the peer is quicker than it seemed.
        asked_ns = rows.time_ns[at(peer.unheard - 1)]
        if (
            rows.marks[at(peer.unheard - 1)] & REQUEST
            and now - asked_ns >= least_ns
            and asked_ns >= peer.sent_ns
        ):
            _hear(rows, peer, asked_ns)
            peer.round_trip_ns = max(now - asked_ns, round_trip_ns // 2)
    if peer.request and (not peer.round_trip_ns or now - rows.time_ns[at(peer.request - 1)] > _RESPONSE_NS):
        peer.request = 0
    if gap_ns > _STREAM_GAP_NS:
        peer.unasked = 0

    lag_ns = now - rows.time_ns[at(peer.heard - 1)] if peer.heard else 2 * _RESPONSE_NS
    responding = now <= peer.responds_until and not streams(peer)
    timely = responding and lag_ns <= 3 * round_trip_ns // 2 + 2 * FAR_NS
    begins = gap_ns > (_RESPONSE_NS if peer.was_full else _BURST_NS) or (waited and peer.request != 0)
    if begins:
        peer.message_ns, peer.message_packets = now, 0
    age_ns = now - peer.message_ns
    windowed = (
        lag_ns <= min(age_ns, _RESPONSE_NS) and peer.message_packets * round_trip_ns >= _LEAST_WINDOW * age_ns
    )
    # Without headers, a small request looks like an ACK.
    in_turn = timely and waited and not numbered and peer.heard > peer.cause and not peer.unheard

    cause = peer.cause * responding
    if begins and peer.request and not streams(peer):
        cause, peer.unasked = peer.request, max(peer.unasked - 1, 0)
        peer.responds_until = now + _RESPONSE_NS
    elif windowed or timely:
        cause = max(peer.heard, cause, acknowledged + 1)
        peer.responds_until = now + _RESPONSE_NS if windowed or in_turn else peer.responds_until
        rows.marks[at(row)] |= CLOCKED * (not rows.marks[at(cause - 1)] & REQUEST)
    elif begins and not (bare and responding):
        peer.unasked += 1
    if bare and not numbered and cause and rows.size_bytes[at(cause - 1)] >= FULL_BYTES:
        rows.marks[at(row)] |= CLOCKED
    peer.request *= peer.request > cause and not streams(peer)
    peer.cause, peer.sent_ns, peer.was_full = cause, now, size >= FULL_BYTES
    peer.message_packets += max(size // FULL_BYTES, 1)
    return cause - 1
