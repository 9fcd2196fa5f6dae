"""Replaying a trace so that cause comes before effect, in both directions.

A packet that has a cause comes its lag after that is delivered, and until then it blocks nothing. The packets
whose times are known wait in a binary heap, with the next one that has no cause.
"""

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline
from aidrx.causes import UNPACED
from aidrx.engine.harq import Queue, packet_at
from aidrx.engine.link import NEVER_NS
from aidrx.engine.state import Buffer, Lane, Replay

# Within a flight, a sender's window covers an ACK that is this late: an assumption.
SPARE_WINDOW_NS = 5_000_000

Heap = NDArray[np.int64]
"""Each entry takes two numbers: its time and its packet."""


@inline
def _entry(heap: Heap, place: int) -> tuple[int, int]:
    return heap[np.uint64(2 * place)], heap[np.uint64(2 * place + 1)]


@inline
def _sooner(heap: Heap, place: int, time_ns: int, packet: int) -> bool:
    """Whether the entry at `place` comes first. Of two at the same time, the one captured first does."""
    other_ns, other = _entry(heap, place)
    return bool((other_ns < time_ns) | ((other_ns == time_ns) & (other < packet)))


@inline
def _put(heap: Heap, place: int, time_ns: int, packet: int) -> None:
    heap[np.uint64(2 * place)], heap[np.uint64(2 * place + 1)] = time_ns, packet


@inline
def _move(heap: Heap, place: int, source: int) -> int:
    _put(heap, place, *_entry(heap, source))
    return source


@inline
def schedule(lane: Lane, heap: Heap, time_ns: int, packet: int) -> None:
    place = lane.scheduled
    lane.scheduled += 1
    while place and not _sooner(heap, (place - 1) >> 1, time_ns, packet):
        place = _move(heap, place, (place - 1) >> 1)
    _put(heap, place, time_ns, packet)
    lane.coming_ns = min(lane.coming_ns, time_ns)


@inline
def _replace_first(lane: Lane, heap: Heap, time_ns: int, packet: int) -> None:
    place, child = 0, 1
    while child < lane.scheduled:
        if child + 1 < lane.scheduled:
            child += _sooner(heap, child + 1, *_entry(heap, child))
        if not _sooner(heap, child, time_ns, packet):
            break
        place, child = _move(heap, place, child), 2 * child + 1
    _put(heap, place, time_ns, packet)
    lane.coming_ns = heap[0] if lane.scheduled else NEVER_NS


@inline
def admit(lane: Lane, buffer: Buffer, replay: Replay, queue: Queue, until_ns: int) -> None:
    """Put in the buffer what has come by `until_ns`. Every delivery before that time must have been made."""
    heap = replay.heap
    while lane.coming_ns <= until_ns:
        place, packet = np.uint64(lane.known), np.uint64(heap[1])
        buffer.time_ns[place], buffer.size_bytes[place] = lane.coming_ns, replay.size_bytes[packet]
        replay.order[place] = packet
        if len(queue):
            queue[place] = replay.rank[packet] + lane.known
        lane.known += 1
        if heap[1] == lane.next_own and replay.following[packet] >= 0:
            lane.next_own = replay.following[packet]
            time_ns, successor = replay.after_ns[np.uint64(lane.next_own)], lane.next_own
        else:
            lane.scheduled -= 1
            time_ns, successor = _entry(heap, lane.scheduled)
        _replace_first(lane, heap, time_ns, successor)


@inline
def _schedule_effect(lane: Lane, replay: Replay, packet: int, delivered_ns: int) -> None:
    """A sender keeps the pace of a flight, however its ACKs come, and a path keeps the order of an exchange."""
    at = np.uint64(packet)
    due_ns, exchange = delivered_ns + replay.after_ns[at], replay.exchange[at]
    if packet == lane.last_effect + 1 and replay.pacing_ns[at] != UNPACED:
        due_ns = max(due_ns - SPARE_WINDOW_NS, delivered_ns, lane.last_due_ns + replay.pacing_ns[at])
    elif packet > lane.last_effect and exchange == lane.last_exchange >= 0:
        due_ns = max(due_ns, lane.last_due_ns)
    lane.last_effect, lane.last_exchange, lane.last_due_ns = packet, exchange, due_ns
    schedule(lane, replay.heap, due_ns, packet)


@inline
def schedule_effects(
    lane: Lane, buffer: Buffer, replay: Replay, queue: Queue, other: Lane, effects: Replay, time_ns: int
) -> None:
    """Hand on what is delivered, and schedule what that causes in the `other` direction.

    Packets are handed on in the order of sending, as by PDCP (TS 38.323 5.2.2).
    """
    while len(replay.first_effect) and lane.handed_on < lane.head:
        place = packet_at(queue, lane.handed_on, -1)
        if buffer.delay_ns[place] == 0:
            return
        lane.handed_on += 1
        packet = replay.first_effect[np.uint64(replay.order[place])]
        while packet >= 0:
            _schedule_effect(other, effects, packet, time_ns)
            packet = effects.following[np.uint64(packet)]
