"""From the forecast's curves to the next wake-up: the first step of the plan of least energy plus priced delay.

It is Wagner and Whitin's lot sizing (1958), with wake-ups for set-ups and waiting packets for stock. Only the
first step is taken, as the next wake-up brings news and a new plan.
"""

import math

from aidrx._jit import inline, vectorised
from aidrx.policies.learned.forecast_curves import ForecastCurves, PlanTerms
from aidrx.radio.power import TRANSITION_ENERGY, TRANSITION_MS, sleep_energy

_OUT_OF_REACH, _TIE = 1e30, 1e-6


@inline
def _periodic_cost(terms: PlanTerms, load: float, sleep_ms: float) -> float:
    costs, sleep_ms = terms.costs, min(sleep_ms, terms.cap_ms)
    return (sleep_energy(costs, sleep_ms) + costs.listening) / (sleep_ms + costs.slot_ms) + load * sleep_ms


@inline
def steady_cost(terms: PlanTerms, rate: float) -> float:
    """The least cost per ms of waking at a steady period, for packets that come at a steady rate.

    It tries the best period in micro sleep and in each level beyond light sleep. Light sleep's gains nothing.
    """
    costs, load = terms.costs, terms.price * rate / 2 + 1e-12
    least = _periodic_cost(
        terms, load, min(math.sqrt(costs.listening / load), costs.sleeps[1, TRANSITION_MS])
    )
    for level in range(2, costs.levels):
        best_ms = math.sqrt((costs.sleeps[level, TRANSITION_ENERGY] + costs.listening) / load)
        fitting_ms = max(best_ms, costs.sleeps[level, TRANSITION_MS] + costs.slot_ms)
        least = min(least, _periodic_cost(terms, load, fitting_ms))
    return least


@vectorised
def _offer_wake_up(curves: ForecastCurves, terms: PlanTerms, end: int) -> float:
    """Let a sleep from each earlier point end at point `end`. Return what that saves a sleep that starts now.

    Points are offered from last to first, so every sleep offered so far lasts through the bin before `end`.
    Uplink may cut any of them short there, and the expected energy of that is added to the best cost.
    """
    costs, time, undisturbed = terms.costs, curves.time_ms[end], curves.undisturbed[end]
    waiting, exposure = curves.waiting[end], curves.exposure_ms[end]
    woken, woken_ms = curves.undisturbed[end - 1] - undisturbed, (curves.time_ms[end - 1] + time) / 2
    to_go, price, per_cap, before = curves.to_go[end], terms.price, 1 / terms.cap_ms, curves.best[0]
    starts = (min(end, curves.horizon) + 7) & -8  # whole vectors; the points past `end` are spare
    for start in range(starts):
        waits = (
            waiting - curves.waiting[start] - curves.packets[start] * (exposure - curves.exposure_ms[start])
        )
        sleeps = (time - curves.time_ms[start]) * per_cap  # a sleep longer than the cap counts as several
        sleeps = sleeps if sleeps > 1 else 1.0
        energy = sleeps * costs.listening + sleep_energy(costs, time - curves.asleep_from_ms[start], sleeps)
        cost = price * waits + undisturbed * energy + to_go
        best = cost if cost < curves.best[start] else curves.best[start]
        curves.best[start] = best + woken * sleep_energy(costs, woken_ms - curves.asleep_from_ms[start])
    return float(before + woken * sleep_energy(costs, woken_ms - terms.busy_ms) - curves.best[0])


@inline
def plan_ahead(curves: ForecastCurves, terms: PlanTerms) -> int:
    """Fill in `curves.to_go`, and return the point at which to wake first.

    Past the horizon, the UE is taken to wake steadily.
    """
    horizon, exposure, first = curves.horizon, curves.exposure_ms, curves.last
    last_packets = curves.packets[curves.last] - curves.packets[horizon - 1]
    last_ms = curves.time_ms[curves.last] - curves.time_ms[horizon - 1]
    curves.steady = steady_cost(terms, last_packets / last_ms)
    for point in range(len(curves.best)):
        curves.best[point] = _OUT_OF_REACH
        curves.asleep_from_ms[point] = curves.time_ms[point] + terms.costs.slot_ms
    curves.asleep_from_ms[0] = terms.busy_ms
    for point in range(curves.last, 0, -1):
        if point >= horizon:
            curves.to_go[point] = curves.steady * (exposure[horizon] - exposure[point])
        else:
            curves.to_go[point] = curves.best[point]
            width = curves.time_ms[point + 1] - curves.time_ms[point]
            arriving = curves.packets[point + 1] - curves.packets[point]
            room_for_several = terms.price * arriving * width > 2 * terms.costs.wake_up
            if room_for_several:
                within = steady_cost(terms, arriving / width) * (exposure[point + 1] - exposure[point])
                curves.to_go[point] = min(curves.best[point], within + curves.to_go[point + 1])
        if _offer_wake_up(curves, terms, point) > _TIE:
            first = point
    return first
