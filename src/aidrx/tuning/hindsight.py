"""The yardstick for fixed settings: the best for some traffic, with no margin, having seen it."""

from collections.abc import Sequence

from aidrx.policies.baseline import Fixed
from aidrx.scoring.evaluator import Evaluator
from aidrx.tuning.advice import choose
from aidrx.tuning.judge import Judge
from aidrx.tuning.search import THOROUGH, space_of, starts_of

# A sample may flatter a setting, so each limit on its mean delay is tried until all of the traffic agrees.
_SAMPLE_DELAY_SCALES = (1, 0.9, 0.7)


def best_in_hindsight(evaluator: Evaluator, rivals: Sequence[Fixed] = ()) -> Fixed:
    """The least power that meets the target on the evaluator's one trace, or else the nearest.

    It is no worse than the baseline or any of `rivals` that meets the target.
    """
    setup, trace, space = evaluator.setup, evaluator.traces[0], space_of(evaluator)

    def best(delay_scale: float) -> Fixed:
        judge = Judge(evaluator, delay_scale=delay_scale)
        return evaluator.policy(choose(judge, space, starts_of(space), THOROUGH, rivals))

    if evaluator.whole:
        return best(1)
    baseline = setup.score(setup.baseline, trace)
    goal = setup.goal(trace, baseline)
    for scale in _SAMPLE_DELAY_SCALES:
        found = best(scale)
        if not goal.misses(score := setup.score(found, trace)):
            break
    scores = [
        (found, score),
        (setup.baseline, baseline),
        *((each, setup.score(each, trace)) for each in rivals),
    ]
    fit = [(each.mean_power, n) for n, (_, each) in enumerate(scores) if not goal.misses(each)]
    return scores[min(fit)[1]][0] if fit else found
