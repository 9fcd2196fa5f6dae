"""What both learned schedulers share: watching the traffic, forecasting it, and pricing delay."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx._checks import check_range
from aidrx._jit import inline
from aidrx._records import record, records
from aidrx.engine.contract import Memory, Seen
from aidrx.engine.link import DRAWS, NEVER, Link, next_dl, next_request, next_ul
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.outlook import Outlook, Question, sum_up
from aidrx.policies.pricing import HIGHEST_PRICE, LOWEST_PRICE, USUAL_PRICE, WAKE_UP, Ledger, update_price
from aidrx.policies.reference import Fixed
from aidrx.policies.shadow import Shadow, shadow_downlink, shadow_of, shadow_uplink
from aidrx.predictors.forecast.features import (
    MOMENT_FEATURES,
    PACKET_FEATURES,
    History,
    like_a_reply,
    read_moment,
    read_packet,
)
from aidrx.predictors.forecast.network import ECHOES, Forecaster, Network, forecast
from aidrx.predictors.lstm import Array, lstm_step
from aidrx.predictors.models import pretrained
from aidrx.radio.cell import Cell
from aidrx.radio.power import Costs, costs_of
from aidrx.radio.qos import Target


class Tape(NamedTuple):
    """Room to record all that the forecaster is given, so that it trains on just what it will run on."""

    packets: Array
    moments: Array
    """Their features, then their echoes."""
    times: NDArray[np.int64]
    """For each moment: its slot, the last slot that a grant covers, and the packets before it."""

    @classmethod
    def of(cls, packets: int = 0, moments: int = 0) -> "Tape":
        return cls(
            np.zeros((packets, PACKET_FEATURES), np.float32),
            np.zeros((moments, MOMENT_FEATURES + ECHOES), np.float32),
            np.zeros((moments, 3), np.int64),
        )


class Model(NamedTuple):
    network: Network
    outlook: NDArray[Any]
    """One `Outlook`, as scratch."""
    tape: Tape


class Brain:
    """Times are slots."""

    cap: int
    packets: int
    moments: int
    granted_at: int
    covered_until: int
    """The last uplink grant, and its block."""
    busy_until: int
    question: Question
    costs: Costs
    ledger: Ledger
    shadow: Shadow
    history: History


@inline
def observe(state: Any, model: Model, memory: Memory, time_ns: int, size_bytes: int, uplink: bool) -> None:
    brain: Brain = state.brain
    read_packet(brain.history, time_ns, size_bytes, uplink, memory)
    lstm_step(model.network.cell, memory, model.network.scratch)
    if uplink:
        shadow_uplink(brain.shadow, time_ns / 1e6, like_a_reply(brain.history, size_bytes))
    else:
        shadow_downlink(brain.shadow, time_ns / 1e6)
    if brain.packets < len(model.tape.packets):
        for feature in range(PACKET_FEATURES):
            model.tape.packets[brain.packets, feature] = memory[feature]
    brain.packets += 1


@inline
def note_grant(brain: Brain, link: Link, seen: Seen) -> None:
    """A grant keeps the UE up until it has sent its block or its feedback."""
    slot = seen.now - 1
    if seen.granted and link.turnaround:
        brain.busy_until = next_ul(link, slot + link.feedback_delay) + 1
    if seen.new_ul:
        brain.granted_at, brain.covered_until = slot, next_ul(link, slot)


@inline
def retransmission_slot(brain: Brain, link: Link) -> int:
    """When the last uplink block, had it failed, could be granted again."""
    return (
        next_dl(link, brain.covered_until + link.turnaround)
        if link.error_chance and brain.covered_until >= 0
        else -1
    )


@inline
def _record(brain: Brain, model: Model, heard: int) -> None:
    tape, row = model.tape, brain.moments
    for feature in range(MOMENT_FEATURES):
        tape.moments[row, feature] = model.network.inputs[feature]
    for echo in range(ECHOES):
        tape.moments[row, MOMENT_FEATURES + echo] = model.network.echoes[echo]
    tape.times[row, 0], tape.times[row, 1], tape.times[row, 2] = heard, brain.covered_until, brain.packets
    brain.moments += 1


@inline
def look_ahead(brain: Brain, model: Model, memory: Memory, link: Link, seen: Seen) -> Outlook:
    """Forecast from the last slot in which the UE listened, and set `brain.question`."""
    heard, slot_ms, network, question = seen.heard, brain.costs.slot_ms, model.network, brain.question
    to_request, since_grant = next_request(link, seen.now) - heard, heard - brain.granted_at
    cycle_ms = to_request * slot_ms, link.request_period * slot_ms, since_grant * slot_ms
    read_moment(brain.history, heard * link.slot_ns, cycle_ms, network.inputs)
    forecast(network, brain.history, memory)
    if brain.moments < len(model.tape.moments):
        _record(brain, model, heard)

    update_price(brain.ledger, brain.shadow, seen)
    question.price = brain.ledger.price * brain.costs.wake_up / WAKE_UP + 1e-9
    question.cap_ms = max(min(brain.cap * slot_ms, brain.ledger.fallback_ms), slot_ms)
    question.busy_ms = (max(brain.busy_until, seen.now) - heard) * slot_ms
    again = retransmission_slot(brain, link)
    question.retransmission_ms = ((again if again >= seen.now else NEVER) - heard) * slot_ms
    question.retransmission_chance = link.error_chance / DRAWS
    outlook: Outlook = model.outlook[0]
    sum_up(outlook, network.rates, brain.costs, question)
    return outlook


@dataclass(frozen=True, kw_only=True)
class Aims:
    """What a learned scheduler is to achieve, and what it knows beforehand."""

    max_sleep_ms: float
    mean_delay_ms: float | None
    """The mean downlink delay to keep within. With None, the price stays as it is given."""
    baseline: Fixed = field(default_factory=AlwaysOn)
    """The mean delay that it would have had on the same traffic is allowed too."""
    price: float = USUAL_PRICE
    """Of delaying a packet by 1 ms, where a wake-up from deep sleep costs 500. Feedback moves it from here."""
    earlier_credit_ms: float = 0
    earlier_s: float = 0
    """The total delay that was allowed on the traffic learnt from, and how long that lasted."""
    forecaster: Forecaster = field(default_factory=pretrained)

    def __post_init__(self) -> None:
        check_range("max_sleep_ms", self.max_sleep_ms, 0, 3_600_000)
        check_range("price", self.price, LOWEST_PRICE, HIGHEST_PRICE)
        check_range("earlier_credit_ms", self.earlier_credit_ms, 0)
        check_range("earlier_s", self.earlier_s, 0)
        if self.mean_delay_ms is not None:
            check_range("mean_delay_ms", self.mean_delay_ms, 0.001)

    @classmethod
    def of(cls, target: Target, cell: Cell, baseline: Fixed) -> "Aims":
        return cls(
            max_sleep_ms=target.sleep_cap_ms(cell.harq_turnaround_ms),
            mean_delay_ms=target.mean_delay_cap_ms(0),
            baseline=baseline if target.mean_delay_ms is None else AlwaysOn(),
        )

    def settings(self) -> dict[str, Any]:
        names = "max_sleep_ms", "mean_delay_ms", "price"
        return {name: getattr(self, name) for name in names} | {"forecaster": self.forecaster.name}

    def brain(self, cell: Cell) -> Brain:
        return record(
            Brain,
            cap=int(self.max_sleep_ms * cell.slots_per_ms),
            granted_at=-NEVER,
            covered_until=-1,
            costs=costs_of(cell.power, cell.slot_ms),
            shadow=shadow_of(self.baseline, cell),
            ledger=record(
                Ledger,
                first_price=self.price,
                mean_delay_ms=self.mean_delay_ms or 0,
                earlier_credit_ms=self.earlier_credit_ms,
                earlier_slots=cell.slots(self.earlier_s * 1000),
            ),
        )

    def model(self, tape: Tape | None = None) -> Model:
        return Model(self.forecaster.network(), records(Outlook, 1), tape or Tape.of())
