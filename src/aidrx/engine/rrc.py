"""RRC_IDLE for any policy: going idle, paging and reconnecting (TS 38.331 5.3.2, 5.3.3 and 5.3.8).

The policy is still asked while the UE is idle, so that its timers run on, but its plan is overruled.
"""

from aidrx._jit import inline
from aidrx.engine.contract import CONNECT, MONITOR, set_window
from aidrx.engine.link import Link, next_dl, whole
from aidrx.engine.state import Ue

CONNECTED, IDLE, CONNECTING = range(3)


@inline
def update_rrc(ue: Ue, link: Link) -> None:
    """Before the policy decides: start connecting if the UE was paged or has data, or finish doing so."""
    rrc, seen, plan, now = ue.rrc, ue.seen, ue.plan, ue.now
    paged = now == plan.end and seen.reachable and seen.waiting
    seen.reconnected = rrc.state == CONNECTING and now >= rrc.connected_at
    if rrc.state == IDLE and (seen.requested or paged):
        rrc.state, rrc.connected_at = CONNECTING, now + link.reconnection
    elif seen.reconnected:  # it stays awake until the data can be scheduled
        rrc.state, ue.confirm_until = CONNECTED, next_dl(link, now) + 1
    if seen.new_dl or (seen.new_ul and not ue.uplink.polled) or seen.reconnected:
        rrc.last_data = now
    seen.idle, rrc.was_awake = rrc.state != CONNECTED, plan.start < now


@inline
def overrule_plan(ue: Ue, link: Link) -> None:
    """After the policy decides. Only a listening UE can be told to go idle, so it does that as it falls asleep."""
    rrc, seen, plan, now = ue.rrc, ue.seen, ue.plan, ue.now
    falls_asleep = rrc.was_awake and plan.start > now and seen.reachable and not seen.waiting
    if rrc.state == CONNECTED and falls_asleep and now >= rrc.last_data + link.idle_after:
        rrc.state = IDLE
    plan.train &= rrc.state == CONNECTED
    if rrc.state == IDLE:
        cycle_start = whole(now, link.paging_cycle) * link.paging_cycle
        occasion = next_dl(link, cycle_start)
        if occasion < now:
            occasion = next_dl(link, cycle_start + link.paging_cycle)
        set_window(plan, occasion, occasion + 1, MONITOR)
    elif rrc.state == CONNECTING:
        set_window(plan, rrc.connected_at - link.reconnection, rrc.connected_at, CONNECT)
