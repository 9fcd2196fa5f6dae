"""From an outlook to the next wake-up: the first step of the plan of least energy plus priced delay.

It is Wagner and Whitin's lot sizing (1958), with wake-ups for set-ups and waiting packets for stock. Only the
first step is taken, as the next wake-up brings news and a new plan.
"""

import math

from aidrx._jit import inline
from aidrx.policies.outlook import Outlook, Question
from aidrx.radio.costs import Costs, gap_energy


@inline
def steady_cost(costs: Costs, question: Question, rate: float) -> float:
    """The least cost per ms of waking at a steady period, for packets that come at a steady rate."""
    load = question.price * rate / 2 + 1e-12
    deep = max(math.sqrt((costs.deep_entry + costs.wake) / load), costs.deep_after_ms + costs.slot_ms)
    deep, micro = (
        min(deep, question.cap_ms),
        min(math.sqrt(costs.wake / load), costs.light_after_ms, question.cap_ms),
    )
    return min(
        (gap_energy(costs, deep) + costs.wake) / (deep + costs.slot_ms) + load * deep,
        (gap_energy(costs, micro) + costs.wake) / (micro + costs.slot_ms) + load * micro,
    )


@inline
def _rate(outlook: Outlook, start: int, end: int) -> float:
    return float(
        (outlook.packets[end] - outlook.packets[start]) / (outlook.time_ms[end] - outlook.time_ms[start])
    )


@inline
def _best_sleep(outlook: Outlook, costs: Costs, question: Question, start: int) -> tuple[float, float]:
    """From a wake-up at point `start`: the cost of the best plan, and its first sleep."""
    time, undisturbed = outlook.time_ms, outlook.undisturbed
    asleep_from = time[start] + costs.slot_ms if start else question.busy_ms
    best, choice, cut_short, before = math.inf, question.cap_ms, 0.0, math.inf
    for end in range(start + 1, outlook.last + 1):
        waiting = outlook.waiting[end] - outlook.waiting[start]
        waiting -= outlook.packets[start] * (outlook.exposure_ms[end] - outlook.exposure_ms[start])
        woken = undisturbed[end - 1] - undisturbed[end]
        cut_short += woken * gap_energy(costs, (time[end - 1] + time[end]) / 2 - asleep_from)
        slept = undisturbed[end] * (gap_energy(costs, time[end] - asleep_from) + costs.wake)
        cost, length = (
            question.price * waiting + cut_short + slept + outlook.to_go[end],
            time[end] - time[start],
        )
        if length > question.cap_ms:  # the longest sleep ends between two points
            if end > start + 1:
                cost -= (cost - before) * (length - question.cap_ms) / (time[end] - time[end - 1])
            return (cost, question.cap_ms) if cost < best else (best, choice)
        if cost < best:
            best, choice = cost, length
        before = cost
    return best, choice


@inline
def plan_ahead(outlook: Outlook, costs: Costs, question: Question) -> None:
    """Fill in `outlook.to_go`, but for the present. Past the horizon, the UE is taken to wake steadily."""
    horizon, exposure = outlook.horizon, outlook.exposure_ms
    steady = outlook.steady = steady_cost(costs, question, _rate(outlook, horizon - 1, outlook.last))
    for point in range(horizon, outlook.last + 1):
        outlook.to_go[point] = steady * (exposure[horizon] - exposure[point])
    for point in range(horizon - 1, 0, -1):
        best, _ = _best_sleep(outlook, costs, question, point)
        width, rate = outlook.time_ms[point + 1] - outlook.time_ms[point], _rate(outlook, point, point + 1)
        if width >= question.cap_ms or question.price * rate * width**2 > 2 * (costs.deep_entry + costs.wake):
            # The stretch is long enough for several wake-ups.
            within = steady_cost(costs, question, rate) * (exposure[point + 1] - exposure[point])
            best = min(best if width < question.cap_ms else math.inf, within + outlook.to_go[point + 1])
        outlook.to_go[point] = best


@inline
def next_wake_up_ms(outlook: Outlook, costs: Costs, question: Question) -> float:
    plan_ahead(outlook, costs, question)
    return _best_sleep(outlook, costs, question, 0)[1]
