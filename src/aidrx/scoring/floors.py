"""The least on-duration and inactivity timer that the user lets advice have."""

from dataclasses import dataclass, replace

from aidrx._checks import check_range
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.cdrx import Cdrx
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import Cell
from aidrx.radio.legal import NR


@dataclass(frozen=True, kw_only=True)
class Floors:
    on_duration_ms: float = 0
    inactivity_ms: float = 0

    def __post_init__(self) -> None:
        check_range("min_on_duration_ms", self.on_duration_ms, 0, NR.on_duration_ms[-1])
        check_range("min_inactivity_ms", self.inactivity_ms, 0, NR.inactivity_ms[-1])

    def faults(self, policy: object) -> list[str]:
        """In words, each timer of `policy` that is too short."""
        timers = {"on_duration_ms": "an on-duration", "inactivity_ms": "an inactivity timer"}
        return [
            f"has {words} below the floor of {getattr(self, name):g} ms"
            for name, words in timers.items()
            if isinstance(policy, Cdrx) and getattr(policy, name) < getattr(self, name)
        ]

    def raised(self, policy: Fixed, cell: Cell) -> Fixed:
        """With each timer at the least legal value that is allowed. That is no DRX, if it leaves no sleep."""
        if not isinstance(policy, Cdrx) or not self.faults(policy):
            return policy
        on_ms, inactivity_ms = (
            next((ms for ms in legal if ms >= max(own, floor)), None)
            for legal, own, floor in (
                (cell.legal.on_duration_ms, policy.on_duration_ms, self.on_duration_ms),
                (cell.legal.inactivity_ms, policy.inactivity_ms, self.inactivity_ms),
            )
        )
        if on_ms is None or inactivity_ms is None or on_ms >= policy.long_cycle_ms:
            return AlwaysOn()
        return replace(policy, on_duration_ms=on_ms, inactivity_ms=inactivity_ms)
