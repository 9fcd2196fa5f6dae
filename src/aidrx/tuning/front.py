"""The front of fixed settings: for each mean delay, the least power."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.baseline import Fixed
from aidrx.scoring.evaluator import Candidate, Evaluator
from aidrx.scoring.tally import DL_DELAY, DL_LATE, ENERGY, UL_LATE
from aidrx.tuning.judge import Judge
from aidrx.tuning.search import space_of, starts_of
from aidrx.tuning.space import Setting

_ROUNDS, _EXPLORED, _POINTS = 2, 10, 20


@dataclass(frozen=True, kw_only=True)
class Point:
    """A fixed setting's figures, averaged over its offsets."""

    policy: Fixed
    mean_power: float
    mean_delay_ms: float
    """Of the downlink."""
    within_budget: float
    """At the worst offset, in the worse direction."""
    meets_target: bool

    def to_dict(self) -> dict[str, Any]:
        return {
            "description": self.policy.describe(),
            "settings": self.policy.settings(),
            "release": self.policy.release,
            "mean_power": self.mean_power,
            "mean_delay_ms": self.mean_delay_ms,
            "within_budget": self.within_budget,
            "meets_target": self.meets_target,
        }


def points_of(evaluator: Evaluator, candidates: Sequence[Candidate]) -> list[Point]:
    packets = np.maximum([evaluator.dl_packets.sum(), evaluator.ul_packets.sum()], 1)
    return [
        Point(
            policy=evaluator.policy(candidate),
            mean_power=rating.power,
            mean_delay_ms=float(tallies[:, DL_DELAY].sum() / len(tallies) / packets[0]),
            within_budget=float(1 - (tallies[:, DL_LATE : UL_LATE + 1].sum(axis=2) / packets).max()),
            meets_target=rating.meets,
        )
        for candidate, rating, tallies in zip(
            candidates, Judge(evaluator).rate(candidates), evaluator.measure(candidates), strict=True
        )
    ]


def front_of(evaluator: Evaluator, also: Iterable[Candidate] = ()) -> tuple[Point, ...]:
    """By rising delay, from no DRX to the longest sleep allowed. Those of `also` are on it if none beats them."""
    space = space_of(evaluator)
    pool: list[Candidate] = [*starts_of(space)]
    for _ in range(_ROUNDS):
        explored = _unbeaten(evaluator, pool, 1, _EXPLORED)
        pool += [
            each for leader in explored if isinstance(leader, Setting) for each in space.neighbours(leader)
        ]
    leaders = _unbeaten(evaluator, _unbeaten(evaluator, pool, 1, 2 * _POINTS), 4, _POINTS)
    return tuple(points_of(evaluator, _unbeaten(evaluator, [*also, *leaders, AlwaysOn()], 16, None)))


def _unbeaten(evaluator: Evaluator, pool: list[Candidate], offsets: int, most: int | None) -> list[Candidate]:
    """Those that no other beats in both power and delay, thinned to `most` evenly spaced along the front."""
    if not pool:
        return []
    sums = [tallies.sum(axis=2).mean(axis=0) for tallies in evaluator.measure(pool, offsets)]
    delay, energy = np.array(sums)[:, [DL_DELAY, ENERGY]].T
    order = np.lexsort((energy, delay))
    order = order[delay[order] <= evaluator.setup.target.radio_budget_ms * evaluator.dl_packets.sum()]
    kept = order[energy[order] < np.minimum.accumulate(np.append(np.inf, energy[order][:-1]))[: len(order)]]
    if most and len(kept) > most:
        along = np.log1p(delay[kept]) - np.log1p(energy[kept])
        kept = kept[np.unique(np.abs(along - np.linspace(along[0], along[-1], most)[:, None]).argmin(axis=1))]
    return [pool[index] for index in kept]
