"""Running many policies on the same traffic, on several cores, and remembering what each did in each block."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from aidrx._checks import check_range
from aidrx.engine.contract import OnGrid, Policy
from aidrx.engine.run import Run
from aidrx.policies.always_on import AlwaysOn
from aidrx.scoring.offsets import MAX_OFFSETS, scored_offsets
from aidrx.scoring.sample import BLOCKS, MAX_WORK, sample_of, work_of
from aidrx.scoring.score import Point
from aidrx.scoring.setup import Setup
from aidrx.scoring.tally import DL_DELAY, DL_LATE, ENERGY, LONGEST_SLEEP, UL_LATE, tally_of
from aidrx.scoring.target import Limits, Waits
from aidrx.trace import Trace

Tallies = NDArray[np.float64]
"""Indexed by offset, then by the rows that `tally` names, then by block."""
LATE = slice(DL_LATE, UL_LATE + 1)

_SILENCE = Trace.from_arrays(time_s=[], duration_s=10.24)  # every whole cycle's grid repeats with the SFN
_LONGEST_INACTIVITY_MS = 2560


def worker_count(workers: int | None) -> int:
    """By default, the cores that this process may use."""
    if workers is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    check_range("workers", workers, 1, 1024, whole=True)
    return int(workers)


class _Runs(dict[int, NDArray[np.float64]]):
    """One policy's tallies so far, by the place of each offset among its `offsets`."""

    def __init__(self, policy: Policy, offsets: Sequence[int]) -> None:
        self.policy, self.offsets = policy, offsets

    def first(self, count: int) -> range:
        return range(min(count, len(self.offsets) or 1))


