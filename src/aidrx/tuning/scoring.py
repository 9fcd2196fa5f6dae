"""Scoring a policy fairly, and judging it against the target."""

from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

from aidrx.engine.contract import OnGrid, Policy
from aidrx.engine.result import Result
from aidrx.engine.run import Run
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.baseline import Fixed
from aidrx.radio.cell import Cell
from aidrx.radio.qos import Target
from aidrx.trace import Trace
from aidrx.tuning.offsets import spread_offsets

_ROUNDING = 1e-9
# How a figure is carried from the offsets into the score. Any other is averaged.
_WORST = {
    "p98": max,
    "max": max,
    "longest_sleep_ms": max,
    "within_budget": min,
    "dl_within_budget": min,
    "ul_within_budget": min,
}


@dataclass(frozen=True, kw_only=True)
class Score:
    """A policy's figures on one trace, over all the offsets that it was run at.

    Power and mean delays are averages; the share within budget, p98 and the maximum are the worst offset's.
    """

    policy: Policy
    figures: dict[str, Any]
    """As in `Result.to_dict`."""
    worst: Result
    """The run with the fewest packets within budget, and then the highest mean delay."""
    powers: tuple[float, ...]
    """The mean power at each offset."""

    @property
    def mean_power(self) -> float:
        return float(self.figures["mean_power"])

    @property
    def mean_delay_ms(self) -> float:
        return float(self.figures["dl_delay_ms"]["mean"])

    def to_dict(self) -> dict[str, Any]:
        scored = self.figures | {"settings": self.policy.settings(), "offsets": len(self.powers)}
        if len(self.powers) > 1:
            scored["worst_offset"] = {
                "start_offset_ms": self.worst.policy.settings().get("start_offset_ms", 0),
                "mean_power": self.worst.mean_power,
                "dl_delay_ms": asdict(self.worst.dl_delay_ms),
                "within_budget": self.worst.within_budget,
            }
        return scored


@dataclass(frozen=True, kw_only=True)
class Goal:
    """A target worked out for one trace in one cell."""

    five_qi: int
    budget_ms: float
    dl_share: float
    ul_share: float
    max_sleep_ms: float
    mean_delay_ms: float

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def misses(self, score: Score) -> list[str]:
        """Each part of the target that `score` misses, in words."""
        figures, missed = score.figures, []
        for name, share in (("downlink", self.dl_share), ("uplink", self.ul_share)):
            within = figures[f"{name[0]}l_within_budget"]
            if within < share - _ROUNDING:
                missed.append(f"{within:.1%} of the {name} within {self.budget_ms:g} ms, not {share:.1%}")
        if figures["longest_sleep_ms"] > self.max_sleep_ms + _ROUNDING:
            missed.append(f"sleeps of {figures['longest_sleep_ms']:g} ms, over {self.max_sleep_ms:g}")
        if score.mean_delay_ms > self.mean_delay_ms + _ROUNDING:
            missed.append(f"a mean delay of {score.mean_delay_ms:.1f} ms, over {self.mean_delay_ms:.1f}")
        return missed


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The conditions that all policies of one job share."""

    cell: Cell
    target: Target = field(default_factory=Target)
    baseline: Fixed
    seed: int = 0

    @property
    def max_sleep_ms(self) -> float:
        return self.target.sleep_cap_ms(self.cell.harq_turnaround_ms)

    def run(self, policy: Policy, trace: Trace, *, timeline: bool = False) -> Result:
        return Run(policy, trace, self.cell, seed=self.seed, timeline=timeline).finish(
            self.target.radio_budget_ms
        )

    def score(self, policy: Policy, trace: Trace, *, aligned: bool = False) -> Score:
        """Run `policy` at each offset that the gNB might pick, or only at its own if the gNB is `aligned`."""
        variants = [policy] if aligned else at_offsets(policy)
        worst, figures = None, []
        for variant in variants:
            result = self.run(variant, trace)
            figures.append(result.to_dict())
            worst = max(worst or result, result, key=lambda run: (-run.within_budget, run.dl_delay_ms.mean))
        assert worst is not None
        powers = tuple(each["mean_power"] for each in figures)
        return Score(policy=policy, figures=_combined("", figures), worst=worst, powers=powers)

    def goal(self, trace: Trace, baseline: Score | None = None) -> Goal:
        """`baseline` is the baseline's score on this trace, if that is already known."""
        target, best = self.target, self.run(AlwaysOn(), trace)
        if target.mean_delay_ms is None:
            baseline = baseline or self.score(self.baseline, trace)
        return Goal(
            five_qi=target.five_qi,
            budget_ms=target.radio_budget_ms,
            dl_share=min(target.share, best.dl_within_budget),
            ul_share=min(target.share, best.ul_within_budget),
            max_sleep_ms=self.max_sleep_ms,
            mean_delay_ms=target.mean_delay_cap_ms(baseline.mean_delay_ms if baseline else 0),
        )


def at_offsets(policy: Policy) -> list[Policy]:
    """`policy` at each offset that it is scored over. One that follows no grid has just itself."""
    if isinstance(policy, OnGrid):
        return [policy.at_offset(offset) for offset in spread_offsets(policy.offsets)]
    return [policy]


def _combined(key: str, values: list[Any]) -> Any:
    first = values[0]
    if key == "settings" or all(value == first for value in values):
        return first
    if isinstance(first, dict):
        return {name: _combined(name, [value[name] for value in values]) for name in first}
    return _WORST.get(key, fmean)(values)
