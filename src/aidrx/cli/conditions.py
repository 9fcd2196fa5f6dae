"""The flags for the cell and the target, which most commands share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from aidrx.jobs.conditions import Conditions


@Parameter(name="*", group="Cell and target")
@dataclass(frozen=True, kw_only=True)
class ConditionFlags:
    five_qi: Annotated[int | None, Parameter(name="--5qi")] = None
    """The service's 5QI or QCI, which sets the delay target: 1 voice, 2 video calls, 3 games, 9 (default) apps."""
    cell: str = "fr1"
    """fr1, fr2, lte or ideal."""
    speed_kmh: float | None = None
    """The UE's speed, in a cell with beams."""
    budget_ms: float | None = None
    """The delay allowed on the radio, in place of the 5QI's."""
    within_budget: float = 0.98
    """The share of packets that must be within that budget."""
    max_sleep_ms: float | None = None
    """The longest sleep allowed. By default the budget less one retransmission."""
    mean_delay_ms: float | None = None
    """The mean downlink delay allowed. By default the baseline's, and at least 5% of the 5QI's budget."""
    seed: int = 0
    """Makes a run repeat exactly."""

    def keywords(self) -> "Conditions":
        from aidrx.radio.qos import Target

        target = Target(
            budget_ms=self.budget_ms,
            share=self.within_budget,
            max_sleep_ms=self.max_sleep_ms,
            mean_delay_ms=self.mean_delay_ms,
        )
        return {
            "cell": self.cell,
            "speed_kmh": self.speed_kmh,
            "five_qi": self.five_qi,
            "target": target,
            "seed": self.seed,
        }
