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
from aidrx._records import record
from aidrx.engine.contract import Memory, Plan, Program, Seen
from aidrx.engine.link import Link, next_dl
from aidrx.errors import InputError, Unavailable
from aidrx.policies import cdrx_machine
from aidrx.policies.brain import Aims, Brain, Model, look_ahead, note_grant, observe, retransmission_slot
from aidrx.policies.cdrx import Cdrx, Duration, reaching_on_durations_ms
from aidrx.policies.cdrx_machine import (
    STOPPED,
    Drx,
    next_on_duration,
    plan_active_time,
    send_command,
    take_grant,
)
from aidrx.policies.outlook import Outlook
from aidrx.policies.planner import plan_ahead
from aidrx.policies.reference import Fixed
from aidrx.policies.walk import Walk, begin_walk, listen
from aidrx.radio.cell import Cell
from aidrx.radio.legal import MAX_SKIP_DURATIONS, NR, legal, skip_durations_ms, spell
from aidrx.radio.power import PowerState, energy
from aidrx.radio.qos import Target

# What was signalled: a plan's label. The first four are the DCI's codepoints.
NOTHING, SKIP_1, SKIP_2, SKIP_3, DRX_COMMAND, LONG_DRX_COMMAND = range(6)
SIGNALS = ("none", "skip-1", "skip-2", "skip-3", "drx-command", "long-drx-command")


class State:
    skips: Annotated[NDArray[np.int64], MAX_SKIP_DURATIONS]
    """In slots; 0 if not configured."""
    block_energy: float
    """Of a block that carries only a MAC CE, beyond that of listening: its reception, feedback and retries."""
    drx: Drx
    walk: Walk
    brain: Brain


@inline
def _cost(state: State, outlook: Outlook, link: Link, seen: Seen, signal: int, sent_in: int) -> float:
    """Of the listening that a signal leads to, by the rules of the DRX timers.

    It goes with the last slot's grant, or, if `sent_in` is a later slot, in a block of its own.
    """
    drx, brain, walk, start = state.drx, state.brain, state.walk, sent_in + 1
    begin_walk(walk, outlook, brain.question, seen.heard)
    goes_on = True
    if sent_in >= seen.now:
        goes_on = listen(walk, outlook, brain.costs, brain.question, link, sent_in, start)
        walk.cost += walk.undisturbed * walk.silent * state.block_energy
    if signal >= DRX_COMMAND:
        active_until, short_until = start, start + drx.short_cycle_timer if signal == DRX_COMMAND else 0
    elif drx.inactivity_until == STOPPED:
        active_until, short_until = max(start, drx.on_until), drx.short_until
    else:
        active_until = max(drx.inactivity_until, drx.on_until)
        short_until = drx.inactivity_until + drx.short_cycle_timer
        start += state.skips[signal - SKIP_1] if signal != NOTHING else 0
    goes_on = goes_on and listen(walk, outlook, brain.costs, brain.question, link, start, active_until)
    if goes_on and retransmission_slot(brain, link) >= active_until:  # its timer, unless a skip covers that
        timer = brain.covered_until + 1 + link.rtt_ul
        start = max(timer, active_until, start if timer <= active_until else 0)
        goes_on = listen(walk, outlook, brain.costs, brain.question, link, start, timer + link.retx_ul)
    while goes_on:
        start = next_on_duration(drx, link, max(active_until, walk.slot), short_until)
        goes_on = listen(walk, outlook, brain.costs, brain.question, link, start, start + drx.on_duration)
    return walk.cost


@inline
def _choose(state: State, outlook: Outlook, link: Link, seen: Seen, plan: Plan) -> None:
    """Set `plan.label` to the best signal that the last slot could carry, or `plan.send` if a later one is better."""
    least = np.inf
    for signal in range(len(SIGNALS) if seen.new_dl else DRX_COMMAND if seen.granted else SKIP_1):
        if not SKIP_1 <= signal <= SKIP_3 or state.skips[signal - SKIP_1]:
            cost = _cost(state, outlook, link, seen, signal, seen.now - 1)
            if cost < least:
                least, plan.label = cost, signal
    if not seen.new_dl:
        for signal in range(DRX_COMMAND, len(SIGNALS)):
            if _cost(state, outlook, link, seen, signal, next_dl(link, plan.start)) < least:
                plan.label, plan.send = NOTHING, True


