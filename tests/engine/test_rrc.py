"""A released UE, against closed forms, and under every kind of policy."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aidrx import AiDrx, AlwaysOn, Cdrx, Learned, LearnedRel17, LteDrx, MeanGap
from aidrx._records import record
from aidrx.engine.contract import CONNECT, LISTEN, RELEASE, Program, set_window
from aidrx.engine.link import NEVER
from aidrx.engine.run import Run
from aidrx.policies.cdrx_machine import NOTHING
from aidrx.predictors import MovingAverage
from aidrx.radio.cell import PRESETS
from aidrx.radio.rrc import Rrc
from tests.drawing import PLAIN, drawn, packets, run
from tests.engine.test_invariants import assert_blind_to_the_future, assert_resumes_anywhere, policies
from tests.policies.test_custom import Mixer
from tests.policies.test_learned import packaged
from tests.strategies import cells, rrc_settings, traces
from tests.test_extending import Poll, Polling

FR1 = PRESETS["fr1"]
LTE_DRX = LteDrx(th_min_ms=99, th_max_ms=99, t_on_ms=1, inactivity_ms=2)
DAY_MS = 86_400_000
# Deep and light transitions; an SSB burst, a light sleep, and a slot that pages one time in ten; less deep sleep.
OCCASION = 450 + 100 + 2 * 60 + 10 * 20 + 0.5 * (0.9 * 50 + 0.1 * 120) - 12.5
SET_UP_MS = 1 + 80 + 1  # the page, the set-up and the block
SAVING = {"update_period_s": 600, "reachable_s": 10}

EVERY_POLICY = {
    "always-on": AlwaysOn(),
    "cdrx": Cdrx(long_cycle_ms=160, inactivity_ms=10, on_duration_ms=8, wake_up_signal=True),
    "lte-drx": LTE_DRX,
    "ai-drx": AiDrx(predictor=MeanGap(mean_ms=150)),
    "learned": packaged(Learned, FR1),
    "learned-rel17": packaged(LearnedRel17, FR1),
    "own": Mixer(),
    "own, compiled": Mixer(compiled=True),
}
every_policy = pytest.mark.parametrize("policy", EVERY_POLICY.values(), ids=list(EVERY_POLICY))


def releasing(cell=PLAIN, **rrc):
    return replace(cell, rrc=Rrc(release_after_s=1, **rrc))


def test_the_ue_is_released_in_its_first_slot_of_listening_after_the_timer():
    timeline = drawn(run(LTE_DRX, packets(until=2600), releasing(inactive_s=0.5)))
    assert timeline == "LL" + ("." * 99 + "L") * 10 + "i" * 500 + "_" * 1098


def test_data_restarts_the_timer():
    timeline = drawn(run(AlwaysOn(), packets(dl=[900], until=2000), releasing()))
    assert timeline == "L" * 900 + "D" + "L" * 1001 + "_" * 98


def test_once_reconnected_the_policy_takes_over_again():
    timeline = drawn(run(LTE_DRX, packets(dl=[1500], until=2200), releasing(paging_cycle_ms=640)))
    assert timeline[1919:2105] == "__" + "=" * 80 + "DLL" + "." * 99 + "L."


@pytest.mark.parametrize(
    ("rrc", "power"),
    [
        ({}, 1 + OCCASION / 1280),
        ({"paging_cycle_ms": 320}, 1 + OCCASION / 320),
        ({"inactive_s": math.inf, "ran_paging_cycle_ms": 640}, 1 + OCCASION / 640),
        ({"edrx_cycle_s": 10.24}, 1 + OCCASION / 10_240),
        ({"edrx_cycle_s": 81.92, "paging_window_s": 5.12}, 1 + 4 * OCCASION / 81_920),
        # Each period: leaving ultra-deep sleep, a set-up, eight paging cycles of idle, and the rest in that sleep.
        (
            SAVING | {"reachable_s": 10.24},
            (15_000 + 80 * 100 + 10_240 + 8 * OCCASION + 589_760 * 0.015) / 600_000,
        ),
    ],
)
def test_the_power_of_silence(rrc, power):
    first, both = (run(AlwaysOn(), packets(until=days * DAY_MS), releasing(**rrc)) for days in (1, 11))
    assert (both.energy - first.energy) / (10 * DAY_MS) == pytest.approx(power, rel=1e-3)


@pytest.mark.parametrize(
    ("rrc", "gaps_ms", "connecting_ms"),
    [
        ({}, [1280], SET_UP_MS),
        ({"inactive_s": math.inf}, [320], 1 + 30 + 1),
        ({"edrx_cycle_s": 10.24}, [10_240], SET_UP_MS),
        ({"edrx_cycle_s": 20.48, "paging_window_s": 3.84}, [1280, 1280, 17_920], SET_UP_MS),
    ],
)
def test_the_wait_for_a_page(rrc, gaps_ms, connecting_ms):
    """Arrivals at even phases of occasions that are g apart wait sum(g²) / 2 sum(g) on average, and at most max(g)."""
    cycle_ms, count = sum(gaps_ms), 160
    step_ms = cycle_ms / count
    arrivals = np.arange(1, count + 1) * (10 * cycle_ms + step_ms) - step_ms / 2
    figures = run(AlwaysOn(), packets(dl=arrivals, until=0), releasing(**rrc)).figures
    waits = figures.idle_dl_delay_ms
    assert (waits.packets, figures.connections, figures.dl_delay_ms.packets) == (count, count, 0)
    assert waits.mean == pytest.approx(sum(np.square(gaps_ms)) / (2 * cycle_ms) + connecting_ms)
    assert waits.max == pytest.approx(max(gaps_ms) - step_ms / 2 + connecting_ms)


def test_the_wait_in_the_power_saving_mode():
    """For 590 s of each 600 a packet waits for the next registration, and for 10 s it is paged."""
    waits = [
        run(AlwaysOn(), packets(dl=[at], until=0), releasing(**SAVING)).figures.idle_dl_delay_ms.max
        for at in 1_201_001 + np.arange(500, 600_000, 1000)
    ]
    assert np.mean(waits) == pytest.approx((590_000**2 + 10_000 * 1280) / (2 * 600_000), rel=0.005)
    assert max(waits) == pytest.approx(590_000, abs=1280)
    assert max(waits[:8]) <= 1280 + SET_UP_MS


@pytest.mark.parametrize(
    ("rrc", "connecting_ms", "waking"),
    [
        ({}, 80, 0),
        ({"inactive_s": 60}, 30, 0),
        ({"inactive_s": 20}, 80, 0),
        ({"edrx_cycle_s": 2621.44}, 80, 0),
        (SAVING, 80, 15_000),
    ],
)
def test_uplink_waits_only_for_a_resume_or_a_set_up(rrc, connecting_ms, waking):
    """It asks for its grant meanwhile. The UE finds the cell first, at the cost of a paging occasion."""
    cell = releasing(**rrc)
    silent, result = (run(AlwaysOn(), packets(ul=ul, until=50_001), cell) for ul in ([], [50_001]))
    assert result.figures.idle_ul_delay_ms.max == connecting_ms + 1
    assert result.energy - silent.energy == pytest.approx(waking + OCCASION + 100 * connecting_ms + 250)


@every_policy
def test_a_policy_gets_its_first_packets_as_soon_as_it_is_connected(policy):
    """Paging is in slot 1920. Fifteen packets take two blocks, and the UE's own three take one."""
    cell = releasing(paging_cycle_ms=640)
    policy = packaged(LearnedRel17, cell) if isinstance(policy, LearnedRel17) else policy
    assert (
        run(policy, packets(dl=[1500] * 15, until=0), cell).dl.delay_ns.tolist() == [502e6] * 10 + [503e6] * 5
    )
    assert run(policy, packets(ul=[1500] * 3, until=0), cell).ul.delay_ns.tolist() == [81e6] * 3


