"""Holding a setting's tallies to the target, on some of the blocks and with or without a margin."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx.policies.cdrx import Cdrx
from aidrx.tuning.evaluator import Candidate, Evaluator, Tallies
from aidrx.tuning.offsets import MAX_OFFSETS
from aidrx.tuning.sample import BLOCKS
from aidrx.tuning.space import ANY_OFFSET, Setting
from aidrx.tuning.tally import DL_DELAY, DL_LATE, ENERGY, LONGEST_SLEEP, UL_LATE

_ROUNDING = 1e-9
_LATE = slice(DL_LATE, UL_LATE + 1)


class Margin(NamedTuple):
    """How far inside the target a setting must be. Tomorrow's traffic may be like any one part of today's."""

    stretch: float
    """It must meet the target in every stretch of this share of the time, and not just over all of it."""
    delay: float
    """There, its mean delay may use this share of a limit that does not move with the baseline's."""


# In no block may advice use more than this times the power of a baseline that meets the target.
_MOST_EXTRA_POWER = 1.05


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
        wholes, parts = _stretches(self.blocks, None), _stretches(self.blocks, margin and margin.stretch)
        self._rows = rows = np.concatenate([wholes, parts]) if margin else wholes
        is_part = np.arange(len(rows)) >= len(wholes)
        self._time_ms = evaluator.duration_ms @ self.blocks

        packets = np.array([evaluator.dl_packets, evaluator.ul_packets]) @ rows.T
        always_on = evaluator.always_on[0] @ rows.T
        self._late = np.maximum((1 - target.share) * packets, always_on[_LATE])
        fixed = target.mean_delay_cap_ms(0) * packets[0] * np.where(is_part, margin.delay if margin else 1, 1)
        baseline = rows @ evaluator.baseline[:, DL_DELAY].mean(axis=0) * (target.mean_delay_ms is None)
        # No part is asked for more than the link can give, unless the whole is.
        self._delay = (
            np.max([fixed, baseline, always_on[DL_DELAY] * is_part], axis=0) * delay_scale + _ROUNDING
        )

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
        return float((self._rows @ delay_ms / self._delay).max())

    def late_load(self, late: NDArray[np.float64]) -> float:
        """`late` is indexed by offset, direction and block. A limit of no packets still has a scale."""
        load = float(((late @ self._rows.T + 1) / (self._late + 1)).max())
        return load if load > 1 + _ROUNDING else 0

    def _sleep_load(self, candidate: Candidate, tallies: Tallies) -> float:
        setup, longest = self.evaluator.setup, tallies[:, LONGEST_SLEEP, 0].max()
        aligned = isinstance(candidate, Setting) and candidate.offset_slots != ANY_OFFSET
        if isinstance(candidate, Cdrx):  # it need not be one of the space
            aligned, longest = candidate.aligned, max(longest, candidate.longest_sleep_ms(setup.cell))
            if candidate.strands_ues(setup.cell):
                return np.inf
        cap_ms = setup.aligned_max_sleep_ms if aligned else setup.max_sleep_ms
        return 2 * (longest + 1) / (cap_ms + 1) if longest > cap_ms else 0


def _stretches(blocks: NDArray[np.bool_], share: float | None) -> NDArray[np.float64]:
    """A row of ones and zeros for each capture's chosen blocks, or for each run of that share of them."""
    rows = []
    for first in range(0, len(blocks), BLOCKS):
        chosen = first + np.flatnonzero(blocks[first : first + BLOCKS])
        length = max(round(len(chosen) * (share or 1)), 1)
        for start in range(len(chosen) if share else 1):
            rows.append(np.bincount(np.roll(chosen, -start)[:length], minlength=len(blocks)))
    return np.array(rows, np.float64)
