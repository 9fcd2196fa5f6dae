"""A policy's figures over all the offsets that the gNB might give it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Any

from aidrx.engine.contract import Policy
from aidrx.engine.figures import Delays, Figures
from aidrx.engine.result import Result
from aidrx.scoring.services import ClassFigures, Service

_SHARES = "within_budget", "dl_within_budget", "ul_within_budget"
# These figures are the worst offset's. Any other is averaged over the offsets.
_WORST = dict.fromkeys(("p98", "max", "longest_sleep_ms"), max) | dict.fromkeys(_SHARES, min)


def saving(power: float, against: float) -> float:
    """The share of the power `against` that is saved. It is negative if more is used."""
    return 1 - power / against if against else 0.0


@dataclass(frozen=True, kw_only=True)
class Score:
    """Power and mean delays are averages; the share within budget, p98 and the maximum are the worst offset's."""

    policy: Policy
    figures: Figures
    run: Result
    """The run with the fewest packets within budget, and then the highest mean delay."""
    offsets: int
    classes: tuple[Figures, ...] = ()
    """Of each class, if there are classes. The shares within budget of `figures` are then the worst class's."""

    @classmethod
    def of(cls, policy: Policy, runs: Iterable[Result], classes: Sequence[Service] = ()) -> "Score":
        """Each run holds every packet's delay, so only the worst is kept."""
        rows: list[list[Figures]] = []

        def badness(run: Result) -> tuple[float, float]:
            figures, parts = run.figures, [each.part_of(run).figures for each in classes]
            if parts:
                shares = {name: min(getattr(part, name) for part in parts) for name in _SHARES}
                figures = replace(figures, **shares)
            rows.append([figures, *parts])
            return -figures.within_budget, figures.dl_delay_ms.mean

        worst = max(runs, key=badness)
        figures, *parts = (_combined("", list(column)) for column in zip(*rows, strict=True))
        figures = replace(figures, **worst.cell.power.drain(figures.mean_power, figures.duration_s))
        return cls(policy=policy, figures=figures, run=worst, offsets=len(rows), classes=tuple(parts))

    @property
    def mean_power(self) -> float:
        return self.figures.mean_power

    @property
    def mean_delay_ms(self) -> float:
        return self.figures.dl_delay_ms.mean

    def to_dict(self) -> dict[str, Any]:
        run = self.run
        scored = (
            run.to_dict()
            | asdict(self.figures)
            | {"settings": self.policy.settings(), "offsets": self.offsets}
        )
        if self.offsets > 1:
            scored["worst_offset"] = {
                "start_offset_ms": run.policy.settings().get("start_offset_ms", 0),
                "mean_power": run.mean_power,
                "dl_delay_ms": asdict(run.dl_delay_ms),
                "within_budget": run.within_budget,
            }
        return scored


@dataclass(frozen=True, kw_only=True)
class Point:
    """The few figures that the target and the advice rest on, averaged over the offsets."""

    name: str
    policy: Policy
    mean_power: float
    mean_delay_ms: float
    """Of the downlink."""
    within_budget: float
    """At the worst offset, in the worse direction."""
    misses: Sequence[str]
    """The parts of the target that it misses, in words."""
    slowdown: float | None = None
    """How much longer its exchanges take than under the reference, in the worst class and capture. 0.1 is 10%."""
    classes: tuple[ClassFigures, ...] = ()
    unsafe: str | None = None
    """Why it is unsafe on the gNB, with the user's other keys as they stand."""
    faults: Sequence[str] = ()
    """What else rules it out as advice, in words: a miss at the other load, a slow transfer, a timer below a floor."""
    x55_saving: float | None = None
    """The share of the baseline's power that a fixed setting saves on a Snapdragon X55."""
    other_load: Mapping[str, Any] | None = None
    """Its figures at the other load that advice must hold at, as in the JSON."""

    @property
    def meets_target(self) -> bool:
        return not self.misses

    @property
    def sound(self) -> bool:
        """Whether it meets the target and passed the other checks of advice."""
        return not (self.misses or self.unsafe or self.faults)

    @property
    def _checks(self) -> dict[str, Any]:
        return {
            "slowdown": self.slowdown,
            "x55_saving": self.x55_saving,
            "unsafe": self.unsafe,
            "faults": list(self.faults),
            "other_load": self.other_load,
            "classes": [each.to_dict() for each in self.classes],
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "description": self.policy.describe(),
            "settings": self.policy.settings(),
            "release": self.policy.release,
            "mean_power": self.mean_power,
            "mean_delay_ms": self.mean_delay_ms,
            "within_budget": self.within_budget,
            "meets_target": self.meets_target,
            **self._checks,
        }


@dataclass(frozen=True, kw_only=True)
class Entry(Point):
    """A point with the whole score behind it."""

    score: Score
    yardstick: bool = False
    """It has seen the scored traffic, so it measures the others and is never advised."""

    @classmethod
    def of(cls, name: str, score: Score, misses: Sequence[str] = (), **more: Any) -> "Entry":
        return cls(
            name=name,
            policy=score.policy,
            mean_power=score.mean_power,
            mean_delay_ms=score.mean_delay_ms,
            within_budget=score.figures.within_budget,
            misses=tuple(misses),
            score=score,
            **more,
        )

    def to_dict(self) -> dict[str, Any]:
        return self.score.to_dict() | {
            "policy": self.name,
            "description": self.policy.describe(),
            "meets_target": self.meets_target,
            "misses": list(self.misses),
            "yardstick": self.yardstick,
            **self._checks,
        }


def _combined(name: str, values: list[Any]) -> Any:
    first = values[0]
    if all(value == first for value in values):
        return first
    if isinstance(first, dict):
        return {key: _combined(key, [value[key] for value in values]) for key in first}
    if isinstance(first, Figures | Delays):
        return type(first)(**_combined(name, [*map(vars, values)]))
    return _WORST.get(name, fmean)(values)
