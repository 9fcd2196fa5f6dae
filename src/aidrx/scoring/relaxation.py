"""The least cost of any schedule that knows the future, by dynamic programming on a relaxed problem.

A schedule is the set of slots in which the UE listens. Its cost is its energy plus a price on each
millisecond of downlink delay. The relaxation only ever lowers that cost:

- a listening slot delivers all the downlink that has arrived, at once and without errors;
- the time between two such slots costs one sleep, whatever else the UE does in it;
- uplink only requires that the UE listen once in each of some windows;
- within some zones, whose cost is bounded apart, listening in slot after slot costs only the idle rate.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline, kernel
from aidrx._records import record, records

_SLOTS_PER_CALL = 2**19
_TIE = 1e-7

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class Sleep(NamedTuple):
    """A kind of sleep. One of n slots, from `shortest` to `longest`, costs `entry + n * per_slot`."""

    shortest: int
    longest: int
    entry: float
    per_slot: float
    serves: bool
    """Whether a slot that follows it, and finds data, pays for `service`."""


class Problem(NamedTuple):
    """Times are in slots from the start."""

    slots: int
    arrivals: Floats
    window_starts: Ints
    window_ends: Ints
    """Both in rising order, and inclusive."""
    listening: float
    zone_starts: Ints = np.empty(0, np.int64)
    zone_ends: Ints = np.empty(0, np.int64)
    """Likewise. They do not overlap."""


def idle_rate(sleeps: Sequence[Sleep], listening: float) -> float:
    """The least cost per slot of the time from one listening slot to another."""
    rates = ((each.entry + each.per_slot * each.longest + listening) / (each.longest + 1) for each in sleeps)
    return min(listening, *rates)


class _Search:
    """The price, the cost of `service`, the idle rate, and how far the slots have been worked through."""

    price: float
    service: float
    idle: float
    slot: int
    arrived: int
    arrival_sum: float
    windows_passed: int
    zones_passed: int
    earliest: int
    """The earliest slot in which the UE may last have listened."""


class _Queue(Sleep):
    """For one kind of sleep, the slots after which it may yet prove best to begin it: oldest and cheapest first.

    Once a later slot is as cheap as an earlier one it stays so, since fewer packets wait on it.
    """

    head: int
    tail: int
    fresh: int
    """The first after which no packet has come."""
    overtaken_at: float
    """When another will be as cheap as the first."""


class _Past(NamedTuple):
    """Rings, for each recent slot: the least cost of listening in it, and the arrivals up to it."""

    cost: Floats
    arrived: Ints
    arrival_sum: Floats
    candidates: Ints
    """The slots of each `_Queue`."""


@inline
def _cost_since(search: _Search, past: _Past, last: int, per_slot: float) -> float:
    """Of listening in slot `last` and sleeping since, with the delay of all that has come meanwhile."""
    at, now = last & (len(past.cost) - 1), search.slot
    waiting = (search.arrived - past.arrived[at]) * (now + 1) - (search.arrival_sum - past.arrival_sum[at])
    return float(past.cost[at] + per_slot * (now - last - 1) + search.price * waiting)


@inline
def _watch(queue: _Queue, search: _Search, past: _Past, first: int, other: int) -> None:
    """Note when slot `other` will be as cheap a start as slot `first`."""
    mask = len(past.cost) - 1
    gaining = search.price * (past.arrived[other & mask] - past.arrived[first & mask])
    if gaining > 0:
        lead = _cost_since(search, past, other, queue.per_slot)
        lead -= _cost_since(search, past, first, queue.per_slot)
        queue.overtaken_at = min(queue.overtaken_at, search.slot + lead / gaining)


@inline
def _prune(queue: _Queue, slots: Ints, search: _Search, past: _Past, earliest: int) -> None:
    mask, kept, cheapest = len(slots) - 1, queue.tail, np.inf
    queue.fresh, queue.overtaken_at = queue.tail, np.inf
    for place in range(queue.tail - 1, queue.head - 1, -1):
        last = slots[place & mask]
        cost = _cost_since(search, past, last, queue.per_slot)
        if last >= earliest and cost < cheapest - _TIE:
            cheapest, kept = cost, kept - 1
            slots[kept & mask] = last
            if past.arrived[last & mask] == search.arrived:
                queue.fresh = kept
    queue.head = kept
    for place in range(kept + 1, queue.tail):
        _watch(queue, search, past, slots[kept & mask], slots[place & mask])


@inline
def _add(queue: _Queue, slots: Ints, search: _Search, past: _Past, last: int) -> None:
    mask, cost = len(slots) - 1, _cost_since(search, past, last, queue.per_slot)
    while queue.head < queue.tail:
        if _cost_since(search, past, slots[(queue.tail - 1) & mask], queue.per_slot) < cost - _TIE:
            break
        queue.tail -= 1
    slots[queue.tail & mask] = last
    fresh = past.arrived[last & mask] == search.arrived
    queue.fresh = min(queue.fresh, queue.tail) if fresh else queue.tail + 1
    if queue.head == queue.tail:
        queue.overtaken_at = np.inf
    _watch(queue, search, past, slots[queue.head & mask], last)
    queue.tail += 1


@inline
def _best_sleep(queue: _Queue, slots: Ints, search: _Search, past: _Past) -> float:
    """The least cost of reaching this slot through one kind of sleep."""
    mask, now = len(slots) - 1, search.slot
    earliest = max(search.earliest, now - 1 - queue.longest)
    # While no packet comes the queue stays in order, so an expired head is dropped without pruning the rest.
    if queue.fresh == queue.head < queue.tail and slots[queue.head & mask] < earliest:
        queue.fresh = queue.head = queue.head + 1
    if queue.head < queue.tail and (now >= queue.overtaken_at or slots[queue.head & mask] < earliest):
        _prune(queue, slots, search, past, earliest)
    if now - 1 - queue.shortest >= earliest:
        _add(queue, slots, search, past, now - 1 - queue.shortest)
    if queue.head == queue.tail:
        return np.inf
    best = _cost_since(search, past, slots[queue.head & mask], queue.per_slot) + search.service * queue.serves
    if queue.fresh < queue.tail:
        best = min(best, _cost_since(search, past, slots[queue.fresh & mask], queue.per_slot))
    return best + queue.entry


@kernel
def _advance(search: _Search, queues: NDArray[Any], past: _Past, problem: Problem, stop: int) -> None:
    ends, zone_ends = problem.window_ends, problem.zone_ends
    while search.slot < stop:
        now = search.slot
        while search.arrived < len(problem.arrivals) and problem.arrivals[search.arrived] <= now:
            search.arrival_sum += problem.arrivals[search.arrived]
            search.arrived += 1
            for queue in queues:
                queue.fresh = queue.tail
        while search.windows_passed < len(ends) and ends[search.windows_passed] < now:
            search.earliest = max(search.earliest, problem.window_starts[search.windows_passed])
            search.windows_passed += 1
        best = np.inf
        for kind in range(len(queues)):
            best = min(best, _best_sleep(queues[kind], past.candidates[kind], search, past))
        best += problem.listening
        while search.zones_passed < len(zone_ends) and zone_ends[search.zones_passed] < now:
            search.zones_passed += 1
        if search.zones_passed < len(zone_ends) and problem.zone_starts[search.zones_passed] < now:
            best = min(best, _cost_since(search, past, now - 1, 0.0) + search.idle)
        at = now & (len(past.cost) - 1)
        past.cost[at] = best
        past.arrived[at], past.arrival_sum[at] = search.arrived, search.arrival_sum
        search.slot += 1


def least_cost(problem: Problem, sleeps: Sequence[Sleep], price: float, service: float) -> float:
    """`price` is per packet and slot. The last sleep is cut off by the end, so it pays only its least power."""
    longest = max(sleep.longest for sleep in sleeps)
    size = 1 << (min(longest, problem.slots) + 2).bit_length()
    past = _Past(
        np.zeros(size), np.zeros(size, np.int64), np.zeros(size), np.zeros((len(sleeps), size), np.int64)
    )
    idle, queues = idle_rate(sleeps, problem.listening), records(_Queue, len(sleeps))
    search = record(_Search, price=price, service=service, idle=idle, earliest=-1)
    for name, values in zip(Sleep._fields, zip(*sleeps, strict=True), strict=True):
        queues[name] = values
    while search.slot < problem.slots:
        _advance(search, queues, past, problem, min(search.slot + _SLOTS_PER_CALL, problem.slots))
    last = np.arange(max(search.earliest, problem.slots - 1 - longest), problem.slots)
    at = last & (size - 1)
    waiting = (search.arrived - past.arrived[at]) * problem.slots - (
        search.arrival_sum - past.arrival_sum[at]
    )
    return float(
        np.min(past.cost[at] + queues["per_slot"].min() * (problem.slots - 1 - last) + price * waiting)
    )