@every_policy
@pytest.mark.parametrize("rrc", [{}, {"inactive_s": 30, "edrx_cycle_s": 20.48}, SAVING], ids=str)
def test_a_year_of_silence_takes_as_few_decisions_as_a_minute(policy, rrc):
    cell, logs = replace(FR1, rrc=Rrc(**rrc)), []
    for silence_ms in (60_000, 365 * DAY_MS):
        result = run(policy, packets(dl=[0, silence_ms + 1], ul=[silence_ms], until=0), cell)
        log = result.decision_log
        (released,) = np.flatnonzero(log[:, 3] == RELEASE)
        assert log[released, 1:3].tolist() == [NEVER, NEVER]
        assert log[released + 1 : released + 3, 3].tolist() == [CONNECT, LISTEN]
        assert len(log) - released < 20
        assert max(result.dl.delay_ns[1], result.ul.delay_ns[0]) < 120e6
        assert result.longest_sleep_ms < 400
        logs.append(log[: released + 1])
    assert np.array_equal(*logs)


def test_ai_drx_does_not_sleep_through_its_release_on_predicting_a_gap_of_days():
    policy = AiDrx(predictor=MovingAverage(window=3))
    result = run(policy, packets(dl=[0, 5 * DAY_MS, 5 * DAY_MS + 60_000], until=0), FR1)
    assert (result.connections, result.longest_sleep_ms) == (2, 10_000)
    assert result.figures.idle_dl_delay_ms.max < 1280 + 100


