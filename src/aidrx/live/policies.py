"""Making a named policy when the traffic that it will meet is yet to come."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from aidrx.engine.contract import Policy
from aidrx.errors import InputError
from aidrx.jobs.study import PredictorLike, Study
from aidrx.policies.custom import load_policy, names_a_file
from aidrx.readers import Source, read_trace
from aidrx.trace import Trace
from aidrx.tuning.scoring import Setup


def live_policy(
    policy: str | Policy,
    setup: Setup,
    *,
    settings: Mapping[str, Any] | None = None,
    learn_from: Source | None = None,
    predictor: PredictorLike = "lstm",
) -> Policy:
    """Whatever learns does so on all of `learn_from`: the live traffic is what it has not seen."""
    if isinstance(policy, str) and names_a_file(policy):
        policy = load_policy(policy)
    if not isinstance(policy, str):
        if settings or learn_from is not None:
            raise InputError("settings and a capture to learn from go with the name of one of our policies")
        return policy
    if policy in ("hindsight", "bound"):
        raise InputError(f"{policy} is a yardstick that knows the future, so it cannot run live. Try tuned")
    if learn_from is not None:
        past = read_trace(learn_from)
        trace = replace(past, end_ns=2 * past.end_ns - past.start_ns + 2)  # a study learns on the first half
    elif policy == "tuned" or (policy == "ai-drx" and predictor in ("lstm", "mean")):
        raise InputError(f"{policy} needs a capture to learn from: give --learn-from (in Python, learn_from)")
    else:
        trace = Trace.from_arrays(time_s=[])
    return Study(trace=trace, setup=setup, predictor=predictor).policy(policy, **(settings or {}))
