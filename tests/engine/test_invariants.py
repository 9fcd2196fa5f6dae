"""What holds for every policy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aidrx import AiDrx, AlwaysOn, Cdrx, LteDrx, Trace
from aidrx.engine.result import Delays
from aidrx.engine.run import Run
from aidrx.predictors import MovingAverage
from aidrx.radio.cell import PRESETS
from aidrx.radio.power import costs_of, sleep_energy
from aidrx.radio.rrc import Rrc
from tests.drawing import PLAIN, drawn, packets, run
from tests.strategies import cdrx_settings, cells, random_trace, traces

PAPER = [
    LteDrx(),
    AiDrx(predictor=MovingAverage(window=3), th_min_ms=5, th_max_ms=30),
    AiDrx(predictor=MovingAverage(window=3), below_th_min="stay", serve="at-once", max_sleep_ms=50),
]


def policies(cell):
    return cdrx_settings(cell) | st.sampled_from(PAPER)


@settings(max_examples=200)
@given(st.data(), traces(), cells())
def test_states_fill_the_run_and_each_packet_is_delivered_once(data, trace, cell):
    result = run(data.draw(policies(cell)), trace, cell)
    table = result.packets()
    assert table["packet"].to_list() == np.flatnonzero(~trace.local).tolist()
    delays = np.concatenate([result.dl.delay_ns, result.ul.delay_ns])
    ends = np.concatenate([result.dl.time_ns, result.ul.time_ns]) + delays
    assert (delays >= cell.slot_ns).all()
    assert not (ends % cell.slot_ns).any()
    last_slot = max(-(-max(trace.end_ns, ends.max(initial=0)) // cell.slot_ns), result.start_slot + 1)
    assert result.slots.sum() == len(drawn(result)) == last_slot - result.start_slot
    assert sum(result.time_share.values()) == pytest.approx(1)


def assert_resumes_anywhere(policy, trace, cell, seed):
    whole, cut = run(policy, trace, cell, seed), Run(policy, trace, cell, seed=seed, timeline=True)
    rng = np.random.default_rng(seed)
    early = whole.start_slot + np.cumsum(rng.geometric(0.1, 300))
    near_changes = rng.choice(whole.stretches()[0], 200) + rng.integers(-2, 3, 200)
    anywhere = whole.start_slot + rng.integers(whole.slots.sum(), size=50)
    for slot in np.unique(np.concatenate([early, near_changes, anywhere])):
        cut.advance(int(slot))
    resumed = cut.finish()
    assert np.array_equal(resumed.changes, whole.changes)
    assert np.array_equal(resumed.decision_log, whole.decision_log)
    assert resumed.packets().equals(whole.packets())
    assert resumed.energy == whole.energy


@settings(max_examples=200)
@given(st.data(), traces(), cells(), st.integers(0, 99))
def test_a_run_cut_anywhere_and_resumed_is_identical(data, trace, cell, seed):
    assert_resumes_anywhere(data.draw(policies(cell)), trace, cell, seed)


FUTURES_OWN = "time_ns", "size_bytes", "uplink", "local"


def with_another_future(trace, time_ns, seed):
    past, future = trace.between(trace.start_ns, time_ns), random_trace(seed, start_s=time_ns / 1e9 + 1e-6)
    columns = {
        name: np.append(
            column, getattr(future, name) if name in FUTURES_OWN else np.zeros(len(future), column.dtype)
        )
        for name, column in past.columns(slice(None)).items()
    }
    answers = np.append(past.answers, np.where(future.answers < 0, -1, future.answers + len(past)))
    return replace(
        trace, **columns, answers=answers.astype(np.int32), end_ns=max(trace.end_ns, future.end_ns)
    )


def assert_blind_to_the_future(policy, trace, cell, share, seed):
    # Lags of its own could bring a packet of the future forward, and pacing counts from the smallest packet.
    trace = replace(trace, lag_ns=None, clocked=None)
    time_ns = trace.start_ns + int(share * (trace.end_ns - trace.start_ns))
    logs = [
        run(policy, each, cell).decision_log for each in (trace, with_another_future(trace, time_ns, seed))
    ]
    before = [log[log[:, 0] * cell.slot_ns < time_ns] for log in logs]
    assert np.array_equal(*before)


@settings(max_examples=200)
@given(st.data(), traces(), cells(), st.floats(0, 0.99), st.integers(0, 99))
def test_changing_the_future_changes_no_earlier_decision(data, trace, cell, share, seed):
    assert_blind_to_the_future(data.draw(policies(cell)), trace, cell, share, seed)


def test_errors_depend_on_the_seed_and_slot_but_not_the_policy():
    trace = packets(dl=np.arange(4000) * 20, until=80_000)
    cell = replace(PRESETS["fr1"], lead_slots=0, pdcch_miss_rate=0)
    aligned = Cdrx(long_cycle_ms=20, inactivity_ms=0, on_duration_ms=1)
    awake, asleep, reseeded = (
        run(policy, trace, cell, seed).dl.delay_ns > 1e6
        for policy, seed in [(AlwaysOn(), 1), (aligned, 1), (aligned, 2)]
    )
    assert np.array_equal(awake, asleep)
    assert not np.array_equal(asleep, reseeded)
    assert awake.mean() == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize(("speed_kmh", "chance"), [(30, 0.1), (60, 0.38)])
def test_beams_misalign_at_the_stated_rate(speed_kmh, chance):
    fr2 = PRESETS["fr2"]
    cell = replace(
        fr2, beams=replace(fr2.beams, speed_kmh=speed_kmh, training_failure=0), rrc=Rrc(release_after_s=0)
    )
    assert drawn(run(AlwaysOn(), packets(until=400_000), cell)).count("F") / 4000 == pytest.approx(
        chance, abs=0.02
    )


@pytest.mark.parametrize("cell", ["fr1", "fr2", "lte"])
@pytest.mark.parametrize(("direction", "mbps"), [("dl", 200), ("ul", 40)])
def test_a_full_buffer_drains_at_the_stated_rate(cell, direction, mbps):
    trace = packets(**{direction: [0]}, until=1, size=mbps * 1_250_000)
    assert run(
        AlwaysOn(), trace, replace(PRESETS[cell], error_rate=0, beams=None)
    ).duration_s == pytest.approx(10, abs=0.02)


def test_a_reply_counts_from_its_release_and_blocks_nothing():
    trace = Trace.from_arrays(
        time_s=[0.003, 0.0031, 0.030],
        uplink=[0, 1, 1],
        answers=[-1, 0, -1],
        size_bytes=[2500, 60, 60],
        from_first_packet=False,
    )
    table = run(Cdrx(long_cycle_ms=40, inactivity_ms=0, on_duration_ms=2), trace, PLAIN).packets()
    # The request at 30 ms brings the first block; the on-duration at 40 ms, the other two.
    assert table["released_s"].to_list() == [0.003, 0.0421, 0.030]
    assert table["delay_ms"].to_list() == [39, 2.9, 2]


@pytest.mark.parametrize(
    ("gap_ms", "energy"), [(6, 6 * 45), (7, 7 * 20 + 100), (20, 20 * 20 + 100), (21, 21 + 450)]
)
def test_a_sleep_must_be_longer_than_its_transition(gap_ms, energy):
    policy = LteDrx(th_min_ms=gap_ms, th_max_ms=gap_ms, t_on_ms=1, inactivity_ms=1)
    assert (
        run(policy, packets(until=gap_ms + 2)).energy
        == 200 + energy
        == 200 + sleep_energy(costs_of(PLAIN.power, PLAIN.slot_ms), gap_ms)
    )


def test_percentiles_are_nearest_ranks():
    delays = Delays.of(np.random.default_rng(0).permutation(np.arange(1, 101)) * 10**6)
    assert delays == Delays(packets=100, mean=50.5, p50=50, p98=98, max=100)


def test_the_first_packet_after_silence_is_reported_apart():
    trace = packets(dl=[130, 131, 230, 400], until=500)
    result = run(Cdrx(long_cycle_ms=160, inactivity_ms=0, on_duration_ms=1), trace)
    assert (result.first_packet_delay_ms.packets, result.first_packet_delay_ms.mean) == (2, (31 + 81) / 2)


def test_a_week_with_gaps_of_days():
    days = np.array([0, 0.5, 3, 7]) * 86_400_000
    result = Run(
        Cdrx(long_cycle_ms=160, inactivity_ms=100, on_duration_ms=8), packets(dl=days, until=0), PLAIN
    ).finish()
    assert result.mean_power == pytest.approx(8.7625, abs=0.001)