@pytest.mark.parametrize("ranked", [False, True])
def test_a_policy_is_told_only_of_the_packets_that_are_judged(ranked):
    """Half of all blocks fail, so later packets often pass one that waited for a page. So does a higher rank."""
    bursts = np.add.outer(np.arange(1, 41) * 5120, np.arange(-200, 200)).ravel()
    trace, told = packets(dl=bursts, until=bursts[-1] + 500, size=1400), []
    trace = replace(trace, priority=(np.arange(len(trace)) % 2).astype(np.uint8) if ranked else None)

    class Spy(Mixer):
        drains = False

        def decide(self, moment):
            told.append((moment.now_ms, moment.dl_packets, moment.mean_dl_delay_ms * moment.dl_packets))
            return 0, 50

    result = run(Spy(), trace, releasing(replace(FR1, error_rate=0.5)))
    judged = ~result.found_idle[0]
    delays_ms, ends_ms = (
        result.dl.delay_ns[judged] / 1e6,
        (result.dl.time_ns + result.dl.delay_ns)[judged] / 1e6,
    )
    assert judged.sum() == 40 * 119
    expected = [(now, (ends_ms <= now).sum(), delays_ms[ends_ms <= now].sum()) for now, _, _ in told]
    assert np.allclose(told, expected)


@pytest.mark.parametrize("kind", [Learned, LearnedRel17])
def test_packets_that_wait_for_a_page_leave_the_learned_feedback_alone(kind):
    """They earn no credit, spend none, and add nothing to the estimate of the reference's delay."""
    connected, contexts = np.arange(0, 3000, 70), []
    for idle in ([], np.repeat(np.arange(1, 6) * DAY_MS + 0.3, 200)):
        cell = replace(FR1, rrc=Rrc(edrx_cycle_s=2621.44))
        each = Run(packaged(kind, FR1), packets(dl=[*connected, *idle], until=7 * DAY_MS), cell)
        assert each.finish().figures.idle_dl_delay_ms.packets == len(idle)
        context = each.state.context
        contexts.append((context.pricing.price, context.pricing.waits, context.reference.delay_ms))
    assert contexts[0] == contexts[1]


def test_no_signal_or_skip_outlasts_a_release_and_a_connection_starts_the_inactivity_timer():
    policy = packaged(LearnedRel17, FR1)
    log = run(policy, packets(dl=np.arange(20) * 3001, until=0), releasing(FR1)).decision_log
    assert not log[log[:, 3] != LISTEN, 4:].any()
    connected = log[1:][log[:-1, 3] == CONNECT]
    assert len(connected) > 10
    assert (connected[:, 6] == NOTHING).all()
    assert (connected[:, 2] - connected[:, 0] >= FR1.slots(policy.drx.inactivity_ms)).all()


class Signalling(Polling):
    """It has a block sent in each slot in which the UE listens."""

    def program(self, cell):
        def decide(state, model, memory, link, seen, plan):
            set_window(plan, seen.now + 9, seen.now + 10, LISTEN)
            plan.send = True

        return Program(decide=decide, state=record(Poll), compiled=False)


def test_blocks_without_data_do_not_put_off_the_release():
    timeline = drawn(run(Signalling(), packets(dl=[95], until=1200), releasing()))
    assert timeline == ".........D" * 110 + ".........L" + "_" * 90


def any_policy(cell):
    learned = [packaged(Learned, cell), *([packaged(LearnedRel17, cell)] if cell.technology == "nr" else [])]
    return policies(cell) | st.sampled_from([*learned, Mixer()])


@settings(max_examples=100)
@given(st.data(), traces(pause_s=3), cells(), rrc_settings(), st.integers(0, 99))
def test_a_run_may_be_cut_anywhere_across_releases(data, trace, cell, rrc, seed):
    assert_resumes_anywhere(data.draw(any_policy(cell)), trace, replace(cell, rrc=rrc), seed)


@settings(max_examples=100)
@given(st.data(), traces(pause_s=3), cells(), rrc_settings(), st.floats(0, 0.99), st.integers(0, 99))
def test_the_future_changes_no_earlier_release_or_page(data, trace, cell, rrc, share, seed):
    assert_blind_to_the_future(data.draw(any_policy(cell)), trace, replace(cell, rrc=rrc), share, seed)
