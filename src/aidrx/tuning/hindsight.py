"""The yardstick for fixed settings: the best for some traffic, with no margin, having seen it."""

import math
from collections.abc import Sequence

from aidrx.policies.reference import Fixed
from aidrx.scoring.evaluator import Evaluator
from aidrx.tuning.advice import choose
from aidrx.tuning.judge import Judge
from aidrx.tuning.search import THOROUGH, space_of, starts_for

# A sample may flatter a setting, so each limit on its mean delay is tried until all of the traffic agrees.
_SAMPLE_DELAY_SCALES = (1, 0.9, 0.7)


def best_in_hindsight(evaluator: Evaluator, rivals: Sequence[Fixed] = ()) -> Fixed:
    """The least power that meets the target on the evaluator's one trace, or else the nearest.

    It is no worse than the reference, the baseline or any of `rivals` that meets the target.
    """
    setup, trace, space = evaluator.setup, evaluator.traces[0], space_of(evaluator.setup)
    rivals = [*rivals, setup.baseline]
    starts = starts_for(space, [trace])

    def best(delay_scale: float) -> Fixed:
        return choose(Judge(evaluator, delay_scale=delay_scale), space, starts, THOROUGH, rivals)

    if evaluator.whole:
        return best(1)
    whole = Judge(Evaluator([trace], setup, workers=evaluator.workers, max_work=math.inf))
    for scale in _SAMPLE_DELAY_SCALES:
        if whole.rate([found := best(scale)])[0].meets:
            break
    return whole.best(
        [each for each in (found, setup.reference, *rivals) if not setup.gnb.objection(each, setup.cell)]
    )
