"""The outcome of `compare`: each policy's score, and the advice that follows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aidrx.engine.result import needs
from aidrx.exporters.tables import flat_table
from aidrx.predictors import PredictorScore
from aidrx.trace import Trace
from aidrx.tuning.scoring import Goal, Score, Setup

if TYPE_CHECKING:
    import polars as pl

# They have seen the scored traffic, so they measure the others and are never advised.
YARDSTICKS = ("hindsight", "bound")
# A change that saves less than this is not worth making: an assumption.
WORTHWHILE_SAVING = 0.01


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
class Comparison:
    """All figures are from the second half of `trace`. Index it by a policy's name for that policy's entry."""

    trace: Trace
    setup: Setup
    goal: Goal
    entries: tuple[Entry, ...]
    accuracy: PredictorScore | None = None
    """Of the predictor behind `ai-drx`."""
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Entry:
        return {entry.name: entry for entry in self.entries}[name]

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.entries)} policies. {self.verdict}>"

    def _deployable(self, entry: Entry) -> bool:
        return entry.name == "baseline" or entry.score.policy.release == 15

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
            if any(entry.name == "always-on" for entry in self.entries):
                saves = f"it saves {self.saving(best, 'always-on'):.0%} of the power of no DRX {delay}, and "
            return (
                f"Keep the baseline ({best.score.policy.describe()}): {saves}"
                "nothing else that the gNB can run does better within the target."
            )
        saving = self.saving(best)
        change = f"saves {saving:.0%} of" if saving >= 0 else f"meets the target, for {-saving:.0%} more than"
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
            "predictor": self.accuracy and self.accuracy.to_dict(),
            "notes": list(self.notes),
        }

    def table(self) -> "pl.DataFrame":
        """One row for each policy."""
        return flat_table(entry.to_dict() for entry in self.entries)
