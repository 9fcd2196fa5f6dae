"""What follows from each packet's cause: the lists that replay walks, and the exchanges."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import kernel

NO_REPLY = UNPACED = -1
Index = NDArray[np.int32]
Times = NDArray[np.int64]
Flags = NDArray[np.bool_]

# Assumptions. A device that is silent for longer than this between an answer and its next request has begun
# another exchange, and requests that it sends within this long of the first belong to one.
PAUSE_NS, TOGETHER_NS = 30_000_000, 10_000_000
# A longer exchange counts as this long, so that one large download cannot hide many slow pages.
LONGEST_COUNTED_NS = 2_000_000_000
# Another flow's request does not join an exchange that is this old, which is more likely chatter than a page.
_OLD_NS = 5_000_000_000
# An exchange is near if its round trips take less than this. They count apart if there are this many.
NEAR_NS, _LEAST_NEAR = 100_000_000, 5
LONGEST_PACING_NS = 50_000_000


class Timing(NamedTuple):
    """When one direction's packets come. Each is named by its position in its own direction."""

    after_ns: Times
    """Its lag after its cause is delivered. With no cause, its time."""
    answers: Index
    pacing_ns: Index
    """If a window let it out within a flight, its captured gap from the packet before; else UNPACED."""

    @classmethod
    def fixed(cls, time_ns: Times) -> "Timing":
        """No packet has a cause, so the other two are empty."""
        return cls(time_ns, np.empty(0, np.int32), np.empty(0, np.int32))


class Links(NamedTuple):
    """One direction's packets as replay takes them. The first two are as in `Timing`."""

    after_ns: Times
    pacing_ns: Index
    first_effect: Index
    """The first packet of the other direction that it causes. It is empty if no packet causes any."""
    following: Index
    """The next packet that has the same cause, or that has none either."""
    first_own: int
    """The first packet that has no cause."""


@dataclass(frozen=True, kw_only=True)
class Exchanges:
    """Runs of packets that are joined by causes, and in which the network answers the device.

    One lasts from the device's first packet until the network's last is delivered.
    """

    of_packet: Index
    """NO_REPLY for a packet that is in none."""
    first: Index
    """Each one's first uplink packet. They are in that order."""
    captured_ns: Times
    """How long each took in the capture."""
    round_trips: Index
    """Along its longest chain of causes."""

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def near(self) -> Flags:
        """The reference serves these with no wait. A gain on the others must not hide a loss on them."""
        near = self.captured_ns < NEAR_NS * self.round_trips.astype(np.int64)
        return np.asarray(near & (np.count_nonzero(near) >= _LEAST_NEAR))

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        return LONGEST_COUNTED_NS / np.maximum(self.captured_ns, LONGEST_COUNTED_NS)


def exchanges_of(
    time_ns: Times, uplink: Flags, answers: Index, clocked: Flags | None, flow: Index | None
) -> Exchanges:
    """`answers` must link no packet that replay leaves out."""
    count = len(answers)
    if not (answers[~uplink] != NO_REPLY).any():
        none = np.empty(0, np.int32)
        of_packet = np.full(count, NO_REPLY, np.int32)
        return Exchanges(of_packet=of_packet, first=none, captured_ns=np.empty(0, np.int64), round_trips=none)
    of_packet, depth = np.empty(count, np.int32), np.zeros(count, np.int32)
    found = np.zeros((count, _FIELDS), np.int32)  # only the rows in use ever take memory
    clocked, flow = uplink[:0] if clocked is None else clocked, answers[:0] if flow is None else flow
    found = found[: _join(time_ns, uplink, answers, clocked, flow, of_packet, depth, found)]
    answered = found[:, _ROUND_TRIPS] > 0
    numbers = np.where(answered, np.cumsum(answered) - 1, NO_REPLY)
    first, _, last, round_trips = np.ascontiguousarray(found[answered].T)
    return Exchanges(
        of_packet=np.append(numbers, NO_REPLY).astype(np.int32)[of_packet],
        first=first,
        captured_ns=time_ns[last] - time_ns[first],
        round_trips=round_trips,
    )


_FIRST, _LATEST, _LAST_DL, _ROUND_TRIPS, _FIELDS = range(5)
_ASKS, _LETS_DATA_OUT = 1, 2


@kernel
def _join(
    time_ns: Times,
    uplink: Flags,
    answers: Index,
    clocked: Flags,
    flow: Index,
    of_packet: Index,
    depth: Index,
    found: Index,
) -> int:
    """Each uplink packet begins an exchange or carries one on. Return how many were begun."""
    for packet in range(len(answers)):  # until its turn comes, a packet's depth tells what it causes
        of_packet[packet] = NO_REPLY
        if answers[packet] != NO_REPLY:
            depth[answers[packet]] = _LETS_DATA_OUT if len(clocked) and clocked[packet] else _ASKS
    count = 0
    for packet in range(len(answers)):
        cause, now, effect = answers[packet], time_ns[packet], depth[packet]
        exchange = NO_REPLY if cause == NO_REPLY else of_packet[cause]
        depth[packet] = 0 if exchange == NO_REPLY else depth[cause] + (not uplink[packet])
        ends = exchange == NO_REPLY
        if not ends and uplink[packet] and effect != _LETS_DATA_OUT:  # an ACK may be late
            is_old = now - time_ns[found[exchange, _FIRST]] > _OLD_NS
            ends = now - time_ns[found[exchange, _LATEST]] > PAUSE_NS
            ends |= is_old and len(flow) > 0 and flow[packet] != flow[cause]
        if uplink[packet] and ends:
            if not effect:
                continue
            if count == 0 or now - time_ns[found[count - 1, _FIRST]] > TOGETHER_NS:
                found[count, _FIRST] = packet
                count += 1
            exchange, depth[packet] = count - 1, 0
        if exchange != NO_REPLY:
            of_packet[packet], found[exchange, _LATEST] = exchange, packet
            if not uplink[packet]:
                found[exchange, _LAST_DL] = packet
                found[exchange, _ROUND_TRIPS] = max(found[exchange, _ROUND_TRIPS], depth[packet])
    return count


def links_of(dl: Timing, ul: Timing) -> tuple[Links, Links]:
    def lists(own: Timing, other: Timing) -> tuple[Index, Index]:
        first = np.full(len(other.after_ns) * bool(len(own.answers)) + 1, NO_REPLY, np.int32)
        _link(own.answers, first, following := np.empty_like(own.answers))
        return first, following

    (dl_first, dl_following), (ul_first, ul_following) = lists(dl, ul), lists(ul, dl)
    return (
        Links(dl.after_ns, dl.pacing_ns, ul_first[:-1], dl_following, int(dl_first[-1])),
        Links(ul.after_ns, ul.pacing_ns, dl_first[:-1], ul_following, int(ul_first[-1])),
    )


@kernel
def _link(answers: Index, first: Index, following: Index) -> None:
    """The last place of `first` is the one that NO_REPLY points to."""
    for packet in range(len(answers) - 1, -1, -1):
        following[packet] = first[answers[packet]]
        first[answers[packet]] = packet
