"""The bound against brute force, closed forms and real policies."""

from dataclasses import replace
from itertools import combinations, pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aidrx import AlwaysOn
from aidrx._records import record
from aidrx.engine.contract import LISTEN, Program, set_window
from aidrx.engine.link import NEVER
from aidrx.engine.run import Run
from aidrx.radio.cell import PRESETS
from aidrx.scoring.bound import lower_bound
from aidrx.scoring.relaxation import Problem, Sleep, least_cost
from tests.drawing import PLAIN, packets
from tests.engine.test_invariants import policies
from tests.strategies import cells, traces


def cost_of(listens, problem, sleeps, price, service):
    """Of one schedule of the relaxed problem, as its docstring has it."""
    windows = zip(problem.window_starts, problem.window_ends, strict=True)
    if any(
        end < problem.slots - 1 and not any(start <= each <= end for each in listens)
        for start, end in windows
    ):
        return np.inf
    total = 0
    for last, slot in pairwise([-1, *listens]):
        gap, served = slot - last - 1, [each for each in problem.arrivals if last < each <= slot]
        fitting = [each for each in sleeps if each.shortest <= gap <= each.longest]
        costs = [
            each.entry + each.per_slot * gap + service * (each.serves and bool(served)) for each in fitting
        ]
        total += (
            min(costs, default=np.inf) + problem.listening + price * sum(slot + 1 - each for each in served)
        )
    last = max(listens, default=-1)
    gap, left = (
        problem.slots - 1 - last,
        [each for each in problem.arrivals if last < each <= problem.slots - 1],
    )
    if gap > sleeps[0].longest:
        return np.inf
    return (
        total
        + gap * min(each.per_slot for each in sleeps)
        + price * sum(problem.slots - each for each in left)
    )


@pytest.mark.parametrize("seed", range(40))
def test_dynamic_programming_equals_brute_force(seed):
    rng, slots = np.random.default_rng(seed), 11
    starts = np.sort(rng.integers(0, slots, rng.integers(3)))
    problem = Problem(slots, np.sort(rng.uniform(0, slots, rng.integers(9))), starts, starts + 2, 50.0)
    cap = int(rng.integers(4, 10))
    sleeps = [
        Sleep(0, cap, 0, 40, False),
        Sleep(2, cap, 30, 15, True),
        Sleep(3, 4, 70, 1, True),
        Sleep(4, cap, 80, 1, True),
    ]
    price, service = rng.choice([0.0, 3, 10, 40]), rng.choice([0.0, 25])
    schedules = (np.flatnonzero(bits).tolist() for bits in product((0, 1), repeat=slots))
    expected = min(cost_of(listens, problem, sleeps, price, service) for listens in schedules)
    assert least_cost(problem, sleeps, price, service) == pytest.approx(expected)


class Nothing:
    unused: int


class Listens:
    """A schedule that knows the future: it listens in the given slots."""

    name = "schedule"

    def __init__(self, slots):
        self.slots = slots

    def program(self, cell):
        def decide(state, model, memory, link, seen, plan):
            slot = next((each for each in self.slots if each >= seen.now), NEVER)
            set_window(plan, slot, slot + 1, LISTEN)

        return Program(decide=decide, state=record(Nothing), compiled=False)


@pytest.mark.parametrize("mean_delay_ms", [1, 6, 15])
def test_it_is_below_the_best_of_all_schedules_on_the_engine(mean_delay_ms):
    trace, end = packets(dl=[4, 8, 34, 59], until=60), 59
    results = [
        Run(Listens([*listens, end]), trace, PLAIN).finish()
        for count in range(4)
        for listens in combinations(range(0, end, 2)[:20], count)
    ]
    best = min(
        each.energy
        for each in results
        if each.dl_delay_ms.mean <= mean_delay_ms and each.longest_sleep_ms <= 40
    )
    bound = lower_bound(trace, PLAIN, mean_delay_ms=mean_delay_ms, max_sleep_ms=40)
    assert 0 < bound.energy <= best


@pytest.mark.parametrize(("mean_delay_ms", "batch"), [(1, 1), (26, 2), (51, 3)])
def test_it_is_tight_on_a_steady_stream(mean_delay_ms, batch):
    """Packets 50 ms apart are best served `batch` at a time, in the slot in which the last arrives."""
    trace = packets(dl=np.arange(1, 3001) * 50, until=150_001)
    exact = (300 + 450 + 50 * batch - 1) / (50 * batch)
    bound = lower_bound(trace, PLAIN, mean_delay_ms=mean_delay_ms, max_sleep_ms=200)
    assert 0.8 * exact < bound.mean_power <= exact


@pytest.mark.parametrize("days", [0.001, 7])
def test_silence_costs_one_wake_up_for_each_longest_sleep(days):
    bound = lower_bound(packets(until=days * 86_400_000), PRESETS["fr1"], mean_delay_ms=15, max_sleep_ms=276)
    exact = (450 + 275.5 + 50 + 50) / 276.5
    assert 0.99 * exact < bound.mean_power <= exact


@settings(max_examples=300)
@given(st.data(), traces(), cells())
def test_no_policy_beats_the_bound_for_the_target_that_it_just_meets(data, trace, cell):
    policy = data.draw(policies(cell) | st.just(AlwaysOn()))
    if getattr(policy, "retx_ul_slots", None) is not None:  # the bound assumes that a backlog is granted
        policy = replace(policy, retx_ul_slots=None)
    result = Run(policy, trace, cell).finish()
    bound = lower_bound(
        trace, cell, mean_delay_ms=result.dl_delay_ms.mean, max_sleep_ms=result.longest_sleep_ms
    )
    assert bound.energy <= result.energy * (1 + 1e-9)
    assert bound.mean_power <= result.mean_power
