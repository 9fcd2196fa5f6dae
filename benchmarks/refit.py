"""Refit the constants of the prices' feedback: `python -m benchmarks.refit [--exchanges] [--rounds N] [--traces N]`.

It never sees the suite's scored halves. Each case learns its starting prices from the first quarter of a trace of
the suite and is scored on the second quarter, or does the same with the halves of a generated trace. It prints a
table to paste over the defaults of `Feedback`, or with `--exchanges` into `EXCHANGE_FEEDBACK`.
"""

import argparse
import math
from dataclasses import dataclass, replace
from statistics import fmean

from aidrx import Aims, Learned, generate
from aidrx.jobs.conditions import setup_for
from aidrx.policies.learned.delay_price import EXCHANGE_FEEDBACK, Feedback
from aidrx.scoring.target import Waits
from aidrx.tuning.schedulers import calibrated
from benchmarks.suite import suite

GENERATED = (("web", 9), ("video", 9), ("poisson", 9), ("voip", 1), ("call", 2), ("periodic", 3))
ROUND_TRIPS_MS = (10, 40, 120)  # of further web traffic, where the slowdown is the limit that binds
SEEDS = (0, 1, 2)
# A miss weighs as much as 50% more power on that case, plus its size. A change must gain 0.1% overall to be kept.
MISS_PENALTY, LEAST_GAIN = math.log(1.5), 0.001
FIRST_STEP = 1.5


@dataclass(frozen=True, kw_only=True)
class WithFeedback(Learned):
    table: str
    feedback: Feedback

    def program(self, cell):
        program = super().program(cell)
        return replace(program, model=program.model._replace(**{self.table: self.feedback}))


def cases(count):
    replayed = setup_for().replayed
    traffic = [(replayed(trace).halves()[0], five_qi) for trace, five_qi in suite()]
    traffic += [(replayed(generate(name, duration_s=120, seed=11)), five_qi) for name, five_qi in GENERATED]
    traffic += [(replayed(generate("web", duration_s=120, seed=ms, rtt_ms=ms)), 9) for ms in ROUND_TRIPS_MS]
    for trace, five_qi in traffic[:count]:
        learnt, scored = trace.halves()
        for seed in SEEDS:
            setup = setup_for(five_qi=five_qi, seed=seed)
            aims = calibrated(Aims.of(setup.target, setup.cell, setup.baseline), learnt, setup)
            yield setup, aims, scored, setup.limits(scored)


def loss(table, feedback, each):
    """The mean log of the power with a penalty for each miss of the mean delay or the slowdown, and their number."""
    logs, misses = [], 0
    for setup, aims, trace, limits in each:
        result = setup.run(WithFeedback(aims=aims, table=table, feedback=feedback), trace)
        slowdown = limits.slowdown(Waits.of(result.figures)) or 0
        excess = max(result.dl_delay_ms.mean / limits.mean_delay_ms, slowdown / aims.max_slowdown) - 1
        misses += excess > 0
        logs.append(math.log(result.mean_power) + (MISS_PENALTY + excess if excess > 0 else 0))
    return fmean(logs), misses


def refit(table, best, each, rounds):
    """Coordinate search from today's values: scale each constant up and down, by a factor that shrinks."""
    least, misses = loss(table, best, each)
    print(f"today: loss {least:.4f}, {misses} misses in {len(each)} cases")
    for number in range(rounds):
        step = FIRST_STEP ** (1 / (number + 1))
        for name in Feedback._fields:
            for value in (getattr(best, name) * step, getattr(best, name) / step):
                tried = best._replace(**{name: float(f"{value:.3g}")})
                found, missed = loss(table, tried, each)
                if found < least - LEAST_GAIN:
                    best, least, misses = tried, found, missed
                    break
        print(f"round {number + 1}: loss {least:.4f}, {misses} misses", flush=True)
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exchanges", action="store_true", help="refit the price of stretching an exchange")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--traces", type=int, help="use only the first so many")
    arguments = parser.parse_args()
    table, today = (
        ("exchange_feedback", EXCHANGE_FEEDBACK) if arguments.exchanges else ("feedback", Feedback())
    )
    for name, value in refit(table, today, list(cases(arguments.traces)), arguments.rounds)._asdict().items():
        line = f"{name}={value}," if arguments.exchanges else f"{name}: float = {value}"
        print(f"    {line}  # was {getattr(today, name)}")


if __name__ == "__main__":
    main()
