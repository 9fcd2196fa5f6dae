"""Choosing the settings of the paper's two policies: the best for the target, on traffic to learn from."""

from collections.abc import Sequence
from itertools import product
from typing import Literal, TypeVar

from aidrx import progress
from aidrx.policies.ai_drx import AiDrx
from aidrx.policies.lte_drx import LteDrx
from aidrx.predictors.interface import Predictor
from aidrx.scoring.setup import Setup
from aidrx.trace import Trace

P = TypeVar("P", AiDrx, LteDrx)

THRESHOLDS_MS = ((20, 100), (200, 1000), (300, 1600))  # the paper's Figures 10 to 12
T_ON_MS = (1, 2, 6, 20, 80, 160)
# The paper gives neither for LTE-DRX, so they are varied.
_INACTIVITY_MS, _SHORT_CYCLES = (2, 10, 40, 100), (4, 16)
_READINGS: tuple[Literal["sleep", "stay"], ...] = ("sleep", "stay")
_MAX_PACKETS, _MAX_DURATION_S = 60_000, 1800


def best_ai_drx(predictor: Predictor, trace: Trace, setup: Setup) -> AiDrx:
    candidates = [
        AiDrx(
            predictor=predictor,
            th_min_ms=low,
            th_max_ms=high,
            t_on_ms=on,
            below_th_min=below,
            max_sleep_ms=setup.max_sleep_ms,
        )
        for (low, high), on, below in product(THRESHOLDS_MS, T_ON_MS, _READINGS)
    ]
    return _best(candidates, trace, setup)


def best_lte_drx(trace: Trace, setup: Setup) -> LteDrx:
    candidates = [
        LteDrx(
            th_min_ms=low,
            th_max_ms=high,
            t_on_ms=on,
            inactivity_ms=inactivity,
            short_cycles=cycles,
            max_sleep_ms=setup.max_sleep_ms,
        )
        for (low, high), on, inactivity, cycles in product(
            THRESHOLDS_MS, T_ON_MS, _INACTIVITY_MS, _SHORT_CYCLES
        )
    ]
    return _best(candidates, trace, setup)


def _best(candidates: Sequence[P], trace: Trace, setup: Setup) -> P:
    """Of those that meet the target, the least power; if none does, the least mean delay."""
    trace = trace.latest(_MAX_PACKETS, _MAX_DURATION_S)
    goal = setup.goal(trace)
    with progress.task(f"Choosing the settings of {candidates[0].name}", len(candidates)) as report:

        def rank(policy: P) -> tuple[bool, float]:
            score = setup.score(policy, trace)
            report(1)
            return (True, score.mean_delay_ms) if goal.misses(score) else (False, score.mean_power)

        return min(candidates, key=rank)
