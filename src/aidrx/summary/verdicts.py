"""The sentences of a verdict. Each figure in one is that of the setting that it names."""

from collections.abc import Sequence

import numpy as np

from aidrx.scoring.offsets import is_aligned
from aidrx.scoring.score import Point, saving
from aidrx.scoring.setup import Setup
from aidrx.scoring.target import Limits
from aidrx.summary.wording import less_power
from aidrx.trace import Trace
from aidrx.tuning.advice import CONFIDENCE, HeldOut


def sentences(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


def link_misses(limits: Sequence[Limits]) -> str | None:
    """What must be said first, if even no DRX misses the target on one of the traces."""
    if not (worst := next((each for each in limits if each.link_misses), None)):
        return None
    return (
        f"Even with no DRX, the link cannot meet the target of 5QI {worst.target.five_qi} on this traffic: it has "
        f"{'; '.join(worst.link_misses)}. So no setting is advised. Use a faster --cell, or ease that part of the "
        "target."
    )


def effect(point: Point, against: Point, name: str = "the baseline") -> str:
    """Such as "uses 10% less power than the baseline, at a mean downlink delay of 4.3 ms"."""
    saved = saving(point.mean_power, against.mean_power)
    power = f"{less_power(saved)} than" if round(saved, 2) else "about the same power as"
    return f"uses {power} {name}{delay_of(point)}"


def delay_of(point: Point) -> str:
    """There is none if the traffic has no downlink."""
    return f", at a mean downlink delay of {point.mean_delay_ms:,.1f} ms" if point.mean_delay_ms else ""


def use(name: str, point: Point, baseline: Point, setup: Setup) -> str:
    return sentences(
        f"Use {name}: it {effect(point, baseline)}.",
        "It needs a gNB that aligns to the traffic." * is_aligned(point.policy),
        baseline_fault(baseline, setup),
    )


def baseline_fault(baseline: Point, setup: Setup) -> str | None:
    """Why the baseline cannot be kept, if it cannot."""
    if objection := setup.gnb.objection(setup.baseline, setup.cell):
        return f"The baseline cannot be written for this gNB: {objection}."
    return f"The baseline misses the target, with {'; '.join(baseline.misses)}." if baseline.misses else None


def held_out_check(held: HeldOut) -> str:
    interval = f"{CONFIDENCE:.0%} interval of the saving: {held.saving_low:z.0%} to {held.saving_high:z.0%}"
    if not held.tuned:
        return f"That is 3GPP's reference setting, since no tuned one did safely better ({interval})."
    return (
        "As a check, settings were tuned without each third of the traffic in turn, and on that third they used "
        f"{less_power(held.saving)} than the baseline ({interval}) and "
        f"{'kept to' if held.meets_target else 'missed'} the target."
    )


def long_silence(traces: Sequence[Trace]) -> str | None:
    """One silence that takes most of a capture is the usual reason why a long one is too short."""
    for trace in traces:
        gaps_s = np.diff(trace.time_ns) / 1e9
        if len(gaps_s) and (longest_s := gaps_s.max()) > max(trace.duration_s / 2, 10):
            start_s = trace.time_ns[gaps_s.argmax()] / 1e9
            return (
                f"Most of the capture is one silence of {longest_s:,.0f} s ({longest_s / 3600:,.1f} hours), from "
                f"{start_s:,.1f} s on. If that is a jump of the clock or a pause in capturing, cut it out."
            )
    return None
