"""Scoring a policy fairly, and judging it against the target."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any, cast

from aidrx.engine.contract import OnGrid, Policy
from aidrx.engine.result import Result
from aidrx.engine.run import Run
from aidrx.errors import InputError
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.baseline import Fixed
from aidrx.policies.cdrx import Cdrx, refusal
from aidrx.radio.cell import Cell
from aidrx.radio.gnb import Gnb
from aidrx.radio.qos import Target
from aidrx.scoring.chains import round_trip_ms
from aidrx.scoring.offsets import spread_offsets
from aidrx.trace import Trace

# Where the target would be just what the link gives without DRX, in late packets or in mean delay, it is this
# many times that. Without some room, a few packets delayed by one slot would rule out all DRX. An assumption.
LINK_LIMIT_TOLERANCE = 1.01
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
    worst: Result | None
    """The run with the fewest packets within budget, and then the highest mean delay. `bound` has no run."""
    powers: tuple[float, ...]
    """The mean power at each offset."""

    @property
    def run(self) -> Result:
        if self.worst is None:
            raise InputError(f"{self.policy.name} is a yardstick, with no run behind it")
        return self.worst

    @property
    def mean_power(self) -> float:
        return float(self.figures["mean_power"])

    @property
    def mean_delay_ms(self) -> float:
        return float(self.figures["dl_delay_ms"]["mean"])

    def of(self, policy: Fixed) -> "Score":
        """This score, for the same setting under another name."""
        worst = replace(self.run, policy=replace(cast(Fixed, self.run.policy), name=policy.name))
        return replace(self, policy=policy, figures=self.figures | {"policy": policy.name}, worst=worst)

    def to_dict(self) -> dict[str, Any]:
        scored = self.figures | {"settings": self.policy.settings(), "offsets": len(self.powers)}
        if len(self.powers) > 1:
            scored["worst_offset"] = {
                "start_offset_ms": self.run.policy.settings().get("start_offset_ms", 0),
                "mean_power": self.run.mean_power,
                "dl_delay_ms": asdict(self.run.dl_delay_ms),
                "within_budget": self.run.within_budget,
            }
        return scored


@dataclass(frozen=True, kw_only=True)
class Goal:
    """A target worked out for one trace in one cell."""

    five_qi: int
    interactive: bool = False
    budget_ms: float
    dl_share: float
    ul_share: float
    max_sleep_ms: float
    aligned_max_sleep_ms: float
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
        policy = score.policy
        if isinstance(policy, Cdrx) and policy.strands_ues(score.run.cell):
            missed.append("on-durations that have no downlink slot at some offsets")
        cap_ms = self.aligned_max_sleep_ms if is_aligned(policy) else self.max_sleep_ms
        if figures["longest_sleep_ms"] > cap_ms + _ROUNDING:
            missed.append(f"sleeps of {figures['longest_sleep_ms']:g} ms, over {cap_ms:g}")
        if score.mean_delay_ms > self.mean_delay_ms + _ROUNDING:
            missed.append(f"a mean delay of {score.mean_delay_ms:.1f} ms, over {self.mean_delay_ms:.1f}")
        return missed


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The conditions that all policies of one job share."""

    cell: Cell
    target: Target = field(default_factory=Target)
    baseline: Fixed
    gnb: Gnb = field(default_factory=Gnb)
    seed: int = 0
    round_trip_ms: float = 0
    """Of the traffic's chains of requests, if it shows any."""

    def suited_to(self, *traces: Trace) -> "Setup":
        """With the target settled as interactive or not by the traffic to be learnt from, unless the user has."""
        if self.target.interactive is False:
            return self
        found = [each for each in map(round_trip_ms, traces) if each is not None]
        target = replace(self.target, interactive=self.target.interactive or bool(found))
        return replace(self, target=target, round_trip_ms=max(found, default=0))

    @property
    def max_sleep_ms(self) -> float:
        return self.target.sleep_cap_ms(self.cell.harq_turnaround_ms)

    @property
    def aligned_max_sleep_ms(self) -> float:
        """A sleep that is aligned to fall between the packets need leave no room for a retransmission."""
        return self.target.sleep_cap_ms(0)

    def can_run(self, policy: Policy) -> bool:
        """Whether the user's gNB can."""
        if policy.release is None or policy.release > self.gnb.release:
            return False
        if self.gnb.kind == "nr" or isinstance(policy, AlwaysOn):
            return True
        return isinstance(policy, Cdrx) and not refusal(policy, self.gnb)

    def run(self, policy: Policy, trace: Trace, *, timeline: bool = False) -> Result:
        return Run(policy, trace, self.cell, seed=self.seed, timeline=timeline).finish(
            self.target.radio_budget_ms
        )

    def score(self, policy: Policy, trace: Trace, *, workers: int = 1) -> Score:
        """Run `policy` at each offset that the gNB might pick."""
        variants = at_offsets(policy, self.cell)
        worst, figures = None, []

        def run(variant: Policy) -> tuple[Result, dict[str, Any]]:
            result = self.run(variant, trace)
            return result, result.to_dict()

        with ThreadPoolExecutor(workers) as pool:
            each: Any = pool.map if min(workers, len(variants)) > 1 else map
            for result, found in each(run, variants):
                figures.append(found)
                worst = max(
                    worst or result, result, key=lambda one: (-one.within_budget, one.dl_delay_ms.mean)
                )
        assert worst is not None
        powers = tuple(each["mean_power"] for each in figures)
        return Score(policy=policy, figures=_combined("", figures), worst=worst, powers=powers)

    def goal(self, trace: Trace, baseline: Score | None = None) -> Goal:
        """`baseline` is the baseline's score on this trace, if that is already known."""
        target, best = self.target, self.run(AlwaysOn(), trace)
        if target.mean_delay_ms is None:
            baseline = baseline or self.score(self.baseline, trace)
        baseline_ms = max(
            baseline.mean_delay_ms if baseline else 0, best.dl_delay_ms.mean * LINK_LIMIT_TOLERANCE
        )
        return self.goal_from(best.dl_within_budget, best.ul_within_budget, baseline_ms)

    def goal_from(self, dl_share: float, ul_share: float, baseline_delay_ms: float) -> Goal:
        """From the shares that are within budget without DRX, and the mean downlink delay not to exceed."""
        target = self.target
        return Goal(
            five_qi=target.five_qi,
            interactive=bool(target.interactive),
            budget_ms=target.radio_budget_ms,
            dl_share=min(target.share, max(1 - (1 - dl_share) * LINK_LIMIT_TOLERANCE, 0)),
            ul_share=min(target.share, max(1 - (1 - ul_share) * LINK_LIMIT_TOLERANCE, 0)),
            max_sleep_ms=self.max_sleep_ms,
            aligned_max_sleep_ms=self.aligned_max_sleep_ms,
            mean_delay_ms=target.mean_delay_cap_ms(baseline_delay_ms),
        )


