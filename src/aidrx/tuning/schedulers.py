"""Fitting the learned schedulers to traffic: their starting prices, and the DRX configuration of the Rel-17 one."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from aidrx import progress
from aidrx.engine.result import Result
from aidrx.policies.learned import Aims, Learned
from aidrx.policies.learned_rel17 import LearnedRel17, cycle_pairs, timer_choices
from aidrx.scoring.evaluator import Evaluator
from aidrx.scoring.sample import MAX_WORK
from aidrx.scoring.setup import Setup
from aidrx.scoring.target import Waits, most_exchange_ms
from aidrx.trace import Trace
from aidrx.tuning.judge import Judge

_MAX_WORK = MAX_WORK / 3  # a run of the scheduler takes many times as long as one of fixed settings
_MIN_PACKETS = 50  # of the downlink
_PRICES, _HALVINGS = (1.0, 1000.0), 6
_MARGIN, _LEAST_PRICE = 1.2, 8.0  # the next traffic will differ, and a low price saves little
_OFFSETS = 3
# Long ones, since the scheduler can end the short cycles but not easily add to them.
_SHORT_TIMERS = (8, 12, 16)
# A configuration must hold a stricter target too, so that the prices have room to act on other traffic.
_STRICTER = 0.85
_MAX_ROUNDS = 5


def _least_price(meets: Callable[[float], bool]) -> float:
    low, high = _PRICES
    for _ in range(_HALVINGS):
        price = math.sqrt(low * high)
        low, high = (low, price) if meets(price) else (price, high)
    return math.sqrt(low * high)


def calibrated(aims: Aims, trace: Trace, setup: Setup) -> Aims:
    """`aims`, starting a little above the fixed prices that just meet the target on `trace`.

    The price of delay is the one that would do alone, since the next traffic may have no exchanges.
    """
    if len(trace.lanes.dl_index) < _MIN_PACKETS:
        return aims
    limits = setup.limits(trace)

    def run(**changes: Any) -> Result:
        return setup.run(Learned(aims=replace(aims, mean_delay_ms=None, **changes)), trace)

    price = _least_price(
        lambda each: run(price=each, max_slowdown=None).dl_delay_ms.mean <= limits.mean_delay_ms
    )
    aims = replace(
        aims,
        price=_MARGIN * price + _LEAST_PRICE,
        earlier_credit_ms=limits.mean_delay_ms * len(trace.lanes.dl_index),
        earlier_s=trace.duration_s,
    )
    if aims.max_slowdown is None or not limits.reference_exchange_ms or not limits.no_drx.exchange_ms:
        return aims
    allowed_ms = float(
        most_exchange_ms(setup.target, limits.reference_exchange_ms, limits.no_drx.exchange_ms)
    )
    price = _least_price(lambda each: limits.keeps_slowdown(Waits.of(run(exchange_price=each).figures)))
    return replace(
        aims,
        exchange_price=_MARGIN * price + _LEAST_PRICE,
        earlier_exchange_credit_ms=(allowed_ms - limits.no_drx.exchange_ms)
        * float(trace.exchanges.weights.sum()),
    )


def best_rel17(aims: Aims, trace: Trace, setup: Setup, *, workers: int | None = None) -> LearnedRel17:
    """The configuration under which the scheduler does best on `trace`, by local search."""
    if len(trace.lanes.dl_index) < _MIN_PACKETS:  # too few to show what a long cycle would cost
        return LearnedRel17.for_aims(aims, setup.cell, mean_delay_ms=setup.target.mean_delay_cap_ms(0))
    scale, cap = (1 + _STRICTER) / 2, aims.max_slowdown
    if cap:
        setup = replace(setup, target=replace(setup.target, max_slowdown=scale * cap, interactive=None))
    evaluator = Evaluator([trace], setup, workers=workers, max_work=_MAX_WORK)
    judge, allowed_ms = Judge(evaluator, delay_scale=scale), evaluator.limits[0].mean_delay_ms
    strict = replace(
        aims, mean_delay_ms=_STRICTER * allowed_ms, baseline_delay=False, max_slowdown=cap and _STRICTER * cap
    )
    best = LearnedRel17.for_aims(strict, setup.cell, mean_delay_ms=allowed_ms)
    with progress.task("Configuring learned-rel17"):
        for _ in range(_MAX_ROUNDS):
            before, best = best, judge.best([best, *_neighbours(best, setup, allowed_ms)], _OFFSETS)
            if best == before:
                break
    return replace(best, aims=aims)


def _neighbours(policy: LearnedRel17, setup: Setup, allowed_ms: float) -> Iterator[LearnedRel17]:
    drx, pairs = policy.drx, cycle_pairs(setup.cell, policy.aims.max_sleep_ms, allowed_ms)
    long, short, timer = float(drx.long_cycle_ms), float(drx.short_cycle_ms or 0), drx.short_cycle_timer or 0
    by_distance = sorted(
        pairs, key=lambda pair: abs(math.log(pair[0] / long)) + 1.5 * abs(math.log(pair[1] / short))
    )
    for new_long, new_short in by_distance[1:7]:
        new_timer = min(_SHORT_TIMERS, key=lambda each: abs(each * new_short - timer * short))
        yield replace(
            policy,
            drx=replace(drx, long_cycle_ms=new_long, short_cycle_ms=new_short, short_cycle_timer=new_timer),
        )
    for new_timer in sorted(_SHORT_TIMERS, key=lambda each: abs(math.log(each / timer)))[1:4]:
        yield replace(policy, drx=replace(drx, short_cycle_timer=new_timer))
    for inactivity_ms, skips_ms in timer_choices(setup.cell, policy.aims.max_sleep_ms):
        yield replace(policy, drx=replace(drx, inactivity_ms=inactivity_ms), skips_ms=skips_ms)
