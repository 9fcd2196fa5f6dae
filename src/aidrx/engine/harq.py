"""Transport blocks, their retransmission, and the retransmission timers of TS 38.321 5.7."""

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline
from aidrx.engine.link import NEVER
from aidrx.engine.state import RANK, RING, Buffer, Lane, Slots, SlotsOfBytes

NO_TIMER = -NEVER
Queue = NDArray[np.int64]


@inline
def ring(count: int) -> np.uint64:
    return np.uint64(count & (RING - 1))


@inline
def first_slot(queue: Slots | SlotsOfBytes) -> int:
    return int(queue.slot[ring(queue.head)]) if queue.head < queue.tail else NEVER


@inline
def add_slot(queue: Slots, slot: int) -> None:
    if queue.head == queue.tail or queue.slot[ring(queue.tail - 1)] != slot:
        queue.slot[ring(queue.tail)] = slot
        queue.tail += 1


@inline
def packet_at(queue: Queue, place: int, mask: int) -> np.uint64:
    """Where the buffer holds the packet that has that place in the order of sending."""
    return np.uint64(queue[np.uint64(place)] & (RANK - 1) if len(queue) else place & mask)


@inline
def take_arrivals(lane: Lane, buffer: Buffer, queue: Queue, mask: int, time_ns: int) -> int:
    """Queue what has arrived by `time_ns`, and return its bytes. A packet passes those of a higher rank.

    It does not pass one that is partly sent.
    """
    arrived, front = 0, lane.head + int(lane.head_sent > 0)
    while lane.queued < lane.known and buffer.time_ns[np.uint64(lane.queued & mask)] <= time_ns:
        arrived += buffer.size_bytes[np.uint64(lane.queued & mask)]
        if len(queue):
            place, entry = lane.queued, queue[np.uint64(lane.queued)]
            while place > front and queue[np.uint64(place - 1)] > entry:
                queue[np.uint64(place)] = queue[np.uint64(place - 1)]
                place -= 1
            queue[np.uint64(place)] = entry
        lane.queued += 1
    return arrived


@inline
def next_arrival(lane: Lane, buffer: Buffer, mask: int) -> int:
    """When the first bytes that were never sent came or will come, in ns, as far as that is known."""
    return int(buffer.time_ns[np.uint64(lane.head & mask)]) if lane.head < lane.known else lane.coming_ns


@inline
def has_data(lane: Lane, buffer: Buffer, mask: int, time_ns: int) -> bool:
    """Whether such bytes have arrived by `time_ns`."""
    return next_arrival(lane, buffer, mask) <= time_ns


@inline
def retransmission_due(lane: Lane) -> int:
    return int(lane.failed_due[ring(lane.regranted)]) if lane.regranted < lane.failures else NEVER


@inline
def fill_block(lane: Lane, buffer: Buffer, queue: Queue, mask: int, time_ns: int, room: int) -> int:
    """Take up to `room` bytes that have arrived by `time_ns`. Return how many there were."""
    head, left = lane.head, room + lane.head_sent
    while head < lane.known and buffer.time_ns[np.uint64(head & mask)] <= time_ns:
        size = buffer.size_bytes[packet_at(queue, head, mask)]
        if size > left:
            lane.head, lane.head_sent = head, left
            return room
        left -= size
        head += 1
    lane.head, lane.head_sent = head, 0
    return room - left


@inline
def fail_block(lane: Lane, first: int, due: int, timer_start: int) -> None:
    """Keep the block just filled for retransmission."""
    at = ring(lane.failures)
    lane.failed_first[at] = first
    lane.failed_last[at] = lane.head - int(lane.head_sent == 0)
    lane.failed_due[at] = due
    lane.failed_timer[at] = timer_start
    lane.failures += 1


@inline
def completed_by_block(lane: Lane, first: int) -> tuple[int, int]:
    """The packets that the block just filled completes. Its first may have an earlier part in a failed block."""
    incomplete = lane.recovered < lane.failures and lane.failed_last[ring(lane.failures - 1)] == first
    return first + int(incomplete), lane.head


@inline
def retransmit(lane: Lane) -> tuple[int, int]:
    """Recover the oldest failed block. Return the packets that it completes: its last may lack a later part."""
    first, last = int(lane.failed_first[ring(lane.recovered)]), int(lane.failed_last[ring(lane.recovered)])
    lane.recovered += 1
    fails_later = lane.recovered < lane.failures and lane.failed_first[ring(lane.recovered)] == last
    return first, last + int(last < lane.head and not fails_later)


@inline
def deliver(lane: Lane, buffer: Buffer, queue: Queue, mask: int, first: int, end: int, time_ns: int) -> None:
    total = 0
    for place in range(first, end):
        packet = packet_at(queue, place, mask)
        delay = time_ns - buffer.time_ns[packet]
        buffer.delay_ns[packet] = delay
        total += delay
    lane.delay_ns += total
    lane.delivered += max(end - first, 0)


@inline
def timers_run(starts: NDArray[np.int64], head: int, tail: int, length: int, now: int) -> tuple[bool, int]:
    """Whether any of a ring of equal timers runs in slot `now`, and the next slot at which that may change."""
    for timer in range(head, tail):
        start = int(starts[ring(timer)])
        if now < start + length:
            return (True, start + length) if start <= now else (False, start)
    return False, NEVER


@inline
def forget_timers(starts: Slots, length: int, now: int) -> None:
    """Drop the timers that have expired, or that a later one outlasts."""
    while starts.head < starts.tail:
        outlasted = starts.head + 1 < starts.tail and starts.slot[ring(starts.head + 1)] <= now
        if not outlasted and first_slot(starts) + length > now:
            return
        starts.head += 1
