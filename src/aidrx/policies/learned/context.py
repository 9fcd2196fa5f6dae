"""What both learned schedulers keep about a UE, and how they bring it up to date before each plan."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline
from aidrx._records import record, records
from aidrx.engine.contract import Memory, Program, Seen
from aidrx.engine.link import DRAWS, NEVER, Link, next_request, next_ul, ul_retry
from aidrx.policies.learned.aims import Aims
from aidrx.policies.learned.delay_price import EXCHANGE_FEEDBACK, WAKE_UP, DelayPrice, Feedback, update_price
from aidrx.policies.learned.exchange_time import (
    ExchangeTime,
    expect_answer,
    is_awaited,
    note_arrival,
    note_delivery,
    note_sent,
    total_times_ms,
    weight_of,
)
from aidrx.policies.learned.forecast_curves import ForecastCurves, PlanTerms, sum_up
from aidrx.policies.learned.reference_delay import (
    ReferenceDelay,
    note_connection,
    note_downlink,
    note_uplink,
    reference_of,
)
from aidrx.predictors.forecast.features import (
    MOMENT_FEATURES,
    PACKET_FEATURES,
    History,
    is_small,
    like_a_reply,
    read_moment,
    read_packet,
)
from aidrx.predictors.forecast.network import ECHOES, Network, forecast
from aidrx.predictors.lstm import Array, lstm_step
from aidrx.radio.cell import Cell
from aidrx.radio.power import costs_of


class InputLog(NamedTuple):
    """Room to log the forecaster's inputs, so that it trains on just what it will run on. It is empty in use."""

    packets: Array
    moments: Array
    """Their features, then their echoes."""
    times: NDArray[np.int64]
    """For each moment: its slot, the last slot that a grant covers, and the packets before it."""

    @classmethod
    def of(cls, packets: int = 0, moments: int = 0) -> "InputLog":
        return cls(
            np.zeros((packets, PACKET_FEATURES), np.float32),
            np.zeros((moments, MOMENT_FEATURES + ECHOES), np.float32),
            np.zeros((moments, 3), np.int64),
        )


class Model(NamedTuple):
    """What all UEs of one thread share."""

    network: Network
    feedback: Feedback
    exchange_feedback: Feedback
    curves: NDArray[Any]
    """One `ForecastCurves`, as scratch."""
    log: InputLog


class UeContext:
    """Times are slots."""

    cap: int
    """The longest sleep."""
    packets: int
    moments: int
    """The packets seen, and the moments logged."""
    granted_at: int
    covered_until: int
    """The last uplink grant, and its block."""
    busy_until: int
    heard: int
    """When the UE had last listened, as of the last decision."""
    judged_from_ns: int
    """Downlink that the scheduler knew of before this found the UE released, and is not judged."""
    mean_delay_ms: float
    """With 0 the prices are fixed."""
    baseline_delay: bool
    prices_exchanges: bool
    max_slowdown: float
    terms: PlanTerms
    pricing: DelayPrice
    exchange_pricing: DelayPrice
    exchanges: ExchangeTime
    reference: ReferenceDelay
    history: History


@inline
def _observe(state: Any, model: Model, memory: Memory, time_ns: int, size_bytes: int, uplink: bool) -> None:
    context: UeContext = state.context
    read_packet(context.history, time_ns, size_bytes, uplink, memory)
    lstm_step(model.network.cell, memory, model.network.scratch)
    small = is_small(context.history, size_bytes)
    if uplink:
        note_uplink(context.reference, time_ns, like_a_reply(context.history, size_bytes))
        note_sent(context.exchanges, context.reference, time_ns, small)
    else:
        is_answer = note_arrival(context.exchanges, time_ns, small)
        if time_ns >= context.judged_from_ns:
            note_downlink(context.reference, time_ns, is_answer)
    if context.packets < len(model.log.packets):
        for feature in range(PACKET_FEATURES):
            model.log.packets[context.packets, feature] = memory[feature]
    context.packets += 1


@inline
def _note_listening(context: UeContext, link: Link, seen: Seen) -> None:
    exchanges, again = context.exchanges, retransmission_slot(context, link)
    if context.heard < again < seen.heard:
        exchanges.retry_ms += (seen.heard - again) * context.terms.costs.slot_ms * link.error_chance / DRAWS
    note_delivery(exchanges, seen.heard * link.slot_ns, seen.requested)
    context.heard = seen.heard


@inline
def note_grant(context: UeContext, link: Link, seen: Seen) -> None:
    """A grant keeps the UE up until it has sent its block or its feedback."""
    slot = seen.now - 1
    if seen.reconnected:
        context.judged_from_ns = (seen.now + link.lead) * link.slot_ns
        context.exchanges.awaited_until = 0
        note_connection(context.reference, seen.now)
    if seen.reachable:
        _note_listening(context, link, seen)
    unreceived = context.exchanges.uplink_at <= context.covered_until * link.slot_ns
    if seen.new_ul or (seen.granted and unreceived):  # that may be for its retransmission
        expect_answer(context.exchanges, slot * link.slot_ns)
    if seen.granted and link.turnaround:
        context.busy_until = next_ul(link, slot + link.feedback_delay) + 1
    if seen.new_ul:
        context.busy_until = max(context.busy_until, seen.last_block + 1)
        context.granted_at, context.covered_until = slot, seen.last_block


