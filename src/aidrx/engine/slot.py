"""One slot in which something is sent."""

from aidrx._jit import inline
from aidrx.engine.chance import DL_ERROR, UL_ERROR, block_fails
from aidrx.engine.contract import MONITOR
from aidrx.engine.harq import (
    add_slot,
    completed_by_block,
    deliver,
    fail_block,
    fill_block,
    first_slot,
    forget_timers,
    has_data,
    retransmission_due,
    retransmit,
)
from aidrx.engine.link import NEVER, Link, next_dl, next_ul, phase
from aidrx.engine.state import Arrays, Ue
from aidrx.engine.traffic import admit, admit_replies
from aidrx.radio.power import PowerState

ASLEEP = -1
_PDCCH_ONLY, _PDCCH_PDSCH = int(PowerState.PDCCH_ONLY), int(PowerState.PDCCH_PDSCH)
_PUCCH, _PDCCH_PUCCH = int(PowerState.PUCCH), int(PowerState.PDCCH_PUCCH)
_PUSCH, _PDSCH_PUSCH = int(PowerState.PUSCH), int(PowerState.PDSCH_PUSCH)


@inline
def _downlink(ue: Ue, link: Link, arrays: Arrays) -> bool:
    """Send one block, a retransmission before new data. Return whether there was any."""
    now, lane, start_ns = ue.now, ue.dl, ue.now * link.slot_ns
    again = retransmission_due(lane) <= now
    if not (again or has_data(lane, arrays.dl, ue.mask, start_ns) or ue.plan.send):
        return False
    feedback = next_ul(link, now + link.feedback_delay)
    if link.turnaround:
        add_slot(ue.feedback, feedback)
    if again:
        lane.regranted += 1
        first, end = retransmit(lane)
    else:
        ue.seen.new_dl, ue.plan.send = True, False
        first = end = fill_block(lane, arrays.dl, ue.mask, start_ns, link.dl_bytes)
        if block_fails(ue, link, DL_ERROR):
            # The RTT timer starts after the feedback. The retransmission timer follows only a failure.
            fail_block(lane, first, max(now + link.turnaround, feedback + 1), feedback + 1 + link.rtt_dl)
            ue.seen.dl_failed = True
        else:
            first, end = completed_by_block(lane, first)
    deliver(lane, arrays.dl, ue.mask, first, end, start_ns + link.slot_ns)
    admit_replies(ue, arrays, first, end, start_ns + link.slot_ns)
    return True


@inline
def _grant_uplink(ue: Ue) -> bool:
    granted = False
    while retransmission_due(ue.ul) <= ue.now:
        ue.ul.regranted += 1
        granted = True
    if ue.grant_due <= ue.now:
        ue.grant_due, ue.request_pending = NEVER, False
        ue.granted = ue.seen.new_ul = granted = True
    return granted


@inline
def _uplink(ue: Ue, link: Link, arrays: Arrays) -> None:
    """Send one granted block. The UE cannot know its fate, so a retransmission timer follows every one."""
    now, lane, start_ns = ue.now, ue.ul, ue.now * link.slot_ns
    timer_start, failed = now + 1 + link.rtt_ul, False
    if lane.recovered < lane.regranted:
        first, end = retransmit(lane)
    else:
        first = end = fill_block(lane, arrays.ul, ue.mask, start_ns, link.ul_bytes)
        failed = block_fails(ue, link, UL_ERROR)
        if failed:
            fail_block(lane, first, now + link.turnaround, timer_start)
        else:
            first, end = completed_by_block(lane, first)
        # A grant covers a run of uplink slots. What is left after it, the gNB learns from the buffer report.
        more = has_data(lane, arrays.ul, ue.mask, start_ns)
        ue.granted = more and next_dl(link, now + 1) > now + 1
        if more and not ue.granted:
            ue.grant_due, ue.request_pending = now + 1, link.backlog_wakes
    if link.turnaround and link.retx_ul and not failed:
        forget_timers(ue.ul_timers, link.retx_ul, now)
        add_slot(ue.ul_timers, timer_start)
    deliver(lane, arrays.ul, ue.mask, first, end, start_ns + link.slot_ns)


@inline
def _request(ue: Ue, link: Link) -> None:
    ue.request_at, ue.request_pending, ue.grant_due = NEVER, True, ue.now + link.grant_delay
    ue.plan.skip_until = 0  # TS 38.213 10.4
    ue.seen.requested = True
    ue.must_decide |= ue.plan.activity == MONITOR


@inline
def run_slot(ue: Ue, link: Link, arrays: Arrays, state: int, schedulable: bool) -> int:
    """Send all that is due in slot `ue.now`. `state` is the UE's if nothing were; return the true one."""
    now = ue.now
    admit(ue, arrays, (now + 1) * link.slot_ns, False)
    control = first_slot(ue.feedback) == now
    ue.feedback.head += int(control)
    if schedulable and link.to_dl[phase(link, now)] == 0:
        if _downlink(ue, link, arrays):
            state = _PDCCH_PDSCH
        if _grant_uplink(ue) or state == _PDCCH_PDSCH:
            ue.seen.granted = ue.must_decide = True
    if ue.request_at == now:
        _request(ue, link)
        control = True
    if (ue.granted or ue.ul.recovered < ue.ul.regranted) and link.to_ul[phase(link, now)] == 0:
        _uplink(ue, link, arrays)
        return _PDSCH_PUSCH if state == _PDCCH_PDSCH else _PUSCH
    if control and state == _PDCCH_ONLY:
        return _PDCCH_PUCCH
    return _PUCCH if control and state == ASLEEP else state
