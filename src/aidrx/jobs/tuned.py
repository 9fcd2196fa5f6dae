"""The outcome of `tune`: what to run, what it saves, and the text to paste."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aidrx._files import PathLike
from aidrx._notebook import Displayed
from aidrx.errors import InputError
from aidrx.exporters.gnb_settings import FORMATS, objection, settings_text, write_settings
from aidrx.exporters.tables import flat_table
from aidrx.scoring.setup import Goal, Setup, is_aligned
from aidrx.trace import Trace
from aidrx.tuning.advice import CONFIDENCE, HeldOut, Outcome
from aidrx.tuning.front import Point

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True, repr=False)
class Tuning(Displayed):
    """The figures of each `Point` are for all of `traces`; those of `held_out` are for traffic not tuned on."""

    traces: tuple[Trace, ...]
    setup: Setup
    goals: tuple[Goal, ...]
    """One for each trace: each must meet the target by itself."""
    outcome: Outcome
    """To "change" the settings or "keep" them; or the traffic is "too-short"; or the target is "unmet"."""
    baseline: Point
    best: Point
    """The best that was found, advised or not. If nothing meets the target, the nearest."""
    held_out: HeldOut | None
    front: tuple[Point, ...]
    """For each mean delay, the least power, by rising delay. These have no margin."""
    unaligned: Point | None = None
    """If the advice is aligned to the traffic, that for a gNB that cannot align."""
    shortfall: str | None = None
    """What the traffic lacks, if it is too short."""
    notes: tuple[str, ...] = ()
    inputs: tuple[PathLike, ...] = ()
    """The files that were read, which `save` never replaces."""

    def __repr__(self) -> str:
        return f"<Tuning. {self.verdict}>"

    @property
    def goal(self) -> Goal:
        """The tightest."""
        return min(self.goals, key=lambda goal: goal.mean_delay_ms)

    @property
    def recommended(self) -> Point | None:
        """`best` or `baseline`; None if there is no sound advice and the baseline misses the target."""
        if self.outcome == "change":
            return self.best
        return self.baseline if self.baseline.meets_target else None

    @property
    def saving(self) -> float:
        """The share of the baseline's power that `recommended` saves on the traffic that it was fitted to."""
        return 1 - (self.recommended or self.baseline).mean_power / (self.baseline.mean_power or 1)

    @property
    def format(self) -> str:
        """What `text` is, in words."""
        return FORMATS[self.setup.gnb.kind].title

    @property
    def text(self) -> str | None:
        """`recommended` as the gNB takes it."""
        cell, gnb, point = self.setup.cell, self.setup.gnb, self.recommended
        return (
            None
            if not point or objection(point.policy, cell, gnb)
            else settings_text(point.policy, cell, gnb)
        )

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write `text`. It replaces a file that aidrx did not write only with `force`."""
        if self.text is None:
            raise InputError(f"there is no setting to write to {path}")
        write_settings(self.text, path, self.setup.gnb, self.inputs, force=force)

    @property
    def verdict(self) -> str:
        """One sentence: what to use, and what it saves."""
        best, held, current = self.best, self.held_out, self.baseline.policy.describe()
        figures = f"a mean downlink delay of {best.mean_delay_ms:.1f} ms"
        if self.outcome == "unmet":
            return (
                f"Nothing that the gNB can run meets the target; the nearest is {best.policy.describe()}, with "
                f"{figures} and {best.within_budget:.1%} of packets within {self.goal.budget_ms:g} ms."
            )
        if self.outcome == "too-short" or held is None:
            return f"The capture is too short to advise a change: it has {self.shortfall}."
        interval = f"{CONFIDENCE:.0%} interval {held.saving_low:.0%} to {held.saving_high:.0%}"
        if self.outcome == "keep":
            if best.policy == self.baseline.policy:
                return (
                    f"Keep your settings ({current}): nothing saves power and stays safely within the target."
                )
            fault = f"saved {held.saving:.0%} ({interval})" if held.meets_target else "missed the target"
            return (
                f"Keep your settings ({current}): on traffic that they were not tuned on, tuned ones {fault}."
            )
        effect = f"tuning saved {held.saving:.0%} of the baseline's power ({interval})"
        if held.saving < 0:
            effect = f"that cost {-held.saving:.0%} more power"
        why = "" if self.baseline.meets_target else " the baseline misses the target and this meets it;"
        needs = "; it needs a gNB that aligns to the traffic" if is_aligned(best.policy) else ""
        return (
            f"Use {best.policy.describe()}:{why} on traffic that it was not tuned on, {effect}, "
            f"at a mean downlink delay of {held.mean_delay_ms:.1f} ms{needs}."
        )

    def to_dict(self) -> dict[str, Any]:
        setup, recommended = self.setup, self.recommended
        unit_mw, duration_s = setup.cell.power.unit == "mW", sum(trace.duration_s for trace in self.traces)

        def figures(point: Point | None) -> dict[str, Any] | None:
            energy_mwh = point.mean_power * duration_s / 3600 if point and unit_mw else None
            return point.to_dict() | {"energy_mwh": energy_mwh} if point else None

        return {
            "traces": [trace.origin.name for trace in self.traces],
            "cell": setup.cell.name,
            "for": setup.gnb.kind,
            "release": setup.gnb.release,
            "seed": setup.seed,
            "power_unit": setup.cell.power.unit,
            "target": self.goal.to_dict(),
            "outcome": self.outcome,
            "verdict": self.verdict,
            "recommended": figures(recommended),
            "needs_alignment": bool(recommended and is_aligned(recommended.policy)),
            "baseline": figures(self.baseline),
            "best": figures(self.best),
            "unaligned": figures(self.unaligned),
            "held_out": self.held_out and self.held_out.to_dict(),
            "text": self.text,
            "front": [point.to_dict() for point in self.front],
            "notes": list(self.notes),
        }

    def table(self) -> "pl.DataFrame":
        """One row for each setting of the front."""
        return flat_table(point.to_dict() for point in self.front)