class Evaluator:
    """Each capture is cut into blocks of time, and the blocks of all stand in one row.

    Together the captures are held to `max_work` (see `sample`). No figure depends on `workers`.
    """

    def __init__(
        self, traces: Sequence[Trace], setup: Setup, *, workers: int | None = None, max_work: float = MAX_WORK
    ) -> None:
        self.traces, self.setup, self.workers = tuple(traces), setup, worker_count(workers)
        # The short-cycle timer counts up to 16 cycles of at most half the long one.
        settled_ms = _LONGEST_INACTIVITY_MS + 8 * min(setup.max_sleep_ms, 1280)
        shares = _fair_shares([work_of(trace, setup.cell) for trace in traces], max_work)
        self.samples = [
            sample_of(trace, setup.cell, settled_ms=settled_ms, max_work=share)
            for trace, share in zip(traces, shares, strict=True)
        ]
        self.duration_ms = np.concatenate([sample.duration_ms for sample in self.samples])
        lanes = [(sample, sample.trace.lanes) for sample in self.samples]
        self.packets = np.hstack(
            [[sample.per_block(each.dl_time_ns), sample.per_block(each.ul_time_ns)] for sample, each in lanes]
        )
        """By direction and block."""
        self._known: dict[Policy, _Runs] = {}

    @property
    def whole(self) -> bool:
        """Whether every packet is replayed, and not a sample."""
        return all(sample.whole for sample in self.samples)

    @cached_property
    def reference(self) -> Tallies:
        return self.measure([self.setup.reference])[0]

    @cached_property
    def no_drx(self) -> Tallies:
        return self.measure([AlwaysOn()])[0]

    @cached_property
    def limits(self) -> tuple[Limits, ...]:
        """For each capture."""
        setup = self.setup
        return tuple(
            Limits(target=setup.target, cell=setup.cell, no_drx=no_drx, reference_ms=reference.mean_delay_ms)
            for no_drx, reference in zip(self._waits(self.no_drx), self._waits(self.reference), strict=True)
        )

    def _waits(self, tallies: Tallies, blocks: int = BLOCKS) -> list[Waits]:
        """For each run of so many blocks, which by default is a capture."""
        packets = self.packets.reshape(2, -1, blocks).sum(axis=2)
        counted, by_capture = np.maximum(packets, 1), tallies.reshape(*tallies.shape[:2], -1, blocks)
        within = 1 - by_capture[:, LATE].sum(axis=3).max(axis=0) / counted
        delays_ms = by_capture[:, DL_DELAY].mean(axis=0).sum(axis=1) / counted[0]
        sleeps_ms = by_capture[:, LONGEST_SLEEP].max(axis=(0, 2))
        return list(map(Waits, *(each.T.tolist() for each in (packets, within, delays_ms, sleeps_ms))))

    def points(self, policies: Sequence[Policy]) -> list[Point]:
        """The figures are for all the captures together, and each capture must meet the target by itself."""
        points = []
        for policy, tallies in zip(policies, self.measure(policies), strict=True):
            (pooled,) = self._waits(tallies, len(self.duration_ms))
            each = zip(self.limits, self._waits(tallies), strict=True)
            points.append(
                Point(
                    name=policy.name,
                    policy=policy,
                    mean_power=float((tallies.sum(axis=0) / len(tallies))[ENERGY].sum() / self._time_ms),
                    mean_delay_ms=float(
                        tallies[:, DL_DELAY].sum() / len(tallies) / max(pooled.packets[0], 1)
                    ),
                    within_budget=min(pooled.within_budget),
                    misses=tuple(
                        dict.fromkeys(miss for limits, waits in each for miss in limits.misses(policy, waits))
                    ),
                )
            )
        return points

    @cached_property
    def _time_ms(self) -> float:
        return float(self.duration_ms @ np.ones(len(self.duration_ms), np.bool_))

    def measure(self, policies: Sequence[Policy], offsets: int = MAX_OFFSETS) -> list[Tallies]:
        """What each policy does at the first `offsets` of those that it is scored over."""
        for policy in policies:
            if policy not in self._known:
                self._known[policy] = _Runs(policy, scored_offsets(policy, self.setup.cell))
        wanted = [self._known[policy] for policy in policies]
        distinct = {id(runs): runs for runs in wanted}.values()
        due = [(runs, n) for runs in distinct for n in runs.first(offsets) if n not in runs]
        pool = ThreadPoolExecutor(self.workers)
        try:
            list((pool.map if min(self.workers, len(due)) > 1 else map)(self._work, due))
        finally:
            pool.shutdown(cancel_futures=True)  # after Ctrl-C or an error, the rest is dropped
        return [np.array([runs[n] for n in runs.first(offsets)]) for runs in wanted]

    def _work(self, job: tuple[_Runs, int]) -> None:
        runs, n = job
        runs[n] = self._run(
            cast(OnGrid, runs.policy).at_offset(runs.offsets[n]) if runs.offsets else runs.policy
        )

    def _run(self, policy: Policy) -> NDArray[np.float64]:
        tally = np.concatenate([self._tally(policy, s.trace, s.edges_ns) for s in self.samples], axis=1)
        if not self.whole:
            idle = self._tally(policy, _SILENCE, np.array([_SILENCE.end_ns]))
            idle_ms = np.concatenate([sample.idle_ms for sample in self.samples])
            tally[ENERGY] += idle_ms * idle[ENERGY, 0] / (_SILENCE.end_ns / 1e6)
        return tally

    def _tally(self, policy: Policy, trace: Trace, edges_ns: NDArray[np.int64]) -> NDArray[np.float64]:
        run = Run(policy, trace, self.setup.cell, seed=self.setup.seed)
        return tally_of(run, edges_ns, self.setup.target.radio_budget_ms)


def _fair_shares(wanted: Sequence[float], total: float) -> list[float]:
    """Equal shares of `total`, with what the small do not need going to the large."""
    shares = [0.0] * len(wanted)
    for done, index in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        shares[index] = max(total / (len(wanted) - done), MAX_WORK / 20)
        total -= min(shares[index], wanted[index])
    return shares
