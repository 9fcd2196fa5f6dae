"""What follows from each packet's cause: the lists that replay walks, and the exchanges."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import kernel

NO_REPLY = -1
Index = NDArray[np.int32]
Times = NDArray[np.int64]

# Assumptions. A device that is silent for longer than this between an answer and its next request has begun
# another exchange, and requests that it sends within this long of the first belong to one.
PAUSE_NS, TOGETHER_NS = 30_000_000, 10_000_000
# A longer exchange counts as this long, so that one large download cannot hide many slow pages.
LONGEST_COUNTED_NS = 2_000_000_000


class Links(NamedTuple):
    """One direction's packets as replay takes them. Each is named by its position in that direction."""

    after_ns: Times
    """Its lag after its cause is delivered. With no cause, its time."""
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

    @property
    def weights(self) -> NDArray[np.float64]:
        return LONGEST_COUNTED_NS / np.maximum(self.captured_ns, LONGEST_COUNTED_NS)


def exchanges_of(time_ns: Times, uplink: NDArray[np.bool_], answers: Index) -> Exchanges:
    """`answers` must link no packet that replay leaves out."""
    if not (count := len(answers) * bool((answers[~uplink] != NO_REPLY).any())):
        none = np.empty(0, np.int32)
        of_packet = np.full(len(answers), NO_REPLY, np.int32)
        return Exchanges(of_packet=of_packet, first=none, captured_ns=np.empty(0, np.int64), round_trips=none)
    of_packet, depth = np.empty(count, np.int32), np.zeros(count, np.int32)
    found = np.zeros((count, _FIELDS), np.int32)  # only the rows in use ever take memory
    found = found[: _join(time_ns, uplink, answers, of_packet, depth, found)]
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


@kernel
def _join(
    time_ns: Times, uplink: NDArray[np.bool_], answers: Index, of_packet: Index, depth: Index, found: Index
) -> int:
    """Each uplink packet begins an exchange or carries one on. Return how many were begun."""
    for packet in range(len(answers)):
        of_packet[packet] = NO_REPLY
    for packet in range(len(answers)):
        if answers[packet] != NO_REPLY:
            depth[answers[packet]] = -1  # a mark that it has an effect
    count = 0
    for packet in range(len(answers)):
        cause, now, has_effect = answers[packet], time_ns[packet], depth[packet] < 0
        exchange = NO_REPLY if cause == NO_REPLY else of_packet[cause]
        depth[packet] = 0 if exchange == NO_REPLY else depth[cause] + (not uplink[packet])
        if uplink[packet] and (exchange == NO_REPLY or now - time_ns[found[exchange, _LATEST]] > PAUSE_NS):
            if not has_effect:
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


def links_of(after_ns: tuple[Times, Times], answers: tuple[Index, Index]) -> tuple[Links, Links]:
    """Each pair is the downlink, then the uplink. An answer is a position in the other direction."""
    firsts, followings = [], []
    for own, other in (answers, answers[::-1]):
        caused = bool((own != NO_REPLY).any())
        firsts.append(np.full(len(other) * caused + 1, NO_REPLY, np.int32))
        followings.append(np.empty(len(own) * caused, np.int32))
        _link(own[: len(followings[-1])], firsts[-1], followings[-1])
    dl, ul = (Links(after_ns[n], firsts[1 - n][:-1], followings[n], int(firsts[n][-1])) for n in range(2))
    return dl, ul


@kernel
def _link(answers: Index, first: Index, following: Index) -> None:
    """The last place of `first` is the one that NO_REPLY points to."""
    for packet in range(len(answers) - 1, -1, -1):
        following[packet] = first[answers[packet]]
        first[answers[packet]] = packet
