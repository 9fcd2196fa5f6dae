"""Beam upkeep: a sweep of all pairs, then feedback in the next uplink slot. No data is scheduled meanwhile."""

from aidrx._jit import inline
from aidrx.engine.chance import TRAINING_FAILURE, draw, next_misalignment
from aidrx.engine.contract import NO_TRAINING, REPORTING, SWEEPING
from aidrx.engine.link import NEVER, Link, next_dl, next_ul
from aidrx.engine.state import Ue


@inline
def begin_training(ue: Ue, link: Link, recovering: bool) -> None:
    ue.seen.beam_phase, ue.recovering = SWEEPING, recovering
    ue.beam_start, ue.beam_end = ue.now, ue.now + link.training


@inline
def end_phase(ue: Ue, link: Link) -> None:
    ue.must_decide = True
    if ue.seen.beam_phase == SWEEPING:
        failed = draw(ue.key, ue.beam_start, TRAINING_FAILURE) < link.training_failure_chance
        ue.misaligned_from = ue.now if failed else next_misalignment(ue.key, link, ue.now)
        ue.seen.beam_phase, ue.beam_start = REPORTING, next_ul(link, ue.now)
        ue.beam_end = ue.beam_start + 1
    else:
        ue.seen.beam_phase, ue.beam_end = NO_TRAINING, NEVER
        # Recovery is by random access, which is Active Time until a PDCCH answers (TS 38.321 5.17, 5.7).
        if ue.recovering:
            ue.confirm_until = next_dl(link, ue.now) + 1
