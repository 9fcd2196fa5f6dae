"""Making a named policy when the traffic that it will meet is yet to come."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from aidrx.engine.contract import Policy
from aidrx.errors import InputError
from aidrx.jobs.study import ModelLike, PredictorLike, Study
from aidrx.policies.brain import Aims
from aidrx.policies.custom import load_policy, names_a_file
from aidrx.policies.learned import Learned
from aidrx.policies.learned_rel17 import LearnedRel17
from aidrx.predictors.models import Models
from aidrx.readers import Source, read_trace
from aidrx.scoring.setup import Setup
from aidrx.trace import Trace


def live_policy(
    policy: str | Policy,
    setup: Setup,
    *,
    settings: Mapping[str, Any] | None = None,
    learn_from: Source | None = None,
    predictor: PredictorLike = "lstm",
    model: ModelLike = None,
) -> Policy:
    """Whatever learns does so on all of `learn_from`: the live traffic is what it has not seen."""
    if isinstance(policy, str) and names_a_file(policy):
        policy = load_policy(policy)
    if not isinstance(policy, str):
        if settings or model or learn_from is not None:
            raise InputError(
                "settings, a model and a capture to learn from go with the name of one of our policies"
            )
        return policy
    if policy in ("hindsight", "bound"):
        raise InputError(f"{policy} is a yardstick that knows the future, so it cannot run live. Try tuned")
    models = (
        replace(model if isinstance(model, Models) else Models.load(model), seen=()) if model else Models()
    )
    untrained = predictor == "mean" or (predictor == "lstm" and not models.predictor)
    if learn_from is not None:
        past = read_trace(learn_from)
        trace = replace(past, end_ns=2 * past.end_ns - past.start_ns + 2)  # a study learns on the first half
    elif policy in ("learned", "learned-rel17") and not settings:
        if model and not models.forecaster:
            raise InputError(f"the model holds no forecaster, which {policy} needs")
        aims = Aims.of(setup.target, setup.cell, setup.baseline)
        aims = replace(aims, forecaster=models.forecaster or aims.forecaster)
        if policy == "learned":
            return Learned(aims=aims)
        return LearnedRel17.for_aims(aims, setup.cell, mean_delay_ms=setup.target.mean_delay_cap_ms(0))
    elif policy == "tuned" or (policy == "ai-drx" and untrained):
        raise InputError(f"{policy} needs a capture to learn from: give --learn-from (in Python, learn_from)")
    else:
        trace = Trace.from_arrays(time_s=[])
    return Study(trace=trace, setup=setup, predictor=predictor, model=models).policy(
        policy, **(settings or {})
    )