@inline
def decide(state: State, model: Model, memory: Memory, link: Link, seen: Seen, plan: Plan) -> None:
    drx, brain = state.drx, state.brain
    note_grant(brain, link, seen)
    take_grant(drx, link, seen)
    plan_active_time(drx, link, seen, plan)
    plan.label = NOTHING
    skipping = plan.skip_until > seen.now
    if not seen.reachable or seen.waiting or skipping or drx.sent_command != cdrx_machine.NO_COMMAND:
        return
    outlook = look_ahead(brain, model, memory, link, seen)
    plan_ahead(outlook, brain.costs, brain.question)
    plan.send = False
    _choose(state, outlook, link, seen, plan)
    if plan.label >= DRX_COMMAND:
        long = plan.label == LONG_DRX_COMMAND
        send_command(drx, seen, cdrx_machine.LONG_DRX_COMMAND if long else cdrx_machine.DRX_COMMAND)
        plan_active_time(drx, link, seen, plan)
    elif plan.label != NOTHING:
        plan.skip_until = seen.now + state.skips[plan.label - SKIP_1]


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
        """With cycles in a typical proportion to the mean delay that is allowed."""
        long, short = min(
            cycle_pairs(cell, aims.max_sleep_ms, mean_delay_ms),
            key=lambda pair: (
                abs(math.log(pair[0] / (8 * mean_delay_ms))) + abs(math.log(pair[1] / (2 * mean_delay_ms)))
            ),
        )
        inactivity_ms, skips_ms = timer_choices(cell, aims.max_sleep_ms)[0]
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
        state = record(State, drx=self.drx.machine(cell), brain=self.aims.brain(cell))
        slot = energy(cell.power.table, ..., cell.slot_ms, 0)
        reception = slot[PowerState.PDCCH_PDSCH] - slot[PowerState.PDCCH_ONLY]
        block = reception + slot[PowerState.PUCCH] + slot[PowerState.MICRO_SLEEP]
        state.block_energy = block + cell.error_rate * (
            block + cell.harq_turnaround_ms * cell.power.pdcch_only
        )
        state.skips[: len(self.skips_ms)] = [
            cell.slots(legal("skips_ms", each, allowed, where)) for each in self.skips_ms
        ]
        return Program(
            decide=decide,
            observe=observe,
            state=state,
            model=self.aims.model(),
            memory=self.aims.forecaster.new_memory(),
            timers=self.drx.timers(cell),
            longest_sleep_ms=float(self.drx.long_cycle_ms),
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
        if short < long <= max_sleep_ms and long % short == 0 and short <= max(2.7 * mean_delay_ms, 5)
    ]
    if not pairs:
        raise Unavailable(f"no DRX cycle keeps each sleep within {max_sleep_ms:g} ms")
    return pairs


def timer_choices(cell: Cell, max_sleep_ms: float) -> list[tuple[int, tuple[Duration, ...]]]:
    """Inactivity timers, each with the skips that suit it.

    A skip ends with Active Time, so the timer outlasts the wait for an uplink retransmission. One skip then
    leads straight to that slot, and another sits out the timer. With a long timer, skips stand in for sleeps.
    """
    grant = cell.next_dl(cell.next_ul(0) + max(cell.slots(cell.grant_delay_ms), 1))
    again = cell.next_dl(cell.next_ul(grant) + cell.slots(cell.harq_turnaround_ms))
    wait_ms = min(Fraction(max(again - grant - 1, 1), cell.slots_per_ms), Fraction(10))
    brief = min(each for each in NR.inactivity_ms if each > wait_ms)
    choices: list[tuple[int, tuple[Duration, ...]]] = [
        (brief, (wait_ms, brief)),
        (30, (wait_ms, 20, 30)),
        (40, (wait_ms, 30, 40)),
    ]
    return [choices[0], *(each for each in choices[1:] if each[0] <= max_sleep_ms)]
