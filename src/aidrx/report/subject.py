"""What a report is about, in one form for the results of `simulate`, `compare` and `tune`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from aidrx.engine.contract import Policy
from aidrx.engine.result import Result, needs
from aidrx.jobs.comparison import Comparison, Entry
from aidrx.jobs.tuned import Tuning
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.baseline import reference_baseline
from aidrx.radio.qos import Target
from aidrx.report.activity import Activity
from aidrx.report.page import Code, printable
from aidrx.scoring.setup import Goal, Score, Setup
from aidrx.trace import Trace
from aidrx.tuning.advice import HeldOut
from aidrx.tuning.front import Point

Reportable: TypeAlias = Result | Comparison | Tuning

_BEST_NAMES = {"change": "tuned", "unmet": "nearest"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Subject:
    job: str
    traces: tuple[Trace, ...]
    """As they were given, and not only the part that is scored."""
    scope: str
    """Which traffic the figures are from."""
    answer: str
    remarks: Sequence[str] = ()
    setup: Setup
    entries: tuple[Entry, ...]
    focus: Entry
    """The one that the answer is about."""
    reference: Entry
    """The one that savings are counted from."""
    advised: bool = False
    goal: Goal | None = None
    front: Sequence[Point] = ()
    held_out: HeldOut | None = None
    settings: Sequence[Code] = ()

    @cached_property
    def activity(self) -> Activity:
        return Activity.of(self.focus.score.run)

    @property
    def runs(self) -> list[Entry]:
        """All but a bound, which has a power and no packets."""
        return [entry for entry in self.entries if entry.score.worst is not None]

    @property
    def pooled(self) -> bool:
        """Whether power, mean delay and the share within budget cover several traces, and all else only one."""
        return len(self.traces) > 1

    @property
    def inputs(self) -> list[Path]:
        return [trace.origin.path for trace in self.traces if trace.origin.path]

    @property
    def names(self) -> str:
        names = [printable(trace.origin.name, 80) for trace in self.traces]
        return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"


def subject_of(result: Reportable) -> Subject:
    if isinstance(result, Result):
        return _of_run(result)
    if isinstance(result, Comparison):
        return _of_comparison(result)
    if isinstance(result, Tuning):
        return _of_tuning(result)
    raise TypeError(f"a report needs the result of simulate, compare or tune, not {type(result).__name__}")


def _settings(policy: Policy) -> list[Code]:
    if not policy.settings():
        return []
    lines = (
        f"{name} = {json.dumps(value)}" for name, value in policy.settings().items() if value is not None
    )
    return [Code(title=f"Settings of {policy.name} (needs {needs(policy)})", text="\n".join(lines))]


def _of_run(result: Result) -> Subject:
    """One run says little alone, so no DRX and 3GPP's reference setting are run beside it."""
    reference = replace(reference_baseline(result.budget_ms), name="3GPP reference")
    setup = Setup(
        cell=result.cell, target=Target(budget_ms=result.budget_ms), baseline=reference, seed=result.seed
    )
    own = Score(policy=result.policy, figures=result.to_dict(), worst=result, powers=(result.mean_power,))
    rivals: list[Policy] = [
        AlwaysOn(name="no DRX"),
        *([] if isinstance(reference, AlwaysOn) else [reference]),
    ]
    others = [setup.score(policy, result.trace) for policy in rivals]
    focus, always_on, *rest = (Entry(score=score, misses=()) for score in (own, *others))
    saving = 1 - result.mean_power / (always_on.mean_power or 1)
    change = f"saves {saving:.0%} of" if saving >= 0 else f"costs {-saving:.0%} more than"
    delay = f", at a mean downlink delay of {own.mean_delay_ms:,.1f} ms" if result.dl_delay_ms.packets else ""
    start_s = result.trace.start_ns / 1e9
    return Subject(
        job="simulate",
        traces=(result.trace,),
        scope=f"from {start_s:,.1f} s on" if start_s else "the whole trace",
        answer=f"{result.policy.name} ({result.policy.describe()}) {change} the power of no DRX{delay}.",
        setup=setup,
        entries=(focus, *rest, always_on),
        focus=focus,
        reference=always_on,
        settings=_settings(result.policy),
    )


def _to_paste(result: Comparison | Tuning) -> list[Code]:
    return [Code(title=f"To copy: {result.format}", text=result.text.rstrip())] if result.text else []


def _of_comparison(comparison: Comparison) -> Subject:
    best = comparison.recommended
    remarks = (
        comparison.research_verdict,
        *comparison.release_lines,
        comparison.rrc_release_line,
        *comparison.notes,
        comparison.accuracy and f"The predictor of ai-drx: {comparison.accuracy}",
    )
    return Subject(
        job="compare",
        traces=(comparison.trace,),
        scope="learnt on the first half, scored on the second",
        answer=comparison.verdict,
        remarks=[remark for remark in remarks if remark],
        setup=comparison.setup,
        entries=comparison.entries,
        focus=best or comparison["baseline"],
        reference=comparison["baseline"],
        advised=best is not None,
        goal=comparison.goal,
        front=comparison.front,
        settings=_to_paste(comparison) or (_settings(best.score.policy) if best else ()),
    )


def _of_tuning(tuning: Tuning) -> Subject:
    """A tuning keeps only totals, so its settings are run again on the capture whose target is tightest."""
    trace, held = tuning.traces[tuning.goals.index(tuning.goal)], tuning.held_out

    def entry_of(point: Point, name: str) -> Entry:
        score = tuning.setup.score(replace(point.policy, name=name), trace)
        totals = {
            "mean_power": point.mean_power,
            "dl_delay_ms": score.figures["dl_delay_ms"] | {"mean": point.mean_delay_ms},
            "within_budget": point.within_budget,
        }
        misses = () if point.meets_target else tuning.goal.misses(score) or ["too much delay on some traffic"]
        return Entry(score=replace(score, figures=score.figures | totals), misses=tuple(misses))

    entries = [entry_of(tuning.baseline, "baseline")]
    if tuning.unaligned:
        entries.append(entry_of(tuning.unaligned, "unaligned"))
    if tuning.best.policy != tuning.baseline.policy:
        entries.append(entry_of(tuning.best, _BEST_NAMES.get(tuning.outcome, "unproven")))
    remarks = [
        "The front has the least power for each delay on this very traffic. Advice keeps a margin from it, so that "
        "it holds on other traffic.",
        *tuning.notes,
    ]
    return Subject(
        job="tune",
        traces=tuning.traces,
        scope="figures are from the traffic tuned on, unless marked",
        answer=tuning.verdict,
        remarks=remarks,
        setup=tuning.setup,
        entries=tuple(entries),
        focus=entries[-1 if tuning.outcome == "change" else 0],
        reference=entries[0],
        advised=tuning.recommended is not None and tuning.outcome != "too-short",
        goal=tuning.goal,
        front=tuning.front,
        held_out=held if tuning.outcome == "change" else None,
        settings=_to_paste(tuning) if tuning.outcome == "change" else (),
    )