@inline
def retransmission_slot(context: UeContext, link: Link) -> int:
    """When the last uplink block, had it failed, could be granted again."""
    may_fail = link.error_chance and context.covered_until >= 0
    return ul_retry(link, context.covered_until) if may_fail else -1


@inline
def _log_moment(context: UeContext, model: Model, heard: int) -> None:
    log, row = model.log, context.moments
    for feature in range(MOMENT_FEATURES):
        log.moments[row, feature] = model.network.inputs[feature]
    for echo in range(ECHOES):
        log.moments[row, MOMENT_FEATURES + echo] = model.network.echoes[echo]
    log.times[row, 0], log.times[row, 1], log.times[row, 2] = heard, context.covered_until, context.packets
    context.moments += 1


@inline
def _price_delay(context: UeContext, fit: Feedback, seen: Seen) -> None:
    allowed_ms = context.mean_delay_ms * seen.dl_packets
    if allowed_ms and context.baseline_delay:
        allowed_ms = max(allowed_ms, fit.reference_share * context.reference.delay_ms)
    update_price(context.pricing, fit, seen.dl_packets, seen.dl_delay_ns / 1e6, allowed_ms, seen.now)
    context.terms.price = context.pricing.price * context.terms.costs.wake_up / WAKE_UP + 1e-9


@inline
def _price_answers(context: UeContext, fit: Feedback, link: Link, seen: Seen) -> None:
    exchanges, terms, now_ns = context.exchanges, context.terms, seen.heard * link.slot_ns
    path_ms, waits_ms, reference_ms = total_times_ms(exchanges)
    allowed_ms = (
        context.max_slowdown * path_ms
        + (1 + context.max_slowdown) * fit.reference_share * reference_ms
        + exchanges.answers * terms.costs.slot_ms  # even with no DRX, a packet waits for its slot
    ) * (context.mean_delay_ms > 0)
    update_price(context.exchange_pricing, fit, exchanges.answers, waits_ms, allowed_ms, seen.now)
    weight = weight_of(exchanges) * is_awaited(exchanges, now_ns)
    terms.answer_weight = weight * context.exchange_pricing.price / context.pricing.price
    terms.awaited_ms = (exchanges.awaited_until - now_ns) / 1e6
    last_ns = max(context.granted_at * link.slot_ns, exchanges.uplink_at, exchanges.delivered_at)
    terms.quiet_ms = max(now_ns - last_ns, 0) / 1e6


@inline
def look_ahead(context: UeContext, model: Model, memory: Memory, link: Link, seen: Seen) -> ForecastCurves:
    """Forecast from the last slot in which the UE listened, and set `context.terms`."""
    heard, slot_ms, network, terms = seen.heard, context.terms.costs.slot_ms, model.network, context.terms
    to_request, since_grant = next_request(link, seen.now) - heard, heard - context.granted_at
    cycle_ms = to_request * slot_ms, link.request_period * slot_ms, since_grant * slot_ms
    read_moment(context.history, heard * link.slot_ns, cycle_ms, network.inputs)
    forecast(network, context.history, memory)
    if context.moments < len(model.log.moments):
        _log_moment(context, model, heard)

    _price_delay(context, model.feedback, seen)
    if context.prices_exchanges:
        _price_answers(context, model.exchange_feedback, link, seen)
    terms.cap_ms = max(min(context.cap * slot_ms, context.pricing.fallback_ms), slot_ms)
    terms.busy_ms = (max(context.busy_until, seen.now) - heard) * slot_ms
    again = retransmission_slot(context, link)
    terms.retransmission_ms = ((again if again >= seen.now else NEVER) - heard) * slot_ms
    terms.retransmission_chance = link.error_chance / DRAWS
    curves: ForecastCurves = model.curves[0]
    sum_up(curves, network.rates, terms)
    return curves


def program_of(aims: Aims, cell: Cell, decide: Callable[..., None], layout: type[Any]) -> Program:
    """`layout` is the scheduler's state, which has a `context`."""

    def pricing(price: float, credit_ms: float) -> DelayPrice:
        slots = cell.slots(aims.earlier_s * 1000)
        return record(DelayPrice, first_price=price, earlier_credit_ms=credit_ms, earlier_slots=slots)

    context = record(
        UeContext,
        cap=int(aims.max_sleep_ms * cell.slots_per_ms),
        granted_at=-NEVER,
        covered_until=-1,
        terms=record(PlanTerms, costs=costs_of(cell.power, cell.slot_ms)),
        reference=reference_of(aims.baseline, cell),
        mean_delay_ms=aims.mean_delay_ms or 0,
        baseline_delay=aims.baseline_delay,
        prices_exchanges=aims.max_slowdown is not None,
        max_slowdown=aims.max_slowdown or 0,
        pricing=pricing(aims.price, aims.earlier_credit_ms),
        exchange_pricing=pricing(aims.exchange_price, aims.earlier_exchange_credit_ms),
    )
    model = Model(
        aims.forecaster.network(), Feedback(), EXCHANGE_FEEDBACK, records(ForecastCurves, 1), InputLog.of()
    )
    state, memory = record(layout, context=context), aims.forecaster.new_memory()
    return Program(decide=decide, observe=_observe, state=state, model=model, memory=memory)
