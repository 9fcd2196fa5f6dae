"""The best legal DRX setting for some captures, and the text to paste into the gNB."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Unpack, cast

from aidrx import progress
from aidrx.errors import InputError
from aidrx.jobs.conditions import Conditions, check_both_directions, files_of, setup_for, unseen_chains
from aidrx.jobs.tuning import Tuning
from aidrx.readers import Source, read_trace
from aidrx.scoring.evaluator import Evaluator
from aidrx.scoring.offsets import is_aligned
from aidrx.tuning.advice import Advice, advise, shortfall
from aidrx.tuning.front import front_of


def tune(
    traces: Source | Sequence[Source], *, workers: int | None = None, **conditions: Unpack[Conditions]
) -> Tuning:
    """The setting of least power that meets the target on each of `traces`, with a margin.

    It advises a change only if tuning saved power on traffic that was held out. By default it uses every core.

    >>> from aidrx import generate
    >>> tune(generate("voip", duration_s=60), five_qi=1, gnb="srsran", baseline="none").outcome
    'change'
    """
    sources = traces if isinstance(traces, list | tuple) else [cast(Source, traces)]
    if not sources:
        raise InputError("tune needs at least one capture")
    read = tuple(read_trace(source) for source in sources)
    for trace in read:
        check_both_directions(trace)
    setup = setup_for(*read, **conditions).suited_to(*read)
    evaluator = Evaluator(read, setup, workers=workers)
    advice = advise(evaluator)
    best, baseline = advice.evaluator.points([advice.choice, setup.baseline])
    with progress.task("Tracing the front"):
        front = front_of(advice.evaluator, [advice.choice])
    other = advice.unaligned
    return Tuning(
        traces=read,
        setup=setup,
        limits=advice.evaluator.limits,
        outcome=advice.outcome if advice.attainable else "unmet",
        baseline=baseline,
        best=replace(best, policy=replace(advice.choice, name="tuned"))
        if advice.outcome == "change"
        else best,
        held_out=advice.held_out if advice.attainable else None,
        front=front,
        unaligned=other.evaluator.points([other.policy])[0] if other else None,
        shortfall=shortfall(evaluator),
        remarks=(*_notes(advice), *unseen_chains(setup, read)),
        inputs=(*files_of(conditions), *(trace.origin.path for trace in read if trace.origin.path)),
    )


def _notes(advice: Advice) -> Iterator[str]:
    if not advice.evaluator.whole:
        yield "The traffic is long, so the figures are from a sample spread over all of it."
    if advice.outcome == "change" and is_aligned(advice.choice):
        yield (
            "The offset counts from the capture's first packet. The gNB must set it from the traffic's own "
            "timing, and follow its drift."
        )
