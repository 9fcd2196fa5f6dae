"""The main job: every policy on the same unseen traffic, and which to use."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from aidrx import progress
from aidrx._checks import check_choice
from aidrx.engine.contract import Policy
from aidrx.errors import InputError, Unavailable
from aidrx.generators import generate
from aidrx.jobs.comparison import RELEASE_AFTER_S, Comparison, Entry
from aidrx.jobs.conditions import Conditions, setup_for, unseen_chains
from aidrx.jobs.study import ModelLike, PredictorLike, Study
from aidrx.policies.ai_drx import AiDrx
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.baseline import Fixed
from aidrx.policies.cdrx import Cdrx
from aidrx.policies.custom import names_a_file
from aidrx.predictors import score_predictor
from aidrx.radio.gnb import RELEASES
from aidrx.readers import Source, read_trace
from aidrx.scoring.bound import Bound, lower_bound
from aidrx.scoring.evaluator import worker_count
from aidrx.scoring.setup import Goal, Score, Setup
from aidrx.trace import Trace
from aidrx.tuning.advice import shortfall
from aidrx.tuning.front import front_of

LINEUP = (
    "always-on",
    "baseline",
    "tuned",
    "lte-drx",
    "ai-drx",
    "learned-rel17",
    "learned",
    "hindsight",
    "bound",
)
DEMO_TRAFFIC = "video"
MIN_PACKETS = 10
# RRC release is shown if more than this share of the capture lies beyond its timer.
_SILENT_SHARE = 0.1


def compare(
    trace: Source | None = None,
    *,
    policies: Sequence[str] = LINEUP,
    extra: Sequence[Policy] = (),
    predictor: PredictorLike = "lstm",
    model: ModelLike = None,
    workers: int | None = None,
    **conditions: Unpack[Conditions],
) -> Comparison:
    """Score the named `policies`, and any `extra` ones of your own, on the second half of `trace`.

    Whatever learns or is tuned sees only the first half. With no trace it uses generated video traffic.
    """
    setup = setup_for(**conditions)
    whole = generate(DEMO_TRAFFIC, seed=setup.seed) if trace is None else read_trace(trace)
    study = Study(trace=whole, setup=setup, predictor=predictor, model=model, workers=workers)
    setup, (learnt, scored) = study.suited, study.halves
    if len(whole) < MIN_PACKETS:
        raise InputError(
            f"{whole.origin.name} has too few packets to learn from one half and score on the other: "
            f"{len(whole)}, where {MIN_PACKETS} are needed. Use a longer capture, or `simulate`"
        )
    for name in policies:
        if not names_a_file(name):
            check_choice("each policy", name, LINEUP)
    study.models.check_unseen(whole)  # a bad model file is refused before the long work
    score_of = partial(setup.score, trace=scored, workers=worker_count(workers))
    baseline = score_of(setup.baseline)
    goal = setup.goal(scored, baseline)
    scores = {repr(setup.baseline.settings()): baseline}

    def entry_of(policy: Policy) -> Entry:
        if not isinstance(policy, Fixed):
            score = score_of(policy)
        else:  # several names often share one setting
            key = repr(policy.settings())
            scores[key] = scores.get(key) or score_of(policy)
            score = scores[key].of(policy)
        return Entry(score=score, misses=tuple(goal.misses(score)))

    entries, notes, accuracy = [], [], None
    lineup: list[str | Policy] = [*dict.fromkeys([*policies, "baseline"]), *extra]
    with progress.task("Comparing policies", len(lineup)) as report:
        for each in lineup:
            if each == Bound.name:
                entries.append(_bound_entry(scored, setup, goal))
                continue
            try:
                policy = study.best(each) if isinstance(each, str) else each
            except Unavailable as error:
                notes.append(f"{each} is left out: {error}.")
                continue
            entries.append(entry_of(policy))
            if isinstance(policy, AiDrx):
                with suppress(InputError):  # the scored half has no gap to predict
                    accuracy = score_predictor(policy.predictor, scored, trained_on=learnt)
            report(1)
    later = [study.best_fixed(release) for release in _later_releases(setup)] if "tuned" in policies else []
    if "tuned" in policies and study.advice.outcome != "change":
        notes.append(f"tuned is the baseline: {_why_unchanged(study)}.")
    much_silence = silent_share(whole) > _SILENT_SHARE
    released = [
        replace(policy, release_after_s=RELEASE_AFTER_S)
        for policy in (entry.score.policy for entry in entries if entry.name in ("baseline", "tuned"))
        if isinstance(policy, Cdrx) and much_silence
    ]
    return Comparison(
        trace=whole,
        setup=setup,
        goal=goal,
        entries=tuple(entries),
        accuracy=accuracy,
        front=front_of(study.evaluators[1], [study.hindsight]) if "hindsight" in policies else (),
        later_releases=tuple(map(entry_of, later)),
        with_rrc_release=tuple(map(entry_of, released)),
        notes=(*notes, *unseen_chains(setup, [whole])),
    )


def _bound_entry(trace: Trace, setup: Setup, goal: Goal) -> Entry:
    """It has a power, and None for every figure that only a run has."""
    cap_ms = max(goal.max_sleep_ms, goal.aligned_max_sleep_ms)
    bound = lower_bound(trace, setup.cell, mean_delay_ms=goal.mean_delay_ms, max_sleep_ms=cap_ms)
    figures = setup.run(AlwaysOn(), trace.between(trace.start_ns, trace.start_ns)).to_dict()
    for key in figures.keys() - {"trace", "cell", "seed", "start_s", "power_unit", "budget_ms"}:
        figures[key] = dict.fromkeys(figures[key]) if isinstance(figures[key], dict) else None
    figures |= {"policy": bound.name, "mean_power": bound.mean_power, "needs": "knowledge of the future"}
    return Entry(
        score=Score(policy=bound, figures=figures, worst=None, powers=(bound.mean_power,)), misses=()
    )


def silent_share(trace: Trace) -> float:
    """The share of its time that lies beyond 10 s of silence."""
    gaps_s = np.diff(trace.time_ns[~trace.local], prepend=trace.start_ns, append=trace.end_ns) / 1e9
    return float((gaps_s[gaps_s > RELEASE_AFTER_S] - RELEASE_AFTER_S).sum() / (trace.duration_s or 1))


def _later_releases(setup: Setup) -> list[int]:
    gnb = setup.gnb
    if setup.cell.technology == "lte":
        return []
    return [release for release in RELEASES if release > gnb.release or not gnb.short_cycle]


def _why_unchanged(study: Study) -> str:
    match study.advice.outcome:
        case "too-short":
            return f"the first half is too short to tune on, with {shortfall(study.evaluators[0])}"
        case "unmet":
            return "no setting meets the target on the first half"
    return "on the first half, no change saved power safely"
