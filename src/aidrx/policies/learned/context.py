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
from aidrx.policies.learned.delay_price import WAKE_UP, DelayPrice, Feedback, update_price
from aidrx.policies.learned.forecast_curves import ForecastCurves, PlanTerms, sum_up
from aidrx.policies.learned.reference_delay import ReferenceDelay, note_downlink, note_uplink, reference_of
from aidrx.predictors.forecast.features import (
    MOMENT_FEATURES,
    PACKET_FEATURES,
    History,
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
    terms: PlanTerms
    pricing: DelayPrice
    reference: ReferenceDelay
    history: History


@inline
def _observe(state: Any, model: Model, memory: Memory, time_ns: int, size_bytes: int, uplink: bool) -> None:
    context: UeContext = state.context
    read_packet(context.history, time_ns, size_bytes, uplink, memory)
    lstm_step(model.network.cell, memory, model.network.scratch)
    if uplink:
        note_uplink(context.reference, time_ns, like_a_reply(context.history, size_bytes))
    else:
        note_downlink(context.reference, time_ns)
    if context.packets < len(model.log.packets):
        for feature in range(PACKET_FEATURES):
            model.log.packets[context.packets, feature] = memory[feature]
    context.packets += 1


@inline
def note_grant(context: UeContext, link: Link, seen: Seen) -> None:
    """A grant keeps the UE up until it has sent its block or its feedback."""
    slot = seen.now - 1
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
def look_ahead(context: UeContext, model: Model, memory: Memory, link: Link, seen: Seen) -> ForecastCurves:
    """Forecast from the last slot in which the UE listened, and set `context.terms`."""
    heard, slot_ms, network, terms = seen.heard, context.terms.costs.slot_ms, model.network, context.terms
    to_request, since_grant = next_request(link, seen.now) - heard, heard - context.granted_at
    cycle_ms = to_request * slot_ms, link.request_period * slot_ms, since_grant * slot_ms
    read_moment(context.history, heard * link.slot_ns, cycle_ms, network.inputs)
    forecast(network, context.history, memory)
    if context.moments < len(model.log.moments):
        _log_moment(context, model, heard)

    update_price(context.pricing, model.feedback, context.reference.delay_ms, seen)
    terms.price = context.pricing.price * terms.costs.wake_up / WAKE_UP + 1e-9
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
    context = record(
        UeContext,
        cap=int(aims.max_sleep_ms * cell.slots_per_ms),
        granted_at=-NEVER,
        covered_until=-1,
        terms=record(PlanTerms, costs=costs_of(cell.power, cell.slot_ms)),
        reference=reference_of(aims.baseline, cell),
        pricing=record(
            DelayPrice,
            first_price=aims.price,
            mean_delay_ms=aims.mean_delay_ms or 0,
            earlier_credit_ms=aims.earlier_credit_ms,
            earlier_slots=cell.slots(aims.earlier_s * 1000),
        ),
    )
    model = Model(aims.forecaster.network(), Feedback(), records(ForecastCurves, 1), InputLog.of())
    state, memory = record(layout, context=context), aims.forecaster.new_memory()
    return Program(decide=decide, observe=_observe, state=state, model=model, memory=memory)
