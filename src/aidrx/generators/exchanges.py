"""Requests and their responses as a gNB sees them: a round trip, slow start, and the phone's ACKs.

Nothing is lost. The times are those of a link with no radio, and each packet states its cause, so that replay can
add the radio's waits. Sizes are those of IP packets.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from aidrx.generators.streams import Floats, Ints, Stream, split
from aidrx.trace import NO_REPLY

HEADER_BYTES = 52  # IPv4, and TCP with timestamps (RFC 7323)
SEGMENT_BYTES = 1500 - HEADER_BYTES
INITIAL_WINDOW = 10  # segments (RFC 6928)
SEGMENTS_PER_ACK = 2  # RFC 5681 4.2
ACK_DELAY_S = (0.000_05, 0.000_4)  # an assumption
_APART_S = 1e-6  # so that rounding to nanoseconds cannot put a segment before its cause


@dataclass(frozen=True, kw_only=True)
class Exchanges:
    """One entry for each request. Byte counts leave out the headers."""

    request_bytes: Ints
    response_bytes: Ints
    rtt_s: Floats
    think_s: Floats
    """How long the server takes to begin its answer."""
    path_mbps: Floats
    window: Ints
    """Segments that the server may send in the first round trip."""
    acked: NDArray[np.bool_]
    """False where no ACK follows: a DNS answer, or a handshake that the next request acknowledges."""
    follows: NDArray[np.bool_]
    """True where the request is a reply to the end of the exchange before it."""

    def duration_s(self) -> Floats:
        """From each request to the last packet of its response."""
        return self._arrival_s(np.arange(len(self.rtt_s)), (self.response_bytes - 1) // SEGMENT_BYTES)

    @property
    def last_segments(self) -> Ints:
        """Where each response ends in `stream`."""
        return np.cumsum(-(-self.response_bytes // SEGMENT_BYTES)) - 1

    def _arrival_s(self, exchange: Ints, segment: Ints) -> Floats:
        """When a segment arrives, counted from its request.

        The window doubles each round trip, and the path stands idle between rounds until the window fills it.
        """
        spacing_s = (SEGMENT_BYTES + HEADER_BYTES) * 8e-6 / self.path_mbps
        rounds_to_fill = np.maximum(np.ceil(np.log2(self.rtt_s / (self.window * spacing_s))), 0)
        window = self.window[exchange]
        rounds = np.minimum(np.floor(np.log2(segment / window + 1)), rounds_to_fill[exchange])
        since_last_idle = segment - window * (np.exp2(rounds) - 1)
        first_s = (self.rtt_s + self.think_s)[exchange]
        arrival_s: Floats = first_s + rounds * self.rtt_s[exchange] + since_last_idle * spacing_s[exchange]
        return arrival_s

    def stream(self, rng: Generator, flow: str, start_s: Floats) -> Stream:
        """The packets, if the requests leave at `start_s`: the segments, then the ACKs, then the requests."""
        exchange, segment, payload = split(self.response_bytes, SEGMENT_BYTES)
        data_s = start_s[exchange] + self._arrival_s(exchange, segment)
        last = self.last_segments
        ack_due = segment % SEGMENTS_PER_ACK == SEGMENTS_PER_ACK - 1
        ack_due[last] = True
        acked = np.flatnonzero(ack_due & self.acked[exchange])
        ack_s = data_s[acked] + rng.uniform(*ACK_DELAY_S, len(acked))
        time_s = np.concatenate([data_s, ack_s, start_s])
        causes = len(data_s) + len(acked) + exchange
        clocked = np.zeros(len(time_s), np.bool_)
        late = np.flatnonzero((segment >= self.window[exchange]) & self.acked[exchange])
        opener = _opener(segment[late], self.window[exchange[late]])
        ack = np.searchsorted(acked, late - segment[late] + opener)
        in_time = ack_s[ack] + _APART_S < data_s[late]  # all are, unless the path is quicker than the phone
        causes[late[in_time]], clocked[late[in_time]] = len(data_s) + ack[in_time], True
        return Stream(
            flow=flow,
            time_s=time_s,
            size_bytes=np.concatenate([payload, np.zeros_like(acked), self.request_bytes]) + HEADER_BYTES,
            uplink=np.arange(len(time_s)) >= len(data_s),
            answers=np.concatenate([causes, acked, np.where(self.follows, np.roll(last, 1), NO_REPLY)]),
            clocked=clocked,
        )


def _opener(segment: Ints, window: Ints) -> Ints:
    """The segment whose ACK lets each one out. In slow start, each that is acknowledged makes room for two.

    If a round ends between two ACKs, its last ACK counts for the odd segment too.
    """
    earned_by = (segment - window) // 2
    opener = earned_by + SEGMENTS_PER_ACK - 1 - earned_by % SEGMENTS_PER_ACK
    round_starts = window * (2 ** np.log2(segment // window + 1).astype(np.int64) - 1)
    return np.asarray(np.where(opener < round_starts, opener, opener - SEGMENTS_PER_ACK))
