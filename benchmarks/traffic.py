"""Traffic and yardsticks that the tests and the benchmarks of the learned schedulers share."""

from collections.abc import Sequence

import numpy as np

from aidrx import Cell, LteDrx, Trace, generate
from aidrx.engine.run import Run


def joined(parts: Sequence[Trace]) -> Trace:
    """One after another."""
    starts = np.cumsum([0, *(part.end_ns - part.start_ns for part in parts)])
    firsts = np.cumsum([0, *map(len, parts)])
    times = [part.time_ns - part.start_ns + start for part, start in zip(parts, starts, strict=False)]
    answers = [
        np.where(part.answers < 0, -1, part.answers + n) for part, n in zip(parts, firsts, strict=False)
    ]
    same = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("size_bytes", "uplink", "local")
    }
    return Trace(
        time_ns=np.concatenate(times),
        answers=np.concatenate(answers).astype(np.int32),
        end_ns=int(starts[-1]),
        **same,
    )


def switching(seed: int) -> Trace:
    """A call, then video, then a nearly idle phone."""
    return joined(
        [
            generate("call", duration_s=30, seed=seed),
            generate("video", duration_s=60, seed=seed),
            generate("poisson", duration_s=300, rate_per_s=0.5, size_bytes=200, seed=seed),
        ]
    )


def best_period_power(trace: Trace, cell: Cell, mean_delay_ms: float) -> float:
    """The power of listening for one slot at a fixed period, at the period that gives this mean delay."""
    pattern_ms, least = len(cell.pattern) * cell.slot_ms, np.inf
    periods = np.arange(1.7 * mean_delay_ms // pattern_ms, 2.1 * mean_delay_ms / pattern_ms) * pattern_ms
    for phase in range(len(cell.pattern)):  # which slot of the TDD pattern it wakes in matters too
        shifted, points = trace.between(trace.start_ns + phase * cell.slot_ns, trace.end_ns), []
        for sleep_ms in periods - cell.slot_ms:
            policy = LteDrx(th_min_ms=sleep_ms, th_max_ms=sleep_ms, t_on_ms=cell.slot_ms, inactivity_ms=0)
            result = Run(policy, shifted, cell).finish()
            points.append((result.dl_delay_ms.mean, result.mean_power))
        least = min(least, np.interp(mean_delay_ms, *zip(*sorted(points), strict=True)))
    return float(least)
