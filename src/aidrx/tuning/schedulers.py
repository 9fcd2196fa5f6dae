"""Fitting the learned schedulers to traffic: their starting price, and the DRX configuration of the Rel-17 one."""

import math
from collections.abc import Iterator
from dataclasses import replace

from aidrx import progress
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.learned import Aims, Learned
from aidrx.policies.learned_rel17 import LearnedRel17, cycle_pairs, timer_choices
from aidrx.scoring.evaluator import Evaluator
from aidrx.scoring.sample import MAX_WORK
from aidrx.scoring.setup import Setup
from aidrx.trace import Trace
from aidrx.tuning.judge import Judge

_MAX_WORK = MAX_WORK / 3  # a run of the scheduler takes many times as long as one of fixed settings
_MIN_PACKETS = 50  # of the downlink
_PRICES, _HALVINGS = (1.0, 1000.0), 6
_MARGIN, _LEAST_PRICE = 1.2, 8.0  # the next traffic will differ, and a low price saves little
_OFFSETS = 3
# Long ones, since the scheduler can end the short cycles but not easily add to them.
_SHORT_TIMERS = (8, 12, 16)
# A configuration must hold a stricter mean delay too, so that the price has room to act on other traffic.
_STRICTER = 0.85
_MAX_ROUNDS = 5


def calibrated(aims: Aims, trace: Trace, setup: Setup) -> Aims:
    """`aims`, starting a little above the fixed price that just meets the target on `trace`."""
    if len(trace.lanes.dl_index) < _MIN_PACKETS:
        return aims
    allowed_ms, (low, high) = setup.limits(trace).mean_delay_ms, _PRICES
    for _ in range(_HALVINGS):
        price = math.sqrt(low * high)
        result = setup.run(Learned(aims=replace(aims, price=price, mean_delay_ms=None)), trace)
        low, high = (price, high) if result.dl_delay_ms.mean > allowed_ms else (low, price)
    credit_ms = allowed_ms * len(trace.lanes.dl_index)
    price = _MARGIN * math.sqrt(low * high) + _LEAST_PRICE
    return replace(aims, price=price, earlier_credit_ms=credit_ms, earlier_s=trace.duration_s)


def best_rel17(aims: Aims, trace: Trace, setup: Setup, *, workers: int | None = None) -> LearnedRel17:
    """The configuration under which the scheduler does best on `trace`, by local search."""
    if len(trace.lanes.dl_index) < _MIN_PACKETS:  # too few to show what a long cycle would cost
        return LearnedRel17.for_aims(aims, setup.cell, mean_delay_ms=setup.target.mean_delay_cap_ms(0))
    evaluator = Evaluator([trace], setup, workers=workers, max_work=_MAX_WORK)
    judge, allowed_ms = Judge(evaluator, delay_scale=(1 + _STRICTER) / 2), evaluator.limits[0].mean_delay_ms
    strict = replace(aims, mean_delay_ms=_STRICTER * allowed_ms, baseline=AlwaysOn())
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
