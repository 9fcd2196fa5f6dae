"""What a report is about, in one form for the results of `simulate`, `compare` and `tune`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

from aidrx.engine.contract import Policy
from aidrx.engine.result import Result, needs
from aidrx.jobs.comparison import Comparison, Entry
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.baseline import reference_baseline
from aidrx.radio.qos import Target
from aidrx.report.activity import Activity
from aidrx.report.page import Code, printable
from aidrx.trace import Trace
from aidrx.tuning.scoring import Goal, Score, Setup

Reportable: TypeAlias = Result | Comparison


class FixedSetting(NamedTuple):
    mean_delay_ms: float
    mean_power: float
    settings: str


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
    front: Sequence[FixedSetting] = ()
    settings: Sequence[Code] = ()

    @cached_property
    def activity(self) -> Activity:
        return Activity.of(self.focus.score.worst)

    @property
    def runs(self) -> list[Entry]:
        """All but a bound, which has a power and no packets."""
        return [entry for entry in self.entries if entry.score.worst is not None]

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
    others = [
        setup.score(policy, result.trace)
        for policy in (AlwaysOn(name="no DRX"), reference)
        if policy.settings() or policy.name == "no DRX"
    ]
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


def _of_comparison(comparison: Comparison) -> Subject:
    focus = comparison.recommended or comparison["baseline"]
    accuracy = comparison.accuracy and f"The predictor of ai-drx: {comparison.accuracy}"
    return Subject(
        job="compare",
        traces=(comparison.trace,),
        scope="learnt on the first half, scored on the second",
        answer=comparison.verdict,
        remarks=[remark for remark in (comparison.research_verdict, *comparison.notes, accuracy) if remark],
        setup=comparison.setup,
        entries=comparison.entries,
        focus=focus,
        reference=comparison["baseline"],
        advised=comparison.recommended is not None,
        goal=comparison.goal,
        settings=_settings(focus.score.policy) if comparison.recommended else (),
    )
