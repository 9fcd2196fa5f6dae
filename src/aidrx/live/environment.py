"""A Gymnasium environment in which an agent chooses each sleep. It needs the `gym` extra."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, SupportsInt, Unpack

import gymnasium
import numpy as np
from numpy.typing import NDArray

from aidrx._checks import check_choice, check_range
from aidrx.engine.contract import Memory, Plan, Program, Seen
from aidrx.engine.link import Link
from aidrx.engine.loop import DECISION_FIELDS, loop_of
from aidrx.engine.run import Run
from aidrx.engine.step import DECIDE
from aidrx.errors import InputError
from aidrx.generators import generate
from aidrx.jobs.conditions import Conditions, setup_for
from aidrx.jobs.simulation import Simulation
from aidrx.policies.custom import CustomPolicy, Instance, Moment, moment_of, must_ask, obey
from aidrx.policies.lte_drx import MAX_MS
from aidrx.radio.cell import Cell
from aidrx.readers import Source, read_trace

ENV_ID = "aidrx/Drx-v0"
SLEEPS_MS = (0, 2, 5, 10, 20, 40, 80, 160)
GAPS = 4
OBSERVATIONS = 5 + GAPS
_HIGHEST = 30.0  # above the logarithm of any time or size
_NO_STOP = 2**41
_NO_LOG = np.zeros((0, len(DECISION_FIELDS)), np.int64)

Observation = NDArray[np.float32]
Act = Callable[[Observation], SupportsInt]


@dataclass(kw_only=True)
class Agent(CustomPolicy):
    """An agent as a policy. The environment makes its observations with this same code."""

    act: Act
    sleeps_ms: tuple[float, ...]
    listen_ms: float
    name: str = "agent"
    _gaps_ms: list[float] = field(default_factory=lambda: [0.0] * GAPS)
    _last_dl_ms: float | None = None
    _last_packet: tuple[int, bool] = (0, False)

    def on_packet(self, time_ms: float, size_bytes: int, uplink: bool) -> None:
        self._last_packet = size_bytes, uplink
        if not uplink:
            if self._last_dl_ms is not None:
                self._gaps_ms = [time_ms - self._last_dl_ms, *self._gaps_ms[:-1]]
            self._last_dl_ms = time_ms

    def observation(self, moment: Moment) -> Observation:
        size_bytes, uplink = self._last_packet
        amounts = moment.idle_ms, moment.mean_dl_delay_ms, size_bytes, *self._gaps_ms
        return np.array([moment.new_data, uplink, *map(math.log1p, amounts)], np.float32)

    def answer(self, action: SupportsInt) -> tuple[float, float]:
        if action not in range(len(self.sleeps_ms)):
            raise InputError(
                f"an action must be a whole number from 0 to {len(self.sleeps_ms) - 1}, not {action!r}"
            )
        return self.sleeps_ms[int(action)], self.listen_ms

    def decide(self, moment: Moment) -> tuple[float, float]:
        return self.answer(self.act(self.observation(moment)))


class _Paused(Instance):
    """Leaves each answer to the environment's next step."""

    moment: Moment | None = None

    def decide(self, model: Any, memory: Memory, link: Link, seen: Seen, plan: Plan) -> None:
        if must_ask(self.asker, link, seen, plan):
            self.moment = moment_of(self.asker, link, seen)


class _Stepped(Agent):
    def program(self, cell: Cell) -> Program:
        return replace(super().program(cell), decide=_Paused.decide, state=_Paused(self))


