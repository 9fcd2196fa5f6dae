"""The expected cost of a given schedule of listening, found by walking along an outlook.

The UE keeps to the schedule until downlink comes. From the wake-up that finds it, the best plan takes over.
"""

from aidrx._jit import inline
from aidrx.engine.link import Link
from aidrx.policies.outlook import NEGLIGIBLE, Curve, Outlook, Question
from aidrx.radio.power import Costs, sleep_energy


class Walk:
    """The outlook's curves at the slot reached, and the cost so far."""

    origin: int
    slot: int
    point: int
    asleep_from_ms: float
    undisturbed: float
    silent: float
    exposure_ms: float
    packets: float
    waiting: float
    to_go: float
    cost: float


@inline
def begin_walk(walk: Walk, outlook: Outlook, question: Question, origin: int) -> None:
    walk.origin, walk.slot, walk.point, walk.asleep_from_ms = origin, origin, 0, question.busy_ms
    walk.undisturbed = walk.silent = 1.0
    walk.exposure_ms = walk.packets = walk.waiting = walk.cost = 0.0
    outlook.to_go[0] = outlook.to_go[1]


@inline
def _between(curve: Curve, point: int, share: float) -> float:
    return float(curve[point] + share * (curve[point + 1] - curve[point]))


@inline
def _move(walk: Walk, outlook: Outlook, time_ms: float) -> None:
    while walk.point + 1 < outlook.last and outlook.time_ms[walk.point + 1] <= time_ms:
        walk.point += 1
    point = walk.point
    share = min(
        (time_ms - outlook.time_ms[point]) / (outlook.time_ms[point + 1] - outlook.time_ms[point]), 1.0
    )
    walk.undisturbed, walk.silent = (
        _between(outlook.undisturbed, point, share),
        _between(outlook.silent, point, share),
    )
    walk.exposure_ms, walk.packets = (
        _between(outlook.exposure_ms, point, share),
        _between(outlook.packets, point, share),
    )
    walk.to_go = _between(outlook.to_go, point, share)
    span = walk.exposure_ms - outlook.exposure_ms[point]
    walk.waiting = outlook.waiting[point] + span * (outlook.packets[point] + walk.packets) / 2


@inline
def listen(
    walk: Walk, outlook: Outlook, costs: Costs, question: Question, link: Link, start: int, end: int
) -> bool:
    """Sleep until slot `start`, and listen until `end`. Return whether the walk needs to go on."""
    if end <= start:
        return True
    last_ms = outlook.time_ms[outlook.last]
    start_ms, end_ms = (start - walk.origin) * costs.slot_ms, (end - walk.origin) * costs.slot_ms
    silent, undisturbed, exposure_ms, packets, waiting = (
        walk.silent,
        walk.undisturbed,
        walk.exposure_ms,
        walk.packets,
        walk.waiting,
    )
    _move(walk, outlook, start_ms)
    waiting = walk.waiting - waiting - packets * (walk.exposure_ms - exposure_ms)
    if start_ms > last_ms:  # past the outlook, packets wait on and come at the last rate
        beyond_ms, rate = start_ms - last_ms, outlook.packets[outlook.last] / last_ms
        waiting += walk.undisturbed * beyond_ms * (walk.packets - packets + rate * beyond_ms / 2)
        walk.to_go -= walk.undisturbed * beyond_ms * outlook.steady
    gap_ms = start_ms - walk.asleep_from_ms
    energy = walk.undisturbed * sleep_energy(costs, gap_ms) + (undisturbed - walk.undisturbed) * sleep_energy(
        costs, gap_ms / 2
    )
    walk.cost += silent * (question.price * waiting + energy + walk.undisturbed * costs.listening)
    walk.cost += (silent - walk.silent) * walk.to_go
    if end > start + 1 and start_ms < last_ms:
        silent, exposure_ms, to_go = walk.silent, walk.exposure_ms, walk.to_go
        _move(walk, outlook, end_ms - costs.slot_ms)
        power = costs.listening / costs.slot_ms
        walk.cost += (silent + walk.silent) / 2 * (walk.exposure_ms - exposure_ms) * power
        walk.cost += (silent - walk.silent) * (to_go + walk.to_go) / 2
    walk.slot, walk.asleep_from_ms = end, max(end_ms, walk.asleep_from_ms)
    if end_ms < outlook.time_ms[outlook.horizon] and walk.silent * walk.undisturbed > NEGLIGIBLE:
        return True
    walk.cost += walk.silent * walk.to_go  # the best plan takes over even if nothing has come
    return False
