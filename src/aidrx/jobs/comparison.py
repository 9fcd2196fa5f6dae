"""The outcome of `compare`: each policy's score, and the advice that follows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aidrx._tables import flat_table
from aidrx.engine.contract import needs
from aidrx.jobs.displayed import Displayed
from aidrx.policies.reference import Fixed
from aidrx.predictors import PredictorScore
from aidrx.radio.legal import RELEASES
from aidrx.scoring.offsets import is_aligned
from aidrx.scoring.score import Entry, Point, saving
from aidrx.scoring.setup import Setup
from aidrx.scoring.target import Limits
from aidrx.summary.blocks import Code
from aidrx.summary.summary import Summary
from aidrx.summary.tables import BOUND_MEANS
from aidrx.summary.wording import change, less_power
from aidrx.trace import Trace
from aidrx.tuning.advice import WORTHWHILE_SAVING

if TYPE_CHECKING:
    import polars as pl

# A common value of the timer that releases a silent UE to RRC_IDLE: an assumption.
RELEASE_AFTER_S = 10
_SHARED_KEYS = ("trace", "cell", "seed", "start_s", "power_unit", "budget_ms")


@dataclass(frozen=True, kw_only=True)
class BoundEntry:
    """The least power that any schedule could meet the target with. It is no policy, and has no run."""

    mean_power: float
    price: float
    name = "bound"
    meets_target = yardstick = True

    def to_dict(self, like: Entry) -> dict[str, Any]:
        """With the keys of a policy's entry, and None for each figure that only a run has."""
        keys = {
            key: dict.fromkeys(value) if isinstance(value, dict) else value if key in _SHARED_KEYS else None
            for key, value in like.to_dict().items()
            if key != "worst_offset"
        }
        return keys | {
            "policy": self.name,
            "settings": {"price": self.price},
            "needs": "knowledge of the future",
            "mean_power": self.mean_power,
            "offsets": 1,
            "description": BOUND_MEANS,
            "meets_target": True,
            "misses": [],
            "yardstick": True,
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Displayed):
    """All figures are from the second half of `trace`. Index it by a policy's name for that policy's entry."""

    trace: Trace
    setup: Setup
    limits: Limits
    scored: tuple[Entry, ...]
    bound: BoundEntry | None = None
    accuracy: PredictorScore | None = None
    """Of the predictor behind `ai-drx`."""
    front: tuple[Point, ...] = ()
    """The fixed settings that no other beats in both power and mean delay on the scored half, by rising delay."""
    later_releases: Mapping[int, Entry]
    """What `tuned` would be with each release that the gNB lacks. They are named `tuned-rel16` and so on."""
    with_rrc_release: tuple[Entry, ...] = ()
    """`baseline` and `tuned`, released to idle after 10 s of silence, if much of the capture lies beyond that."""
    notes: tuple[str, ...] = ()

    @property
    def entries(self) -> tuple[Entry | BoundEntry, ...]:
        return (*self.scored, self.bound) if self.bound else self.scored

    def __getitem__(self, name: str) -> Any:
        return {entry.name: entry for entry in self.entries}[name]

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.entries)} policies. {self.verdict}>"

    def _deployable(self, entry: Entry) -> bool:
        return entry.name == "baseline" or not self.setup.gnb.refusal(entry.policy)

    def _best(self, deployable: bool) -> Entry | None:
        fit = [
            e for e in self.scored if e.meets_target and not e.yardstick and self._deployable(e) == deployable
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
        return self.setup.gnb.title

    @property
    def text(self) -> str | None:
        """`recommended` as the gNB takes it, if it is a fixed setting."""
        cell, gnb, policy = self.setup.cell, self.setup.gnb, self.recommended and self.recommended.policy
        return (
            gnb.text(policy, cell) if isinstance(policy, Fixed) and not gnb.objection(policy, cell) else None
        )

    @property
    def release_lines(self) -> list[str]:
        """For each later release, a sentence on what it would add to `tuned`."""
        lines, previous = [], self["tuned"].policy.settings() if self.later_releases else None
        for release, entry in self.later_releases.items():
            effect = f"use {less_power(self.saving(entry, 'tuned'))} than tuned, at {entry.policy.describe()}"
            effect += "" if entry.meets_target else f", but miss the target with {entry.misses[0]}"
            same, previous = entry.policy.settings() == previous, entry.policy.settings()
            lines.append(f"Rel-{release} ({RELEASES[release]}) would {'add nothing' if same else effect}.")
        return lines

    @property
    def rrc_release_line(self) -> str | None:
        if not self.with_rrc_release:
            return None
        figures = "; ".join(
            f"{entry.name} would use {entry.mean_power:,.2f} ({change(self.saving(entry, entry.name))}), "
            f"with delays of up to {entry.score.figures.dl_delay_ms.max:,.0f} ms"
            for entry in self.with_rrc_release
        )
        return f"Much of the capture is silent. With RRC release after {RELEASE_AFTER_S} s, {figures}."

    def saving(self, entry: Entry, against: str = "baseline") -> float:
        """The share of another policy's power that `entry` saves."""
        return saving(entry.mean_power, self[against].mean_power)

    @property
    def verdict(self) -> str:
        """One sentence: what to use, and what it saves."""
        best, baseline = self.recommended, self["baseline"]
        if best is None:
            return f"Nothing that the gNB can run meets the target; the baseline has {baseline.misses[0]}."
        delay = f"at a mean downlink delay of {best.mean_delay_ms:.1f} ms"
        if best is baseline:
            saves = ""
            if any(
                entry.name == "always-on" and entry.mean_power > best.mean_power for entry in self.entries
            ):
                saves = f"it saves {self.saving(best, 'always-on'):.0%} of the power of no DRX {delay}, and "
            return (
                f"Keep the baseline ({best.policy.describe()}): {saves}"
                "nothing else that the gNB can run does better within the target."
            )
        saving = self.saving(best)
        change = f"saves {saving:.0%} of" if saving >= 0 else f"meets the target, for {-saving:.0%} more than"
        delay += "; it needs a gNB that aligns to the traffic" * is_aligned(best.policy)
        return f"Use {best.name} ({best.policy.describe()}): it {change} the baseline's power, {delay}."

    @property
    def research_verdict(self) -> str | None:
        if (best := self.best_research) is None:
            return None
        power = less_power(self.saving(best))
        return f"The best of the rest is {best.name}, with {power} than the baseline; it needs {needs(best.policy)}."

    @property
    def summary(self) -> Summary:
        best, scored, accuracy = self.recommended, self.trace.halves()[1], self.accuracy
        remarks = (
            accuracy and f"The predictor of ai-drx: {accuracy}",
            *self.notes,
            *self.release_lines,
            self.rrc_release_line,
            self.research_verdict,
        )
        return Summary(
            job="compare",
            traces=(self.trace,),
            scored=(scored,),
            scope=f"policies learn on the first half, and are scored on the second ({len(scored):,} packets)",
            setup=self.setup,
            limits=self.limits,
            verdict=self.verdict,
            remarks=[remark for remark in remarks if remark],
            points=self.scored,
            focus=best.name if best else "baseline",
            against="baseline",
            advised=best is not None,
            bound_power=self.bound.mean_power if self.bound else None,
            front=self.front,
            settings=Code(title=self.format, text=self.text.rstrip()) if self.text else None,
        )

    def _results(self) -> list[dict[str, Any]]:
        return [
            *(entry.to_dict() for entry in self.scored),
            *([self.bound.to_dict(self["baseline"])] if self.bound else []),
        ]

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
            "target": self.limits.to_dict(),
            "recommended": recommended and recommended.name,
            "best_research": research and research.name,
            "verdict": self.verdict,
            "results": self._results(),
            "for": self.setup.gnb.kind,
            "release": self.setup.gnb.release,
            "text": self.text,
            "later_releases": [entry.to_dict() for entry in self.later_releases.values()],
            "with_rrc_release": [entry.to_dict() for entry in self.with_rrc_release],
            "front": [point.to_dict() for point in self.front],
            "predictor": self.accuracy and self.accuracy.to_dict(),
            "notes": list(self.notes),
        }

    def table(self) -> "pl.DataFrame":
        """One row for each policy."""
        return flat_table(self._results())
