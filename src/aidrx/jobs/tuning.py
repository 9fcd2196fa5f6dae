"""The outcome of `tune`: what to run, what it saves, and the text to paste."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from aidrx._files import PathLike, open_output
from aidrx._tables import flat_table
from aidrx.errors import InputError
from aidrx.gnb.known import check_settings_name
from aidrx.jobs.displayed import Displayed
from aidrx.policies.reference import Fixed
from aidrx.scoring.offsets import is_aligned
from aidrx.scoring.score import Point, saving
from aidrx.scoring.setup import Setup
from aidrx.scoring.target import Limits
from aidrx.summary.blocks import Code
from aidrx.summary.summary import Summary
from aidrx.trace import Trace
from aidrx.tuning.advice import CONFIDENCE, HeldOut, Outcome

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True, repr=False)
class Tuning(Displayed):
    """The figures of each `Point` are for all of `traces`; those of `held_out` are for traffic not tuned on."""

    traces: tuple[Trace, ...]
    setup: Setup
    limits: tuple[Limits, ...]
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
    def tightest(self) -> Limits:
        return min(self.limits, key=lambda each: each.mean_delay_ms)

    @property
    def recommended(self) -> Point | None:
        """`best` or `baseline`; None if there is no sound advice and the baseline misses the target."""
        if self.outcome == "change":
            return self.best
        return self.baseline if self.baseline.meets_target else None

    @property
    def saving(self) -> float:
        """The share of the baseline's power that `recommended` saves on the traffic that it was fitted to."""
        return saving((self.recommended or self.baseline).mean_power, self.baseline.mean_power)

    @property
    def format(self) -> str:
        """What `text` is, in words."""
        return self.setup.gnb.title

    @property
    def text(self) -> str | None:
        """`recommended` as the gNB takes it."""
        cell, gnb, policy = self.setup.cell, self.setup.gnb, self.recommended and self.recommended.policy
        return (
            gnb.text(policy, cell) if isinstance(policy, Fixed) and not gnb.objection(policy, cell) else None
        )

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write `text`. It replaces a file that aidrx did not write only with `force`."""
        if self.text is None:
            raise InputError(f"there is no setting to write to {path}")
        check_settings_name(path, self.setup.gnb)
        with open_output(path, "setting", self.inputs, force=force) as file:
            file.write(self.text.encode())

    @property
    def verdict(self) -> str:
        """One sentence: what to use, and what it saves."""
        best, held, current = self.best, self.held_out, self.baseline.policy.describe()
        figures = f"a mean downlink delay of {best.mean_delay_ms:.1f} ms"
        if self.outcome == "unmet":
            return (
                f"Nothing that the gNB can run meets the target; the nearest is {best.policy.describe()}, with "
                f"{figures} and {best.within_budget:.1%} of packets within {self.setup.target.radio_budget_ms:g} ms."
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

    @property
    def summary(self) -> Summary:
        changes = self.outcome == "change"
        name = "tuned" if changes else "nearest" if self.outcome == "unmet" else "unproven"
        points = {"baseline": self.baseline, "unaligned": self.unaligned}
        points[name] = None if self.best.policy == self.baseline.policy else self.best
        by_limit = sorted(zip(self.limits, self.traces, strict=True), key=lambda each: each[0].mean_delay_ms)
        front = (
            "The front has the least power for each delay on this very traffic. Advice keeps a margin from it, so "
            "that it holds on other traffic."
        )
        return Summary(
            job="tune",
            traces=self.traces,
            scored=tuple(trace for _, trace in by_limit),
            scope="figures are from the traffic tuned on",
            setup=self.setup,
            limits=self.tightest,
            verdict=self.verdict,
            remarks=[front, *self.notes],
            points=tuple(replace(point, name=name) for name, point in points.items() if point),
            focus=name if changes else "baseline",
            against="baseline",
            advised=self.recommended is not None and self.outcome != "too-short",
            front=self.front,
            settings=Code(title=self.format, text=self.text.rstrip()) if self.text and changes else None,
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
            "target": self.tightest.to_dict(),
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
