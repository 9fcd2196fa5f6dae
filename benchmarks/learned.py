"""The learned schedulers on the suite: `python -m benchmarks.learned [--not-interactive] [--ablations] [--seeds N]`.

They are held to the default target, or with `--not-interactive` to that target without its limit on the slowdown.
The first table takes about 5 minutes on two cores. The ablations pretrain three more networks, and take 6 more.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import geometric_mean

import numpy as np

from aidrx import AlwaysOn, Learned, LearnedRel17, Target, generate, read_trace
from aidrx.jobs.catalogue import listing_named
from aidrx.jobs.compare import exchange_limit_ms
from aidrx.jobs.conditions import setup_for
from aidrx.jobs.fitter import Fitter
from aidrx.scoring.bound import lower_bound
from aidrx.scoring.target import Waits
from aidrx.training import scheduler
from benchmarks.suite import TRACES, index, suite
from benchmarks.traffic import best_period_power, joined

FOLDS = 3


def setup_of(five_qi, interactive, seed=0):
    return setup_for(target=Target(five_qi=five_qi, interactive=interactive), seed=seed)


class Table:
    """Power by policy and trace, as the geometric mean over seeds."""

    def __init__(self):
        self.powers, self.missed = (
            defaultdict(lambda: defaultdict(list)),
            defaultdict(lambda: defaultdict(int)),
        )
        self.ul_delays, self.slowdowns = defaultdict(list), defaultdict(list)

    def add(self, row, trace, score, goal):
        self.powers[row][trace.origin.name].append(score.mean_power)
        self.missed[row][trace.origin.name] += bool(goal.misses_of(score))
        if (slowdown := goal.slowdown(Waits.of(score.figures))) is not None:
            self.slowdowns[row].append(slowdown)
        if score.figures.ul_delay_ms.packets:
            self.ul_delays[row].append(score.figures.ul_delay_ms.mean)

    def row(self, name):
        return np.array([geometric_mean(powers) for powers in self.powers[name].values()])

    def print(self):
        traces = list(next(iter(self.powers.values())))
        heads = "".join(f"{name.split('.')[0]:>10}" for name in traces)
        print(f"{'':22}{heads}      mean  uplink ms  slowdown")
        for name in self.powers:
            cells = (
                f"{power:.1f}{'!' * self.missed[name][trace]}"
                for power, trace in zip(self.row(name), traces, strict=True)
            )
            uplink = f"{geometric_mean(self.ul_delays[name]):11.1f}" if self.ul_delays[name] else ""
            slowdown = f"{max(self.slowdowns[name]):10.1%}" if self.slowdowns[name] else ""
            print(
                f"{name:22}"
                + "".join(f"{cell:>10}" for cell in cells)
                + f"{geometric_mean(self.row(name)):10.2f}{uplink}{slowdown}"
            )
        print("Each ! is a seed on which the target was missed. The slowdown is the worst of any run.")

    def ratio(self, above, below, goal=""):
        """With a 95% bootstrap interval over the traces."""
        logs = np.log(self.row(above) / self.row(below))
        low, high = np.exp(
            np.percentile(np.random.default_rng(0).choice(logs, (10_000, len(logs))).mean(1), [2.5, 97.5])
        )
        mean, least = np.exp([logs.mean(), logs.min()])
        print(f"{above} / {below}: {mean:.3f} ({low:.2f} to {high:.2f}), least {least:.2f} {goal}")


def headline(traces, seeds, interactive):
    table = Table()
    for trace, five_qi in traces:
        for seed in range(seeds):
            setup = setup_of(five_qi, interactive, seed)
            fitter = Fitter.on_first_half(trace, setup)
            scored = fitter.scored
            goal = setup.limits(scored)
            names = ("baseline", "ai-drx", "lte-drx", "tuned", "hindsight", "learned-rel17", "learned")
            rel17 = replace(fitter.advice_for(17).policy, name="tuned-rel17")
            longest_s = 0
            for policy in (*(listing_named(name).fitted(fitter) for name in names), rel17):
                table.add(policy.name, trace, score := setup.score(policy, scored), goal)
                longest_s = max(longest_s, 0 if goal.misses_of(score) else score.figures.duration_s)
            bound = lower_bound(
                scored,
                setup.cell,
                mean_delay_ms=goal.mean_delay_ms,
                max_sleep_ms=goal.target.sleep_cap_ms(0),
                exchange_time_ms=exchange_limit_ms(goal),
                max_duration_s=longest_s,
            )
            table.powers["bound"][trace.origin.name].append(bound.mean_power)
    table.print()
    for above, goal in (("baseline", 2.2), ("ai-drx", 2), ("hindsight", 1.2)):
        table.ratio(above, "learned", f"(goal {goal})")
    table.ratio("tuned", "learned", "(goal: least 0.95)")
    table.ratio("tuned", "learned-rel17", "(goal 1.15)")
    table.ratio("tuned-rel17", "learned-rel17")
    table.ratio("learned", "bound")


@dataclass(frozen=True, kw_only=True)
class WithStandardHarq(Learned):
    """As `learned`, but listening for uplink retransmissions as a standard UE must."""

    def program(self, cell):
        return replace(super().program(cell), timers=None)


def ablations(traces, seeds, interactive):
    table = Table()
    free = {
        row["file"]: setup_for().replayed(read_trace(TRACES / row["file"])).halves()[0]
        for row in index()
        if "MIT" in row["licence"]
    }
    names = [trace.origin.name for trace, _ in traces]
    others = [
        [half for name, half in free.items() if name not in names[fold::FOLDS]] for fold in range(FOLDS)
    ]
    strangers = [scheduler.pretrain(halves) for halves in others]
    for number, (trace, five_qi) in enumerate(traces):
        for seed in range(seeds):
            setup = setup_of(five_qi, interactive, seed)
            fitter, scored = Fitter.on_first_half(trace, setup), trace.halves()[1]
            goal, learned, stranger = (
                setup.limits(scored),
                listing_named("learned").fitted(fitter),
                strangers[number % FOLDS],
            )
            untuned = Learned.for_target(setup.target, setup.cell, setup.baseline)
            rows = {
                "learned": learned,
                "as packaged": untuned,
                "others only": Learned(aims=replace(untuned.aims, forecaster=stranger)),
                "others, fine-tuned": Learned(aims=Fitter.on_first_half(trace, setup, start=stranger).aims),
                "standard HARQ timers": WithStandardHarq(aims=learned.aims),
            }
            for row, policy in rows.items():
                table.add(row, trace, setup.score(policy, scored), goal)
    table.print()
    for row in list(table.powers)[1:]:
        table.ratio(row, "learned")


def unlike_traffic(traces, interactive):
    by_name = {trace.origin.name.split(".")[0]: trace.halves()[1] for trace, _ in traces}
    mixed = setup_for().replayed(joined([by_name[name] for name in ("meet", "youtube", "idle")]))
    for five_qi in (9, 2):
        setup = setup_of(five_qi, interactive)
        goal, policy = setup.limits(mixed), Learned.for_target(setup.target, setup.cell, setup.baseline)
        score, baseline = setup.score(policy, mixed), setup.score(setup.baseline, mixed)
        print(
            f"call, video, idle at 5QI {five_qi}: baseline / learned = {baseline.mean_power / score.mean_power:.2f}, "
            f"{score.mean_delay_ms:.1f} of {goal.mean_delay_ms:.1f} ms, misses {goal.misses_of(score)}"
        )
    for round_trip_ms in (10, 40, 120):
        setup = setup_of(9, interactive)
        pages = setup.replayed(generate("web", rtt_ms=round_trip_ms, duration_s=300, seed=7))
        reference = setup.score(setup.reference, pages)
        goal = setup.limits(pages, reference)
        for kind in (Learned, LearnedRel17):
            score = setup.score(kind.for_target(setup.target, setup.cell, setup.reference), pages)
            print(
                f"generated pages, {round_trip_ms} ms away: baseline / {score.policy.name} = "
                f"{reference.mean_power / score.mean_power:.2f}, "
                f"slowdown {goal.slowdown(Waits.of(score.figures)):.1%}, misses {goal.misses_of(score)}"
            )
    setup = setup_for()
    for rate in (2, 10, 50):
        trace = generate("poisson", rate_per_s=rate, duration_s=50_000 / rate, seed=7)
        result = setup.run(Learned.for_target(Target(mean_delay_ms=30), setup.cell, AlwaysOn()), trace)
        fixed = best_period_power(trace, setup.cell, result.dl_delay_ms.mean)
        print(f"Poisson, {rate} packets/s: best fixed period / learned = {fixed / result.mean_power:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ablations", action="store_true")
    parser.add_argument("--not-interactive", dest="interactive", action="store_const", const=False)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    traces = [(setup_for().replayed(trace), five_qi) for trace, five_qi in suite()]
    (ablations if arguments.ablations else headline)(traces, arguments.seeds, arguments.interactive)
    unlike_traffic(traces, arguments.interactive)


if __name__ == "__main__":
    main()
