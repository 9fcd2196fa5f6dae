"""Holding a setting's tallies to the target, on some of the blocks and with or without a margin."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx.policies.cdrx import Cdrx
from aidrx.scoring.evaluator import Candidate, Evaluator, Tallies
from aidrx.scoring.offsets import MAX_OFFSETS
from aidrx.scoring.sample import BLOCKS
from aidrx.scoring.setup import LINK_LIMIT_TOLERANCE
from aidrx.scoring.tally import DL_DELAY, DL_LATE, ENERGY, LONGEST_SLEEP, UL_LATE
from aidrx.tuning.space import ANY_OFFSET, Setting

_ROUNDING, _TINY = 1e-9, 1e-100
_LATE = slice(DL_LATE, UL_LATE + 1)


# In no block may advice use more than this times the power of a baseline that meets the target.
_MOST_EXTRA_POWER = 1.05
# The blocks outside a stretch together weigh about this share of it, so that a lull does not decide alone.
_OUTSIDE_WEIGHT = 0.03


class Margin(NamedTuple):
    """Tomorrow's traffic may be like any one part of today's, so a setting must meet the target in each."""

    stretch: float
    """The share of the time in a part. One starts at each block, and wraps round the end."""
    sleeps_longer: bool = True
    """Whether it may sleep for longer at a time than the baseline."""


class Rating(NamedTuple):
    power: float
    load: float
    """The most that it uses of any limit: above 1 it misses."""
    offsets: int

    @property
    def meets(self) -> bool:
        return self.load <= 1 + _ROUNDING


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
        self._weights = _stretches(self.blocks.reshape(-1, BLOCKS), margin)

        packets = self._weighed(np.array([evaluator.dl_packets, evaluator.ul_packets]))
        always_on = self._weighed(evaluator.always_on[0])
        by_target, by_link = (1 - target.share) * packets, always_on[_LATE] * LINK_LIMIT_TOLERANCE
        self._late = by_target + by_link  # in a part, what the link makes late does not count
        self._late[..., 0] = np.maximum(by_target, by_link)[..., 0]
        self._delay = target.mean_delay_cap_ms(0) * packets[0]
        by_baseline, by_link = self._weighed(evaluator.reference_delays_ms)
        if target.mean_delay_ms is None:
            self._delay = np.max([self._delay, by_baseline, by_link], axis=0)
        self._delay[:, 1:] = np.maximum(self._delay, by_link)[:, 1:]  # no part need beat the link
        self._delay = self._delay * delay_scale + _TINY

        self._energy: NDArray[np.float64] | None = None
        if margin and Judge(evaluator, blocks=self.blocks).rate([evaluator.setup.baseline])[0].meets:
            self._energy = evaluator.baseline[:, ENERGY].mean(axis=0)[self.blocks] * _MOST_EXTRA_POWER

    def rate(self, candidates: Sequence[Candidate], offsets: int = MAX_OFFSETS) -> list[Rating]:
        ratings = []
        for candidate, tallies in zip(candidates, self.evaluator.measure(candidates, offsets), strict=True):
            mean = tallies.sum(axis=0) / len(tallies)
            load = max(self.delay_load(mean[DL_DELAY]), self._sleep_load(candidate, tallies))
            if mean[_LATE].any():
                load = max(load, self.late_load(tallies[:, _LATE]))
            energy = mean[ENERGY][self.blocks]
            if self._energy is not None and (extra := (energy - self._energy).max()) > 0:
                load = max(load, 1 + extra / self._energy.mean())
            ratings.append(Rating(float(energy.sum() / self._time_ms), float(load), offsets))
        return ratings

    def delay_load(self, delay_ms: NDArray[np.float64]) -> float:
        return float((self._weighed(delay_ms) / self._delay).max())

    def late_load(self, late: NDArray[np.float64]) -> float:
        """`late` is indexed by offset, direction and block. A limit of no packets still has a scale."""
        load = float(((self._weighed(late) + 1) / (self._late + 1)).max())
        return load if load > 1 + _ROUNDING else 0

    def _weighed(self, by_block: NDArray[Any]) -> NDArray[np.float64]:
        """In place of the last index, the block, one for the capture and one for the stretch."""
        by_capture = by_block.reshape(*by_block.shape[:-1], -1, BLOCKS)
        return np.asarray(np.einsum("...cb,csb->...cs", by_capture, self._weights), np.float64)

    def _sleep_load(self, candidate: Candidate, tallies: Tallies) -> float:
        setup, longest = self.evaluator.setup, 0.0
        if isinstance(candidate, Setting):  # the space has checked its cycle
            aligned, gated = candidate.offset_slots != ANY_OFFSET, candidate.skip or candidate.wake_up_signal
        elif isinstance(candidate, Cdrx):
            if candidate.strands_ues(setup.cell):
                return np.inf
            aligned, gated = candidate.aligned, candidate.skip_ms > 0 or candidate.wake_up_signal
            worst = candidate if aligned else candidate.at_offset(candidate.offsets - 1)
            longest = worst.longest_sleep_ms(setup.cell)
        else:
            return 0
        if gated:  # a skip can cover the next on-duration, which only the run shows
            longest = max(longest, tallies[:, LONGEST_SLEEP, 0].max())
        cap_ms = setup.aligned_max_sleep_ms if aligned else setup.max_sleep_ms
        return 2 * (longest + 1) / (cap_ms + 1) if longest > cap_ms else 0


def _stretches(blocks: NDArray[np.bool_], margin: Margin | None) -> NDArray[np.float64]:
    """Weights by capture, stretch and block. The first stretch is all of the chosen blocks."""
    weights = np.repeat(blocks[:, None].astype(np.float64), 1 + BLOCKS if margin else 1, axis=1)
    for stretches, chosen in zip(weights, blocks, strict=True):
        if margin and (count := np.count_nonzero(chosen)):
            since_start = (np.arange(count) - np.arange(BLOCKS)[:, None]) % count
            inside = since_start < round(count * margin.stretch)
            stretches[1:, chosen] = np.where(inside, 1, _OUTSIDE_WEIGHT * margin.stretch)
    return weights
