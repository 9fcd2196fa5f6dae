"""How long a large download and a large upload take under a setting, whatever the capture holds.

An inactivity timer that ends between two of a UE's turns stops a transfer until the next on-duration. A capture
of light traffic never shows that, so it is simulated apart, and the same for every job and seed.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import fmean
from typing import NamedTuple

from aidrx.engine.run import Run
from aidrx.policies.cdrx import Cdrx, reaching_on_durations_ms
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import Cell
from aidrx.scoring.offsets import MAX_OFFSETS, at_offsets, is_aligned
from aidrx.trace import Trace

# The size of a transfer, and how much longer than under the reference it may take. Assumptions.
TRANSFER_MB = 10
MAX_SLOWDOWN = 0.1


class Transfer(NamedTuple):
    cell: Cell
    uplink: bool

    def time_ms(self, policy: Fixed) -> float:
        """From the arrival of all of it to the last delivery: the mean over offsets and over the link's chances."""
        return _time_ms(replace(policy, name=""), self)


@lru_cache(maxsize=2**14)
def _time_ms(policy: Fixed, transfer: Transfer) -> float:
    variants = at_offsets(policy, transfer.cell)
    # An aligned setting has one offset, so it is the arrival that moves through its cycle.
    step_s = float(getattr(policy, "long_cycle_ms", 0)) / 1000 / MAX_OFFSETS * is_aligned(policy)
    runs = (
        Run(
            variants[n % len(variants)], _traffic(n * step_s, transfer.uplink), transfer.cell, seed=n
        ).finish()
        for n in range(MAX_OFFSETS)
    )
    return fmean(int((run.ul if transfer.uplink else run.dl).delay_ns[0]) for run in runs) / 1e6


@lru_cache(maxsize=256)
def _traffic(arrival_s: float, uplink: bool) -> Trace:
    return Trace.from_arrays(
        time_s=[arrival_s], size_bytes=TRANSFER_MB * 10**6, uplink=uplink, from_first_packet=False
    )


@dataclass(frozen=True, kw_only=True)
class Transfers:
    """A download and an upload in each of `cells`, which no advice may slow by more than `MAX_SLOWDOWN`."""

    reference: Fixed
    cells: tuple[Cell, ...]

    @cached_property
    def each(self) -> list[Transfer]:
        """The busiest cell comes first, since most settings that fail do so there."""
        cells = sorted(self.cells, key=lambda cell: -cell.load)
        return [Transfer(cell, uplink) for cell in cells for uplink in (False, True)]

    def slowdown(self, policy: Fixed, transfer: Transfer) -> float:
        """0.1 is 10% longer than under the reference."""
        return transfer.time_ms(policy) / transfer.time_ms(self.reference) - 1

    def too_slow(self, policy: Fixed) -> Transfer | None:
        """The first that `policy` slows too much, if it does any."""
        return next((each for each in self.each if self.slowdown(policy, each) > MAX_SLOWDOWN), None)

    def use(self, policy: Fixed) -> float:
        """0 within the limit, and beyond it the share of the time allowed that a transfer takes."""
        slow = self.too_slow(policy)
        return (1 + self.slowdown(policy, slow)) / (1 + MAX_SLOWDOWN) if slow else 0

    @cached_property
    def least_inactivity_ms(self) -> dict[int, float]:
        """By legal long cycle, with the shortest on-duration. It is infinite where the cycle itself is too long."""
        return _least_inactivity_ms(self)


@lru_cache(maxsize=64)
def _least_inactivity_ms(transfers: Transfers) -> dict[int, float]:
    """A longer cycle loses more at each expiry, so its search starts where that of the one before ended."""
    cell = transfers.cells[0]
    on_ms, least = reaching_on_durations_ms(cell, sub_ms=False)[0], dict[int, float]()
    timers = list(cell.legal.inactivity_ms)
    for cycle in (cycle for cycle in cell.legal.long_cycle_ms if cycle > on_ms):
        while timers and transfers.too_slow(
            Cdrx(long_cycle_ms=cycle, inactivity_ms=timers[0], on_duration_ms=on_ms)
        ):
            # A timer as long as the cycle all but never ends in a transfer, so a longer one would not help.
            timers = timers[1:] if timers[0] < cycle else []
        least[cycle] = timers[0] if timers else math.inf
    return least
