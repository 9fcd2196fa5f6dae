"""The settings that both learned schedulers take."""

from dataclasses import dataclass, field
from typing import Any

from aidrx._checks import check_range
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.learned.delay_price import HIGHEST_PRICE, LOWEST_PRICE, USUAL_PRICE
from aidrx.policies.reference import Fixed
from aidrx.predictors.forecast import Forecaster
from aidrx.predictors.models import pretrained
from aidrx.radio.cell import Cell
from aidrx.radio.qos import Target


@dataclass(frozen=True, kw_only=True)
class Aims:
    """What a learned scheduler is to achieve, and what it knows beforehand."""

    max_sleep_ms: float
    mean_delay_ms: float | None
    """The mean downlink delay to keep within. With None, the price stays as it is given."""
    baseline: Fixed = field(default_factory=AlwaysOn)
    """The mean delay that it would have had on the same traffic is allowed too."""
    price: float = USUAL_PRICE
    """Of delaying a packet by 1 ms, where a wake-up from deep sleep costs 500. Feedback moves it from here."""
    earlier_credit_ms: float = 0
    earlier_s: float = 0
    """The total delay that was allowed on the traffic learnt from, and how long that lasted."""
    forecaster: Forecaster = field(default_factory=pretrained)

    def __post_init__(self) -> None:
        check_range("max_sleep_ms", self.max_sleep_ms, 0, 3_600_000)
        check_range("price", self.price, LOWEST_PRICE, HIGHEST_PRICE)
        check_range("earlier_credit_ms", self.earlier_credit_ms, 0)
        check_range("earlier_s", self.earlier_s, 0)
        if self.mean_delay_ms is not None:
            check_range("mean_delay_ms", self.mean_delay_ms, 0.001)

    @classmethod
    def of(cls, target: Target, cell: Cell, baseline: Fixed) -> "Aims":
        return cls(
            max_sleep_ms=target.sleep_cap_ms(cell.harq_turnaround_ms),
            mean_delay_ms=target.mean_delay_cap_ms(0),
            baseline=baseline if target.mean_delay_ms is None else AlwaysOn(),
        )

    def settings(self) -> dict[str, Any]:
        names = "max_sleep_ms", "mean_delay_ms", "price"
        return {name: getattr(self, name) for name in names} | {"forecaster": self.forecaster.name}
