"""The main job: every policy on the same unseen traffic, and which to use."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Unpack

from aidrx import progress
from aidrx.engine.contract import Policy
from aidrx.errors import InputError, TooLittleTraffic
from aidrx.generators import generate
from aidrx.jobs.comparison import Comparison, Entry
from aidrx.jobs.conditions import Conditions, setup_for
from aidrx.jobs.study import PredictorLike, Study
from aidrx.policies.ai_drx import AiDrx
from aidrx.predictors import score_predictor
from aidrx.readers import Source, read_trace

LINEUP = ("always-on", "baseline", "lte-drx", "ai-drx")
DEMO_TRAFFIC = "video"
MIN_PACKETS = 10


def compare(
    trace: Source | None = None,
    *,
    policies: Sequence[str] = LINEUP,
    extra: Sequence[Policy] = (),
    predictor: PredictorLike = "lstm",
    **conditions: Unpack[Conditions],
) -> Comparison:
    """Score the named `policies`, and any `extra` ones of your own, on the second half of `trace`.

    Whatever learns or is tuned sees only the first half. With no trace it uses generated video traffic.
    """
    setup = setup_for(**conditions)
    whole = generate(DEMO_TRAFFIC, seed=setup.seed) if trace is None else read_trace(trace)
    study = Study(trace=whole, setup=setup, predictor=predictor)
    learnt, scored = study.halves
    if len(whole) < MIN_PACKETS:
        raise InputError(
            f"{whole.origin.name} has too few packets to learn from one half and score on the other: "
            f"{len(whole)}, where {MIN_PACKETS} are needed. Use a longer capture, or `simulate`"
        )
    baseline = setup.score(setup.baseline, scored)
    goal = setup.goal(scored, baseline)
    entries, notes, accuracy = [], [], None
    lineup: list[str | Policy] = [*dict.fromkeys([*policies, "baseline"]), *extra]
    with progress.task("Comparing policies", len(lineup)) as report:
        for each in lineup:
            try:
                policy = study.best(each) if isinstance(each, str) else each
            except TooLittleTraffic as error:
                notes.append(f"{each} is left out: {error}.")
                continue
            score = baseline if policy is setup.baseline else setup.score(policy, scored)
            entries.append(Entry(score=score, misses=tuple(goal.misses(score))))
            if isinstance(policy, AiDrx):
                with suppress(InputError):  # the scored half has no gap to predict
                    accuracy = score_predictor(policy.predictor, scored, trained_on=learnt)
            report(1)
    return Comparison(
        trace=whole, setup=setup, goal=goal, entries=tuple(entries), accuracy=accuracy, notes=tuple(notes)
    )
