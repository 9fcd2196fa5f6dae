"""The figures of a run. A policy's score over several runs has the same ones."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SILENCE_MS = 100


@dataclass(frozen=True, kw_only=True)
class Delays:
    """Delays in milliseconds; all 0 if there was no packet. A percentile is a delay that some packet had."""

    packets: int = 0
    mean: float = 0
    p50: float = 0
    p98: float = 0
    max: float = 0

    @classmethod
    def of(cls, delay_ns: NDArray[np.int64]) -> "Delays":
        count = len(delay_ns)
        if not count:
            return cls()
        median, high = math.ceil(count / 2) - 1, math.ceil(count * 49 / 50) - 1
        ordered = np.partition(delay_ns, high)
        p98, worst = int(ordered[high]), int(ordered[high:].max())
        ordered[: high + 1].partition(median)
        mean = float(ordered.sum()) / count
        return cls(
            packets=count, mean=mean / 1e6, p50=int(ordered[median]) / 1e6, p98=p98 / 1e6, max=worst / 1e6
        )


@dataclass(frozen=True, kw_only=True)
class Figures:
    """The fields are the keys of a JSON result."""

    start_s: float
    duration_s: float
    power_unit: str
    mean_power: float
    energy_mwh: float | None
    mean_current_ma: float | None
    mah_per_day: float | None
    battery_hours: float | None
    """All four are for the modem alone, and None in relative units. The hours need a battery."""
    sleep_fraction: float
    time_share: dict[str, float]
    power_by_state: dict[str, float]
    wake_ups_per_s: float
    dl_delay_ms: Delays
    ul_delay_ms: Delays
    first_packet_delay_ms: Delays
    idle_dl_delay_ms: Delays
    idle_ul_delay_ms: Delays
    """Of the packets that found the UE released. No other figure of delay counts them."""
    connections: int
    """How often the UE connected again."""
    budget_ms: float
    within_budget: float
    dl_within_budget: float
    ul_within_budget: float
    longest_sleep_ms: float
    held_share: float
    exchanges: int
    exchange_time_ms: float | None
    """Their mean time, in which one that took over 2 s in the capture has less weight. None if there are none."""
    near_exchange_time_ms: float | None
    """The same, of those whose round trips take under 100 ms."""

    @property
    def idle_packets(self) -> int:
        """Those that found the UE released, in both directions."""
        return self.idle_dl_delay_ms.packets + self.idle_ul_delay_ms.packets
