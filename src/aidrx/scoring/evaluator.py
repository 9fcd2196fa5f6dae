"""Running many fixed settings on the same traffic, on several cores, and remembering what each did."""

import os
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from aidrx._checks import check_range
from aidrx.engine.run import Run
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.baseline import Fixed
from aidrx.policies.cdrx import Cdrx
from aidrx.scoring.offsets import MAX_OFFSETS
from aidrx.scoring.sample import MAX_WORK, sample_of, work_of
from aidrx.scoring.setup import LINK_LIMIT_TOLERANCE, Goal, Setup, scored_offsets
from aidrx.scoring.tally import DL_DELAY, DL_LATE, ENERGY, UL_LATE, tally_of
from aidrx.trace import Trace
from aidrx.tuning.space import Setting

T = TypeVar("T")

Candidate = Setting | Fixed
Tallies = NDArray[np.float64]
"""Indexed by offset, then by the rows that `tally` names, then by block."""

_SILENCE = Trace.from_arrays(time_s=[], duration_s=10.24)  # every whole cycle's grid repeats with the SFN
_LONGEST_INACTIVITY_MS = 2560


def worker_count(workers: int | None) -> int:
    """By default, the cores that this process may use."""
    if workers is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    check_range("workers", workers, 1, 1024, whole=True)
    return int(workers)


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
        self.dl_packets = np.concatenate([s.per_block(s.trace.lanes.dl_time_ns) for s in self.samples])
        self.ul_packets = np.concatenate([s.per_block(s.trace.lanes.ul_time_ns) for s in self.samples])
        self._variants: dict[Candidate, tuple[Fixed, Sequence[int]]] = {}
        self._known: dict[Candidate, dict[int, NDArray[np.float64] | None]] = {}
        self.baseline, self.always_on = self.measure([setup.baseline, AlwaysOn()])

    @property
    def whole(self) -> bool:
        """Whether every packet is replayed, and not a sample."""
        return all(sample.whole for sample in self.samples)

    @property
    def runs(self) -> int:
        """How many times it has replayed the traffic."""
        return sum(run is not None for runs in self._known.values() for run in runs.values())

    @property
    def reference_delays_ms(self) -> NDArray[np.float64]:
        """By block, the baseline's summed downlink delay, and below it what the link's own allows."""
        return np.array(
            [self.baseline[:, DL_DELAY].mean(axis=0), self.always_on[0, DL_DELAY] * LINK_LIMIT_TOLERANCE]
        )

    def goals(self) -> tuple[Goal, ...]:
        """The target, worked out for each capture."""

        def by_capture(values: NDArray[Any]) -> NDArray[np.float64]:
            return np.asarray(values.reshape(len(self.samples), -1).sum(axis=1), np.float64)

        dl, ul = (np.maximum(by_capture(packets), 1) for packets in (self.dl_packets, self.ul_packets))
        figures = [
            1 - by_capture(self.always_on[0, DL_LATE]) / dl,
            1 - by_capture(self.always_on[0, UL_LATE]) / ul,
            np.maximum(*map(by_capture, self.reference_delays_ms)) / dl,
        ]
        return tuple(self.setup.goal_from(*each) for each in np.transpose(figures).tolist())

    def policy(self, candidate: Candidate) -> Fixed:
        return candidate.policy(self.setup.cell) if isinstance(candidate, Setting) else candidate

    def measure(self, candidates: Sequence[Candidate], offsets: int = MAX_OFFSETS) -> list[Tallies]:
        """What each candidate does at the first `offsets` of those that it is scored over."""
        for each in candidates:
            self._known.setdefault(each, {})
        wanted = [(each, n) for n in range(offsets) for each in dict.fromkeys(candidates)]
        queue = deque((each, n) for each, n in wanted if n not in self._known[each])
        helpers = min(self.workers, len(queue)) - 1
        with ThreadPoolExecutor(max(helpers, 1)) as pool:
            futures = [pool.submit(self._work, queue) for _ in range(helpers)]
            self._work(queue)
        for future in futures:
            future.result()
        runs = ([self._known[each][n] for n in range(offsets)] for each in candidates)
        return [np.array([run for run in each if run is not None]) for each in runs]

    def _work(self, queue: deque[tuple[Candidate, int]]) -> None:
        try:
            while job := _next(queue):
                candidate, n = job
                if candidate not in self._variants:
                    policy = self.policy(candidate)
                    self._variants[candidate] = policy, scored_offsets(policy, self.setup.cell)
                policy, offsets = self._variants[candidate]
                if n >= max(len(offsets), 1):
                    self._known[candidate][n] = None
                else:
                    moved = policy.at_offset(offsets[n]) if isinstance(policy, Cdrx) and offsets else policy
                    self._known[candidate][n] = self._run(moved)
        finally:
            queue.clear()  # after Ctrl-C or an error, the other workers stop too

    def _run(self, policy: Fixed) -> NDArray[np.float64]:
        tally = np.concatenate([self._tally(policy, s.trace, s.edges_ns) for s in self.samples], axis=1)
        if not self.whole:
            idle = self._tally(policy, _SILENCE, np.array([_SILENCE.end_ns]))
            idle_ms = np.concatenate([sample.idle_ms for sample in self.samples])
            tally[ENERGY] += idle_ms * idle[ENERGY, 0] / (_SILENCE.end_ns / 1e6)
        return tally

    def _tally(self, policy: Fixed, trace: Trace, edges_ns: NDArray[np.int64]) -> NDArray[np.float64]:
        run = Run(policy, trace, self.setup.cell, seed=self.setup.seed)
        return tally_of(run, edges_ns, self.setup.target.radio_budget_ms)


def _next(queue: deque[T]) -> T | None:
    try:
        return queue.popleft()
    except IndexError:
        return None


def _fair_shares(wanted: Sequence[float], total: float) -> list[float]:
    """Equal shares of `total`, with what the small do not need going to the large."""
    shares = [0.0] * len(wanted)
    for done, index in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        shares[index] = max(total / (len(wanted) - done), MAX_WORK / 20)
        total -= min(shares[index], wanted[index])
    return shares
