"""The outcome of `compare`: each policy's score, and the advice that follows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aidrx._notebook import Displayed
from aidrx.engine.result import needs
from aidrx.exporters.gnb_settings import FORMATS, objection, settings_text
from aidrx.exporters.tables import flat_table
from aidrx.policies.baseline import Fixed
from aidrx.predictors import PredictorScore
from aidrx.scoring.setup import Goal, Score, Setup, is_aligned
from aidrx.trace import Trace
from aidrx.tuning.advice import WORTHWHILE_SAVING
from aidrx.tuning.front import Point

if TYPE_CHECKING:
    import polars as pl

# They have seen the scored traffic, so they measure the others and are never advised.
YARDSTICKS = ("hindsight", "bound")
# A common value of the timer that releases a silent UE to RRC_IDLE: an assumption.
RELEASE_AFTER_S = 10
_FEATURES = {
    15: "in full, with the short cycle",
    16: "wake-up signal",
    17: "PDCCH skipping",
    18: "cycles for XR",
}


@dataclass(frozen=True, kw_only=True)
class Entry:
    score: Score
    misses: tuple[str, ...]
    """The parts of the target that it misses, in words."""

    @property
    def name(self) -> str:
        return self.score.policy.name

    @property
    def mean_power(self) -> float:
        return self.score.mean_power

    @property
    def meets_target(self) -> bool:
        return not self.misses

    @property
    def yardstick(self) -> bool:
        return self.name in YARDSTICKS

    def to_dict(self) -> dict[str, Any]:
        return self.score.to_dict() | {
            "description": self.score.policy.describe(),
            "meets_target": self.meets_target,
            "misses": list(self.misses),
            "yardstick": self.yardstick,
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Displayed):
    """All figures are from the second half of `trace`. Index it by a policy's name for that policy's entry."""

    trace: Trace
    setup: Setup
    goal: Goal
    entries: tuple[Entry, ...]
    accuracy: PredictorScore | None = None
    """Of the predictor behind `ai-drx`."""
    front: tuple[Point, ...] = ()
    """The fixed settings that no other beats in both power and mean delay on the scored half, by rising delay."""
    later_releases: tuple[Entry, ...] = ()
    """What `tuned` would be with each release that the gNB lacks. They are named `tuned-rel16` and so on."""
    with_rrc_release: tuple[Entry, ...] = ()
    """`baseline` and `tuned`, released to idle after 10 s of silence, if much of the capture lies beyond that."""
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Entry:
        return {entry.name: entry for entry in self.entries}[name]

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.entries)} policies. {self.verdict}>"

    def _deployable(self, entry: Entry) -> bool:
        return entry.name == "baseline" or self.setup.can_run(entry.score.policy)

    def _best(self, deployable: bool) -> Entry | None:
        fit = [
            e
            for e in self.entries
            if e.meets_target and not e.yardstick and self._deployable(e) == deployable
        ]
        return min(fit, key=lambda entry: entry.mean_power, default=None)

    @property
    def recommended(self) -> Entry | None:
        """The least power that meets the target and that the gNB can run. `baseline` is "keep your settings"."""
        best, baseline = self._best(deployable=True), self["baseline"]
        return baseline if best and baseline.meets_target and self.saving(best) < WORTHWHILE_SAVING else best

    @property
    def best_research(self) -> Entry | None:
        """The same among the policies that the gNB cannot run."""
        return self._best(deployable=False)

    @property
    def format(self) -> str:
        """What `text` is, in words."""
        return FORMATS[self.setup.gnb.kind].title

    @property
    def text(self) -> str | None:
        """`recommended` as the gNB takes it, if it is a fixed setting."""
        cell, gnb, policy = (
            self.setup.cell,
            self.setup.gnb,
            self.recommended and self.recommended.score.policy,
        )
        if not isinstance(policy, Fixed) or objection(policy, cell, gnb):
            return None
        return settings_text(policy, cell, gnb)

    @property
    def release_lines(self) -> list[str]:
        """For each later release, a sentence on what it would add to `tuned`."""
        lines, before = [], "tuned"
        previous = self[before].score.policy.settings() if self.later_releases else None
        for entry in self.later_releases:
            policy, release = entry.score.policy, int(entry.name[-2:])
            line = f"Rel-{release} ({_FEATURES[release]})"
            if policy.settings() == previous:
                lines.append(f"{line} would add nothing.")
                continue
            saving, previous = self.saving(entry, before), policy.settings()
            line += f" would use {abs(saving):.0%} {'less' if saving >= 0 else 'more'} power than tuned"
            missed = "" if entry.meets_target else f", but miss the target with {entry.misses[0]}"
            lines.append(f"{line}, at {policy.describe()}{missed}.")
        return lines

    @property
    def rrc_release_line(self) -> str | None:
        if not self.with_rrc_release:
            return None
        figures = "; ".join(
            f"{entry.name} would use {entry.mean_power:,.2f} ({-self.saving(entry, entry.name):+.0%}), "
            f"with delays of up to {entry.score.figures['dl_delay_ms']['max']:,.0f} ms"
            for entry in self.with_rrc_release
        )
        return f"Much of the capture is silent. With RRC release after {RELEASE_AFTER_S} s, {figures}."

    def saving(self, entry: Entry, against: str = "baseline") -> float:
        """The share of another policy's power that `entry` saves."""
        return 1 - entry.mean_power / (self[against].mean_power or 1)

    @property
    def verdict(self) -> str:
        """One sentence: what to use, and what it saves."""
        best, baseline = self.recommended, self["baseline"]
        if best is None:
            return f"Nothing that the gNB can run meets the target; the baseline has {baseline.misses[0]}."
        delay = f"at a mean downlink delay of {best.score.mean_delay_ms:.1f} ms"
        if best is baseline:
            saves = ""
            if any(
                entry.name == "always-on" and entry.mean_power > best.mean_power for entry in self.entries
            ):
                saves = f"it saves {self.saving(best, 'always-on'):.0%} of the power of no DRX {delay}, and "
            return (
                f"Keep the baseline ({best.score.policy.describe()}): {saves}"
                "nothing else that the gNB can run does better within the target."
            )
        saving = self.saving(best)
        change = f"saves {saving:.0%} of" if saving >= 0 else f"meets the target, for {-saving:.0%} more than"
        delay += "; it needs a gNB that aligns to the traffic" * is_aligned(best.score.policy)
        return f"Use {best.name} ({best.score.policy.describe()}): it {change} the baseline's power, {delay}."

    @property
    def research_verdict(self) -> str | None:
        if (best := self.best_research) is None:
            return None
        saving = self.saving(best)
        change = f"{abs(saving):.0%} {'less' if saving >= 0 else 'more'} power than the baseline"
        return f"The best of the rest is {best.name}, with {change}; it needs {needs(best.score.policy)}."

    def to_dict(self) -> dict[str, Any]:
        recommended, research, scored = self.recommended, self.best_research, self.trace.halves()[1]
        return {
            "trace": self.trace.origin.name,
            "generated": self.trace.origin.generated,
            "cell": self.setup.cell.name,
            "seed": self.setup.seed,
            "scored": {
                "start_s": scored.start_ns / 1e9,
                "end_s": scored.end_ns / 1e9,
                "packets": len(scored),
            },
            "target": self.goal.to_dict(),
            "recommended": recommended and recommended.name,
            "best_research": research and research.name,
            "verdict": self.verdict,
            "results": [entry.to_dict() for entry in self.entries],
            "for": self.setup.gnb.kind,
            "release": self.setup.gnb.release,
            "text": self.text,
            "later_releases": [entry.to_dict() for entry in self.later_releases],
            "with_rrc_release": [entry.to_dict() for entry in self.with_rrc_release],
            "front": [point.to_dict() for point in self.front],
            "predictor": self.accuracy and self.accuracy.to_dict(),
            "notes": list(self.notes),
        }

    def table(self) -> "pl.DataFrame":
        """One row for each policy."""
        return flat_table(entry.to_dict() for entry in self.entries)
