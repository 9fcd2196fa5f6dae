"""From an outlook to the next wake-up: the first step of the plan of least energy plus priced delay.

It is Wagner and Whitin's lot sizing (1958), with wake-ups for set-ups and waiting packets for stock. Only the
first step is taken, as the next wake-up brings news and a new plan.
"""

import math

from aidrx._jit import inline, vectorised
from aidrx.policies.outlook import Outlook, Question
from aidrx.radio.power import TRANSITION_MS, Costs, sleep_energy

_OUT_OF_REACH, _TIE = 1e30, 1e-6


@inline
def steady_cost(costs: Costs, question: Question, rate: float) -> float:
    """The least cost per ms of waking at a steady period, for packets that come at a steady rate."""
    load = question.price * rate / 2 + 1e-12
    deep = max(math.sqrt(costs.wake_up / load), costs.sleeps[costs.levels - 1, TRANSITION_MS] + costs.slot_ms)
    deep, micro = (
        min(deep, question.cap_ms),
        min(math.sqrt(costs.listening / load), costs.sleeps[1, TRANSITION_MS], question.cap_ms),
    )
    return min(
        (sleep_energy(costs, deep) + costs.listening) / (deep + costs.slot_ms) + load * deep,
        (sleep_energy(costs, micro) + costs.listening) / (micro + costs.slot_ms) + load * micro,
    )


@inline
def _rate(outlook: Outlook, start: int, end: int) -> float:
    return float(
        (outlook.packets[end] - outlook.packets[start]) / (outlook.time_ms[end] - outlook.time_ms[start])
    )


@vectorised
def _offer_wake_up(outlook: Outlook, costs: Costs, question: Question, end: int) -> float:
    """Let a sleep from each earlier point end at point `end`. Return by how much that betters the present's plan.

    Points are offered from last to first. Whichever of them a sleep ends at, uplink may cut it short in the
    bin before this one, so that is added to the best.
    """
    time, undisturbed, waiting, exposure = (
        outlook.time_ms[end],
        outlook.undisturbed[end],
        outlook.waiting[end],
        outlook.exposure_ms[end],
    )
    woken, woken_ms = outlook.undisturbed[end - 1] - undisturbed, (outlook.time_ms[end - 1] + time) / 2
    to_go, price, per_cap, before = outlook.to_go[end], question.price, 1 / question.cap_ms, outlook.best[0]
    starts = (min(end, outlook.horizon) + 7) & -8  # whole vectors; the points past `end` are spare
    for start in range(starts):
        waits = (
            waiting
            - outlook.waiting[start]
            - outlook.packets[start] * (exposure - outlook.exposure_ms[start])
        )
        sleeps = (time - outlook.time_ms[start]) * per_cap  # one past the cap counts as that many
        sleeps = sleeps if sleeps > 1 else 1.0
        energy = sleeps * costs.listening + sleep_energy(costs, time - outlook.asleep_from_ms[start], sleeps)
        cost = price * waits + undisturbed * energy + to_go
        best = cost if cost < outlook.best[start] else outlook.best[start]
        outlook.best[start] = best + woken * sleep_energy(costs, woken_ms - outlook.asleep_from_ms[start])
    return float(before + woken * sleep_energy(costs, woken_ms - question.busy_ms) - outlook.best[0])


@inline
def plan_ahead(outlook: Outlook, costs: Costs, question: Question) -> int:
    """Fill in `outlook.to_go`, and return the point at which to wake first.

    Past the horizon, the UE is taken to wake steadily.
    """
    horizon, exposure, first = outlook.horizon, outlook.exposure_ms, outlook.last
    outlook.steady = steady_cost(costs, question, _rate(outlook, horizon - 1, outlook.last))
    for point in range(len(outlook.best)):
        outlook.best[point], outlook.asleep_from_ms[point] = (
            _OUT_OF_REACH,
            outlook.time_ms[point] + costs.slot_ms,
        )
    outlook.asleep_from_ms[0] = question.busy_ms
    for point in range(outlook.last, 0, -1):
        if point >= horizon:
            outlook.to_go[point] = outlook.steady * (exposure[horizon] - exposure[point])
        else:
            outlook.to_go[point] = outlook.best[point]
            width = outlook.time_ms[point + 1] - outlook.time_ms[point]
            arriving = outlook.packets[point + 1] - outlook.packets[point]
            room_for_several = question.price * arriving * width > 2 * costs.wake_up
            if room_for_several:
                within = steady_cost(costs, question, arriving / width) * (
                    exposure[point + 1] - exposure[point]
                )
                outlook.to_go[point] = min(outlook.best[point], within + outlook.to_go[point + 1])
        if _offer_wake_up(outlook, costs, question, point) > _TIE:
            first = point
    return first