class DrxEnv(gymnasium.Env[Observation, np.int64]):
    """A step is one sleep and all that follows, until the gNB has nothing more to send and can ask again.

    The reward is minus the energy spent (in the cell's unit of power, times seconds), less `delay_price` for each
    second that a downlink packet waited, unless it found the UE released. An episode is one pass over the traffic,
    and ends truncated. Unless `open_loop` is set, a sleep also puts off what the waiting packets cause.
    The last `info` has the slowdown.
    """

    def __init__(
        self,
        trace: Source | None = None,
        *,
        part: Literal["first-half", "second-half", "whole"] = "first-half",
        sleeps_ms: Sequence[float] | None = None,
        listen_ms: float = 0,
        delay_price: float = 10,
        **conditions: Unpack[Conditions],
    ) -> None:
        """By default it shows only the first half of `trace`, so that `compare` scores an agent on unseen traffic."""
        check_choice("part", part, ("first-half", "second-half", "whole"))
        check_range("listen_ms", listen_ms, 0)
        check_range("delay_price", delay_price, 0)
        whole = generate("web", seed=setup_for(**conditions).seed) if trace is None else read_trace(trace)
        self.setup = setup_for(whole, **conditions)
        whole = self.setup.replayed(whole)
        if sleeps_ms is None:
            cap_ms = self.setup.max_sleep_ms
            sleeps_ms = [*(sleep_ms for sleep_ms in SLEEPS_MS if sleep_ms < cap_ms), cap_ms]
        check_range("the number of sleeps_ms", len(sleeps_ms), 1)
        for sleep_ms in sleeps_ms:
            check_range("each of sleeps_ms", sleep_ms, 0, MAX_MS)
        self.trace = whole if part == "whole" else whole.halves()[part == "second-half"]
        self.sleeps_ms, self.listen_ms, self.delay_price = tuple(sleeps_ms), listen_ms, delay_price
        self.action_space = gymnasium.spaces.Discrete(len(sleeps_ms))
        self.observation_space = gymnasium.spaces.Box(0, _HIGHEST, (OBSERVATIONS,), np.float32)
        self.result: Simulation | None = None
        """That of the last episode to have ended. It holds no agent, so for side effects simulate `policy(act)`."""
        self._run: Run | None = None
        self._cost = 0.0

    def policy(self, act: Act, name: str = "agent") -> Agent:
        """A function from an observation to an action, as a policy for `simulate`, `compare` or live use."""
        return Agent(act=act, sleeps_ms=self.sleeps_ms, listen_ms=self.listen_ms, name=name)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """The seed is that of the link's errors, as in `simulate`. Without one, each episode draws its own."""
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**53)) if seed is None else seed
        agent = _Stepped(act=lambda _: 0, sleeps_ms=self.sleeps_ms, listen_ms=self.listen_ms)
        self._run, self._cost = Run(agent, self.trace, self.setup.cell, seed=seed), 0.0
        return self._next_question(self._run)

    def step(self, action: SupportsInt) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        run = self._run
        if run is None:
            raise gymnasium.error.ResetNeeded("call reset() first, and after each episode")
        ue, paused = run.ue, run.state
        obey(paused.asker, run.link, ue.seen, ue.plan, *paused.policy.answer(action))
        observation, info = self._next_question(run)
        waited_ms = int(ue.seen.dl_delay_ns) / 1e6
        if paused.moment is None:
            self._run = None
            self.result = Simulation.of(run.finish(self.setup.target.radio_budget_ms), self.setup)
            info["result"] = self.result.figures_to_dict()
            info["slowdown"] = self.result.slowdown
            waited_ms = self.result.dl_delay_ms.mean * self.result.dl_delay_ms.packets
        before, self._cost = self._cost, (run.energy + self.delay_price * waited_ms) / 1e3
        return observation, before - self._cost, False, self._run is None, info

    def _next_question(self, run: Run) -> tuple[Observation, dict[str, Any]]:
        """Run until the agent must be asked, or the traffic is over."""
        paused, drive, status = run.state, loop_of(run.program), DECIDE
        paused.moment = None
        while status == DECIDE and paused.moment is None:
            status, _ = drive(run.ue, run.link, run.arrays, paused, (), run.memory, _NO_STOP, 1, _NO_LOG)
        moment = paused.moment or moment_of(paused.asker, run.link, run.ue.seen)
        return paused.policy.observation(moment), {"time_ms": int(run.ue.now) * run.cell.slot_ms}


gymnasium.register(ENV_ID, entry_point=f"{__name__}:DrxEnv")
