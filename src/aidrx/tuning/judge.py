"""Holding policies' tallies to the target, on some of the blocks and with or without a margin."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from aidrx.engine.contract import Policy
from aidrx.policies.reference import Fixed
from aidrx.scoring.evaluator import LATE, Evaluator
from aidrx.scoring.offsets import MAX_OFFSETS
from aidrx.scoring.sample import BLOCKS
from aidrx.scoring.setup import Setup
from aidrx.scoring.tally import DL_DELAY, ENERGY, LONGEST_SLEEP
from aidrx.scoring.target import (
    LINK_TOLERANCE,
    delay_use,
    late_use,
    least_share,
    most_delay_ms,
    sleep_use,
    within_limit,
)

P = TypeVar("P", bound=Policy)

# In no block may advice use more than this times the power of its fallback.
_MOST_EXTRA_POWER = 1.05
# The blocks outside a part together weigh about this share of it, so that a lull does not decide alone.
_OUTSIDE_WEIGHT = 0.03


class Margin(NamedTuple):
    """Tomorrow's traffic may be like any one part of today's, so a policy must meet the target in each part."""

    part: float
    """The share of the time in a part. One starts at each block, and wraps round the end."""
    sleeps_longer: bool = True
    """Whether it may sleep for longer at a time than the reference."""

    def longest_cycle_ms(self, setup: Setup) -> float:
        return math.inf if self.sleeps_longer else float(getattr(setup.reference, "long_cycle_ms", math.inf))


class Rating(NamedTuple):
    power: float
    use: float
    """The most that it uses of any limit: above 1 it misses."""
    offsets: int

    @property
    def meets(self) -> bool:
        return within_limit(self.use)

    @property
    def rank(self) -> tuple[bool, float]:
        """Those that meet the target come first, by their power, and then the rest, by how near they come."""
        return (False, self.power) if self.meets else (True, self.use)


class Judge:
    """Each capture must meet the target by itself. Power is the mean over all their time."""

    def __init__(
        self,
        evaluator: Evaluator,
        *,
        blocks: NDArray[np.bool_] | None = None,
        margin: Margin | None = None,
        delay_scale: float = 1,
    ) -> None:
        """It looks only at `blocks`. `delay_scale` scales the limit on mean delay."""
        self.evaluator, target = evaluator, evaluator.setup.target
        self.blocks = np.ones(len(evaluator.duration_ms), np.bool_) if blocks is None else blocks
        self._time_ms = evaluator.duration_ms @ self.blocks
        self._weights = _parts(self.blocks.reshape(-1, BLOCKS), margin)

        packets = np.maximum(self._weighed(evaluator.packets), 1e-9)
        no_drx = self._weighed(evaluator.no_drx[0])
        reference_ms = self._weighed(evaluator.reference[:, DL_DELAY].mean(axis=0))
        self._late = packets * (1 - least_share(target, 1 - no_drx[LATE] / packets))
        self._delay_ms = packets[0] * most_delay_ms(
            target, *np.array([reference_ms, no_drx[DL_DELAY]]) / packets[0]
        )
        # Within a part, what the link makes late does not count, and the mean delay need not beat the link's.
        by_link = no_drx[..., 1:] * LINK_TOLERANCE
        self._late[..., 1:] = (1 - target.required_share) * packets[..., 1:] + by_link[LATE]
        self._delay_ms[:, 1:] = np.maximum(self._delay_ms[:, 1:], by_link[DL_DELAY])
        self._delay_ms *= delay_scale

        self._energy: NDArray[np.float64] | None = None
        if margin and (fallback := Judge(evaluator, blocks=self.blocks).fallback()):
            self._energy = (
                evaluator.measure([fallback])[0][:, ENERGY].mean(axis=0)[self.blocks] * _MOST_EXTRA_POWER
            )

    def accepts(self, policy: Policy) -> bool:
        """Whether it meets the target and can be written for the gNB."""
        setup = self.evaluator.setup
        return self.rate([policy])[0].meets and not setup.gnb.objection(policy, setup.cell)

    def fallback(self) -> Fixed | None:
        """What is safe without tuning: the reference, or if that misses the target, the baseline."""
        setup = self.evaluator.setup
        return next((each for each in (setup.reference, setup.baseline) if self.accepts(each)), None)

    def rate(self, policies: Sequence[Policy], offsets: int = MAX_OFFSETS) -> list[Rating]:
        ratings, setup = [], self.evaluator.setup
        for policy, tallies in zip(policies, self.evaluator.measure(policies, offsets), strict=True):
            mean = tallies.sum(axis=0) / len(tallies)
            sleep = sleep_use(setup.target, policy, setup.cell, tallies[:, LONGEST_SLEEP, 0].max())
            use, energy = max(self.use(mean[DL_DELAY], tallies[:, LATE]), sleep), mean[ENERGY][self.blocks]
            if self._energy is not None and (extra := (energy - self._energy).max()) > 0:
                use = max(use, 1 + extra / self._energy.mean())
            ratings.append(Rating(float(energy.sum() / self._time_ms), float(use), offsets))
        return ratings

    def best(self, policies: Sequence[P], offsets: int = MAX_OFFSETS) -> P:
        """The least power that it accepts, or else the nearest. Every policy's settings are chosen by this."""
        ranks = [rating.rank for rating in self.rate(policies, offsets)]
        return policies[ranks.index(min(ranks))]

    def use(self, delay_ms: NDArray[np.float64], late: NDArray[np.float64]) -> float:
        """Of the limits on delay. `delay_ms` is indexed by block, and `late` by offset, direction and block."""
        use = delay_use(self._weighed(delay_ms), self._delay_ms)
        return max(use, late_use(self._weighed(late), self._late)) if late.any() else use

    def _weighed(self, by_block: NDArray[Any]) -> NDArray[np.float64]:
        """In place of the last index, the block, one for the capture and one for the part."""
        by_capture = by_block.reshape(*by_block.shape[:-1], -1, BLOCKS)
        return np.asarray(np.einsum("...cb,cpb->...cp", by_capture, self._weights), np.float64)


def _parts(blocks: NDArray[np.bool_], margin: Margin | None) -> NDArray[np.float64]:
    """Weights by capture, part and block. The first part is all of the chosen blocks."""
    weights = np.repeat(blocks[:, None].astype(np.float64), 1 + BLOCKS if margin else 1, axis=1)
    for parts, chosen in zip(weights, blocks, strict=True):
        if margin and (count := np.count_nonzero(chosen)):
            since_start = (np.arange(count) - np.arange(BLOCKS)[:, None]) % count
            inside = since_start < round(count * margin.part)
            parts[1:, chosen] = np.where(inside, 1, _OUTSIDE_WEIGHT * margin.part)
    return weights
