"""The learned scheduler, limited to what Rel-17 can signal.

The UE runs one legal DRX configuration. With a grant that leaves nothing more to send, the gNB may order one of
up to three PDCCH-skipping durations (TS 38.213 10.4), or put a DRX command MAC CE in the block (TS 38.321 5.7).
It may also send a block for a MAC CE alone. Each choice fixes when the UE listens from then on, and
the scheduler takes the one that the forecast makes cheapest.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline
from aidrx.engine.contract import Memory, Plan, Program, Seen, may_skip
from aidrx.engine.link import Link, next_dl
from aidrx.errors import InputError, Unavailable
from aidrx.policies.cdrx import Cdrx, Duration, longest_period_ms, reaching_on_durations_ms
from aidrx.policies.cdrx_machine import (
    DRX_COMMAND,
    NOTHING,
    SKIP_1,
    SKIP_3,
    STOPPED,
    Drx,
    next_on_duration,
    plan_active_time,
    send_command,
    take_grant,
    timer_ends,
)
from aidrx.policies.learned.aims import Aims
from aidrx.policies.learned.context import (
    Model,
    UeContext,
    look_ahead,
    note_grant,
    program_of,
    retransmission_slot,
)
from aidrx.policies.learned.forecast_curves import ForecastCurves
from aidrx.policies.learned.planner import plan_ahead
from aidrx.policies.learned.schedule_cost import ScheduleCost, begin_schedule, listen
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import Cell
from aidrx.radio.legal import MAX_SKIP_DURATIONS, NR, legal, skip_durations_ms, spell
from aidrx.radio.power import PowerState, energy
from aidrx.radio.qos import Target

# The names of the signals, by their numbers. A plan's label is the number of the one that was sent.
SIGNALS = ("none", "skip-1", "skip-2", "skip-3", "drx-command", "long-drx-command")


class Rel17:
    skips: Annotated[NDArray[np.int64], MAX_SKIP_DURATIONS]
    """In slots; 0 if not configured."""
    block_energy: float
    """Of a block that carries only a MAC CE, beyond that of listening: its reception, feedback and retries."""
    drx: Drx
    schedule: ScheduleCost
    context: UeContext


@inline
def _cost(rel17: Rel17, curves: ForecastCurves, link: Link, seen: Seen, signal: int, sent_in: int) -> float:
    """The expected cost of the listening that a signal leads to.

    The signal goes with the last slot's grant, or, if `sent_in` is a later slot, in a block of its own.
    """
    drx, context, schedule, start = rel17.drx, rel17.context, rel17.schedule, sent_in + 1
    begin_schedule(schedule, curves, context.terms, seen.heard)
    goes_on = True
    if sent_in >= seen.now:
        goes_on = listen(schedule, curves, context.terms, sent_in, start)
        schedule.cost += schedule.undisturbed * schedule.silent * rel17.block_energy
    active_until, short_until = timer_ends(drx, signal, start)
    if SKIP_1 <= signal <= SKIP_3 and drx.inactivity_until != STOPPED:
        start += rel17.skips[signal - SKIP_1]
    goes_on = goes_on and listen(schedule, curves, context.terms, start, active_until)
    # The UE also listens while the uplink retransmission timer runs, unless a skip covers that.
    if goes_on and retransmission_slot(context, link) >= active_until:
        timer = context.covered_until + 1 + link.rtt_ul
        start = max(timer, active_until, start if timer <= active_until else 0)
        goes_on = listen(schedule, curves, context.terms, start, timer + link.retx_ul)
    while goes_on:
        start = next_on_duration(drx, max(active_until, schedule.slot), short_until)
        goes_on = listen(schedule, curves, context.terms, start, start + drx.on_duration)
    return schedule.cost


@inline
def _can_skip(slots: int, seen: Seen) -> bool:
    return slots > 0 and may_skip(seen, seen.now + slots)


@inline
def _choose(rel17: Rel17, curves: ForecastCurves, link: Link, seen: Seen, plan: Plan) -> None:
    """Set `plan.label` to the best signal for the last slot, or `plan.send` if a later one is better."""
    least = np.inf
    for signal in range(len(SIGNALS) if seen.new_dl else DRX_COMMAND if seen.granted else SKIP_1):
        if not SKIP_1 <= signal <= SKIP_3 or _can_skip(rel17.skips[signal - SKIP_1], seen):
            cost = _cost(rel17, curves, link, seen, signal, seen.now - 1)
            if cost < least:
                least, plan.label = cost, signal
    if not seen.new_dl:
        for signal in range(DRX_COMMAND, len(SIGNALS)):
            if _cost(rel17, curves, link, seen, signal, next_dl(link, plan.start)) < least:
                plan.label, plan.send = NOTHING, True


@inline
def decide(rel17: Rel17, model: Model, memory: Memory, link: Link, seen: Seen, plan: Plan) -> None:
    drx, context = rel17.drx, rel17.context
    note_grant(context, link, seen)
    take_grant(drx, link, seen)
    plan_active_time(drx, link, seen, plan)
    plan.label = NOTHING
    skipping = plan.skip_until > seen.now
    if not seen.reachable or seen.waiting or skipping or drx.sent_command != NOTHING:
        return
    curves = look_ahead(context, model, memory, link, seen)
    plan_ahead(curves, context.terms)
    plan.send = False
    _choose(rel17, curves, link, seen, plan)
    if plan.label >= DRX_COMMAND:
        send_command(drx, seen, plan.label)
        plan_active_time(drx, link, seen, plan)
    elif plan.label != NOTHING:
        plan.skip_until = seen.now + rel17.skips[plan.label - SKIP_1]


@dataclass(frozen=True, kw_only=True)
class LearnedRel17:
    aims: Aims
    drx: Cdrx
    skips_ms: tuple[Duration, ...]
    name: str = "learned-rel17"

    def __post_init__(self) -> None:
        drx = self.drx
        if len(self.skips_ms) > MAX_SKIP_DURATIONS:
            raise InputError(f"skips_ms may hold {MAX_SKIP_DURATIONS} durations, not {len(self.skips_ms)}")
        if drx.release > 15 or drx.command != "none" or drx.release_after_s:
            raise InputError("drx must be a plain Rel-15 configuration: the scheduler adds the signalling")

    @classmethod
    def for_target(cls, target: Target, cell: Cell, baseline: Fixed) -> Self:
        """With the packaged forecaster, and no knowledge of the traffic."""
        aims = Aims.of(target, cell, baseline)
        return cls.for_aims(aims, cell, mean_delay_ms=target.mean_delay_cap_ms(0))

    @classmethod
    def for_aims(cls, aims: Aims, cell: Cell, *, mean_delay_ms: float) -> Self:
        """With cycles in a typical proportion to the mean delay that is allowed.

        With a limit on the slowdown it has the longest inactivity timer, so that the UE can stay up for an answer.
        """
        long, short = min(
            cycle_pairs(cell, aims.max_sleep_ms, mean_delay_ms),
            key=lambda pair: (
                abs(math.log(pair[0] / (8 * mean_delay_ms))) + abs(math.log(pair[1] / (2 * mean_delay_ms)))
            ),
        )
        inactivity_ms, skips_ms = timer_choices(cell, aims.max_sleep_ms)[
            0 if aims.max_slowdown is None else -1
        ]
        drx = Cdrx(
            long_cycle_ms=long,
            short_cycle_ms=short,
            short_cycle_timer=12,
            inactivity_ms=inactivity_ms,
            on_duration_ms=reaching_on_durations_ms(cell)[0],
        )
        return cls(aims=aims, drx=drx, skips_ms=skips_ms)

    @property
    def release(self) -> int:
        return 17

    @property
    def offsets(self) -> int:
        return self.drx.offsets

    def at_offset(self, start_offset_ms: int) -> Self:
        return replace(self, drx=self.drx.at_offset(start_offset_ms))

    def settings(self) -> dict[str, Any]:
        return (
            self.drx.settings() | {"skips_ms": [float(each) for each in self.skips_ms]} | self.aims.settings()
        )

    def describe(self) -> str:
        skips = f"skips of {'/'.join(map(spell, self.skips_ms))} ms and " if self.skips_ms else ""
        return f"{self.drx.describe()}, with {skips}DRX commands"

    def program(self, cell: Cell) -> Program:
        _check_nr(cell)
        allowed, where = skip_durations_ms(cell.slots_per_ms), f"at {cell.scs_khz} kHz"
        program = program_of(self.aims, cell, decide, Rel17)
        rel17 = program.state
        rel17.drx = self.drx.machine(cell)
        slot = energy(cell.power.table, ..., cell.slot_ms, 0)
        reception = slot[PowerState.PDCCH_PDSCH] - slot[PowerState.PDCCH_ONLY]
        block = reception + slot[PowerState.PUCCH] + slot[PowerState.MICRO_SLEEP]
        rel17.block_energy = block + cell.error_rate * (
            block + cell.harq_turnaround_ms * cell.power.pdcch_only
        )
        rel17.skips[: len(self.skips_ms)] = [
            cell.slots(legal("skips_ms", each, allowed, where)) for each in self.skips_ms
        ]
        return replace(
            program,
            timers=self.drx.timers(cell),
            longest_sleep_ms=longest_period_ms(self.drx.long_cycle_ms, self.drx.start_offset_ms),
        )


def _check_nr(cell: Cell) -> None:
    if cell.technology != "nr":
        raise Unavailable("LTE has no PDCCH skipping")


def cycle_pairs(cell: Cell, max_sleep_ms: float, mean_delay_ms: float) -> list[tuple[int, int]]:
    """Legal long and short cycles within the cap, where the short one alone could keep the mean delay."""
    _check_nr(cell)
    shorts = [short for short in NR.short_cycle_ms if short > reaching_on_durations_ms(cell)[0]]
    pairs = [
        (long, short)
        for long in NR.long_cycle_ms
        for short in shorts
        if short < long
        and longest_period_ms(long) <= max_sleep_ms
        and long % short == 0
        and short <= max(2.7 * mean_delay_ms, 5)
    ]
    if not pairs:
        raise Unavailable(f"no DRX cycle keeps each sleep within {max_sleep_ms:g} ms")
    return pairs


def timer_choices(cell: Cell, max_sleep_ms: float) -> list[tuple[int, tuple[Duration, ...]]]:
    """Inactivity timers, each with the skips that suit it.

    A skip ends with Active Time, so the timer outlasts the wait for an uplink retransmission. One skip then
    leads straight to that slot, and another sits out the timer. With a long timer, skips stand in for sleeps.
    The last timer outlasts most round trips.
    """
    grant = cell.next_grant(cell.next_ul(0) + cell.request_to_grant_slots)
    again = cell.ul_retry(cell.grantable(grant).start)
    wait_ms = min(Fraction(max(again - grant - 1, 1), cell.slots_per_ms), Fraction(10))
    brief = min(each for each in NR.inactivity_ms if each > wait_ms)
    choices: list[tuple[int, tuple[Duration, ...]]] = [
        (brief, (wait_ms, brief)),
        (30, (wait_ms, 20, 30)),
        (40, (wait_ms, 30, 40)),
    ]
    waiting_up = 100, tuple(dict.fromkeys(each for each in (wait_ms, 10, 30) if each <= max_sleep_ms))
    return [choices[0], *(each for each in choices[1:] if each[0] <= max_sleep_ms), waiting_up]