def is_aligned(policy: Policy) -> bool:
    return isinstance(policy, Cdrx) and policy.aligned


def scored_offsets(policy: Policy, cell: Cell) -> Sequence[int]:
    """The offsets that `policy` is scored over. There are none if it follows no grid, or is aligned.

    An offset at which the UE is out of reach has no figures. It is left out here, and `Goal` names the fault.
    """
    if not isinstance(policy, Cdrx | OnGrid) or is_aligned(policy):
        return ()
    offsets = spread_offsets(policy.offsets)
    if isinstance(policy, Cdrx) and cell.slots(policy.on_duration_ms) <= max(cell.to_dl):
        return [offset for offset in offsets if policy.reaches_ue(cell, offset)] or offsets
    return offsets


def at_offsets(policy: Policy, cell: Cell) -> list[Policy]:
    """`policy` at each offset that it is scored over, or else just itself."""
    return [cast(OnGrid, policy).at_offset(offset) for offset in scored_offsets(policy, cell)] or [policy]


def _combined(key: str, values: list[Any]) -> Any:
    first = values[0]
    if key == "settings" or all(value == first for value in values):
        return first
    if isinstance(first, dict):
        return {name: _combined(name, [value[name] for value in values]) for name in first}
    return _WORST.get(key, fmean)(values)
