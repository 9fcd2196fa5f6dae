"""The learned scheduler, free to wake the UE at any slot.

Whenever the UE listens and nothing is left to send, the gNB tells it the one slot in which to listen next.
"""

from dataclasses import dataclass
from typing import Any, Self

from aidrx._jit import inline
from aidrx._records import record
from aidrx.engine.contract import LISTEN, Memory, Plan, Program, Seen, set_window
from aidrx.engine.link import FreeTimers, Link, last_dl, next_dl
from aidrx.policies.brain import Aims, Brain, Model, Tape, look_ahead, note_grant, observe
from aidrx.policies.planner import plan_ahead
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import Cell
from aidrx.radio.power import TRANSITION_MS
from aidrx.radio.qos import Target

# Where the forecast is flat, an empty wake-up is no news, and the same sleep is taken again without a plan.
_REPEATS, _ALIKE, _EXPECTED = 3, 0.8, 0.3


class State:
    sleep_ms: float
    repeats: int
    packets: int
    """Those seen when the sleep was planned."""
    brain: Brain


@inline
def _next_sleep_ms(state: State, model: Model, memory: Memory, link: Link, seen: Seen) -> float:
    brain = state.brain
    if state.repeats and brain.packets == state.packets and not seen.granted:
        state.repeats -= 1
        return state.sleep_ms
    outlook = look_ahead(brain, model, memory, link, seen)
    point = plan_ahead(outlook, brain.costs, brain.question)
    sleep_ms = min(outlook.time_ms[point], brain.question.cap_ms)
    steady = min(sleep_ms, state.sleep_ms) > _ALIKE * max(sleep_ms, state.sleep_ms)
    repeats = steady and outlook.silent[point] > _EXPECTED and sleep_ms > brain.costs.sleeps[1, TRANSITION_MS]
    state.sleep_ms, state.repeats, state.packets = sleep_ms, _REPEATS * repeats, brain.packets
    return state.sleep_ms


@inline
def decide(state: State, model: Model, memory: Memory, link: Link, seen: Seen, plan: Plan) -> None:
    brain, now = state.brain, seen.now
    note_grant(brain, link, seen)
    if not seen.reachable and now < plan.end:
        return
    wake = next_dl(link, now)
    if seen.reachable and not seen.waiting:
        sleep = round(_next_sleep_ms(state, model, memory, link, seen) * link.slots_per_ms)
        wake = max(wake, min(next_dl(link, seen.heard + sleep), last_dl(link, seen.heard + brain.cap)))
    set_window(plan, wake, wake + 1, LISTEN)


@dataclass(frozen=True, kw_only=True)
class Learned:
    aims: Aims
    tape: Tape | None = None
    """For training."""
    name: str = "learned"

    @classmethod
    def for_target(cls, target: Target, cell: Cell, baseline: Fixed) -> Self:
        """With the packaged forecaster, and no knowledge of the traffic."""
        return cls(aims=Aims.of(target, cell, baseline))

    @property
    def release(self) -> None:
        return None

    def settings(self) -> dict[str, Any]:
        return self.aims.settings()

    def describe(self) -> str:
        return f"{self.aims.forecaster.name}, any slot"

    def program(self, cell: Cell) -> Program:
        return Program(
            decide=decide,
            observe=observe,
            state=record(State, brain=self.aims.brain(cell)),
            model=self.aims.model(self.tape),
            memory=self.aims.forecaster.new_memory(),
            timers=FreeTimers(*cell.harq_timers._replace(retx_ul_slots=0)),  # the plan wakes for uplink HARQ
        )
