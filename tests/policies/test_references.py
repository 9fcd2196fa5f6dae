"""Against other implementations, 3GPP's calibration and closed forms."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest

from aidrx import AlwaysOn, Cdrx, LteDrx, Trace, generate, simulate
from aidrx.engine.contract import LISTEN
from aidrx.radio.cell import PRESETS, Quirks
from aidrx.radio.power import PowerState
from tests.drawing import drawn, packets, picture, run

IDEAL = PRESETS["ideal"]
FTP = Cdrx(long_cycle_ms=160, inactivity_ms=100, on_duration_ms=8)
# A delay is the wait of the closed forms, plus half a slot to the next boundary and the slot that serves it.
SERVICE_MS = 0.75


def poisson(mean_gap_ms, duration_s, size_bytes=10):
    return generate(
        "poisson", rate_per_s=1000 / mean_gap_ms, duration_s=duration_s, size_bytes=size_bytes, seed=1
    )


def test_active_time_matches_ocudu_slot_for_slot(shared):
    cases = json.loads((shared / "reference" / "ocudu_drx_cases.json").read_text())["cases"]
    assert len(cases) == 40
    cell = replace(IDEAL, quirks=Quirks(early_timer_end=True))
    for case in cases:
        slots, arrivals, expected = case.pop("n_slots"), case.pop("arrival_slots"), case.pop("active")
        trace = packets(dl=np.array(arrivals) / 2, until=slots / 2)
        result, awake = run(Cdrx(**case), trace, cell), np.zeros(slots, bool)
        for start, end, activity in result.decisions()["start", "end", "activity"].rows():
            awake[start:end] |= activity == LISTEN
        assert np.flatnonzero(np.diff(awake, prepend=False, append=False)).reshape(-1, 2).tolist() == expected


def test_3gpp_calibration_ftp():
    """TR 38.840's calibration (RAN1 #96): the median of 14 companies is 34.98% PDCCH-only."""
    trace = generate("ftp", file_bytes=100_000, duration_s=10_000)
    result = simulate(FTP, trace, cell="ideal")
    assert result.time_share["pdcch_only"] == pytest.approx(0.350, abs=0.006)
    assert result.time_share["deep_sleep"] == pytest.approx(0.6463, abs=0.006)
    assert result.mean_power == pytest.approx(38.8, abs=0.7)
    awake = simulate(AlwaysOn(), trace, cell="ideal")
    assert awake.time_share["pdcch_only"] == pytest.approx(0.9975, abs=0.0001)
    assert awake.mean_power == pytest.approx(100.5, abs=0.02)


def test_3gpp_calibration_messaging():
    policy = Cdrx(long_cycle_ms=320, inactivity_ms=80, on_duration_ms=10)
    result = simulate(policy, generate("messaging", duration_s=100_000), cell="ideal")
    assert result.time_share["pdcch_only"] == pytest.approx(0.0633, abs=0.001)
    assert result.mean_power == pytest.approx(8.74, abs=0.1)
    assert result.dl_delay_ms.mean == pytest.approx(142 + SERVICE_MS, abs=2)
    assert result.dl_delay_ms.p98 == pytest.approx(303 + SERVICE_MS, abs=2)


def test_3gpp_calibration_voip_over_phases():
    policy, trace = (
        Cdrx(long_cycle_ms=40, inactivity_ms=10, on_duration_ms=4),
        generate("voip", duration_s=2000),
    )
    shares = [simulate(policy.at_offset(offset), trace, cell="ideal").time_share for offset in range(20)]
    assert np.mean([share["pdcch_only"] for share in shares]) == pytest.approx(0.229, abs=0.02)


def test_no_traffic_costs_the_on_duration_and_one_deep_sleep_a_cycle():
    silence = packets(until=16_000)
    assert simulate(FTP, silence, cell="ideal").mean_power == pytest.approx((100 * 8 + 152 + 450) / 160)
    # Outside `ideal`, 60 cycles pass before the release. Each sleep but the last is 132 ms deep, 2 ms of SSB, and
    # 18 ms light. RRM adds 50 for 2 ms a cycle, and 480 ms of Active Time hold 24 CSI reports and 12 SRS.
    sleeps = 59 * ((132 + 450) + 2 * 100 + (18 * 20 + 100)) + (152 + 450)
    expected = 60 * 8 * 100 + sleeps + 60 * 2 * 50 + 36 * 0.5 * 75
    assert simulate(FTP, packets(until=9600), cell="fr1").energy == pytest.approx(expected)


def test_without_inactivity_the_wait_is_sleep_squared_over_twice_the_cycle():
    result = simulate(replace(FTP, inactivity_ms=0), poisson(20, 10_000), cell="ideal")
    assert 1 - result.sleep_fraction == pytest.approx(8 / 160, abs=1e-5)
    assert np.mean(result.dl.delay_ns > 1e6) == pytest.approx(152 / 160, abs=0.002)
    assert result.dl_delay_ms.mean == pytest.approx(152**2 / 320 + SERVICE_MS, abs=0.4)


def test_mean_time_from_a_delivery_to_inactivity_expiry():
    """(e^(lambda I) - 1) / lambda. The cycle is so long, and its on-duration so short, that they add nothing."""
    policy = Cdrx(long_cycle_ms=10_240, inactivity_ms=100, on_duration_ms=1)
    starts, _, states = run(policy, poisson(200, 200_000), IDEAL).stretches()
    asleep = np.flatnonzero(states == PowerState.DEEP_SLEEP)[:-1]
    awake_ms = (starts[asleep[1:]] - starts[asleep[:-1] + 1]) / 2
    assert awake_ms.mean() - 0.5 == pytest.approx(200 * (math.exp(100 / 200) - 1), abs=1.2)


@pytest.mark.parametrize(
    ("gap_ms", "policy", "pdcch_only", "data", "wait_ms"),
    [
        (200, FTP, 0.35022, 0.002061, 43.692),
        (2000, Cdrx(long_cycle_ms=320, inactivity_ms=80, on_duration_ms=10), 0.06340, 0.000233, 141.543),
    ],
)
def test_the_exact_markov_chain_of_the_standard_grid(gap_ms, policy, pdcch_only, data, wait_ms):
    result = simulate(policy, poisson(gap_ms, gap_ms * 1000), cell="ideal")
    assert result.time_share["pdcch_only"] == pytest.approx(pdcch_only, rel=0.004)
    assert result.time_share["pdcch_pdsch"] == pytest.approx(data, rel=0.006)
    assert result.dl_delay_ms.mean - SERVICE_MS == pytest.approx(wait_ms, rel=0.004)


@pytest.mark.parametrize(
    ("gap_ms", "inactivity", "cycle", "on", "asleep", "wait_ms"),
    [(200, 100, 160, 8, 0.66927, 50.864), (20, 10, 40, 4, 0.75286, 13.551)],
)
def test_lte_drx_has_the_closed_form_of_a_restarted_cycle(gap_ms, inactivity, cycle, on, asleep, wait_ms):
    policy = LteDrx(th_min_ms=cycle - on, th_max_ms=cycle - on, t_on_ms=on, inactivity_ms=inactivity)
    result = simulate(policy, poisson(gap_ms, gap_ms * 500), cell=replace(IDEAL, scs_khz=120))
    assert result.sleep_fraction == pytest.approx(asleep, abs=0.004)
    assert result.dl_delay_ms.mean - SERVICE_MS / 4 == pytest.approx(wait_ms, rel=0.007)


def test_lte_drx_sleeps_short_then_long_from_each_expiry():
    policy = LteDrx(th_min_ms=2, th_max_ms=5, t_on_ms=1, inactivity_ms=3, short_cycles=2)
    expected = picture("LDLLL ..L ..L .....L .....DLLL ..L")
    assert drawn(run(policy, packets(dl=[1, 18], until=len(expected)))) == expected


def pushes(answered):
    times = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 2000))
    index = np.arange(4000)
    return Trace.from_arrays(
        time_s=np.column_stack([times, times + 0.0002]).ravel(),
        uplink=index % 2,
        answers=np.where(index % 2 & answered, index - 1, -1),
    )


def test_an_ack_cannot_wake_the_ue_for_the_push_that_it_answers():
    policy = replace(FTP, inactivity_ms=0)
    assert simulate(policy, pushes(answered=True), cell="ideal").dl_delay_ms.mean == pytest.approx(
        72.5, abs=3
    )
    assert simulate(policy, pushes(answered=False), cell="ideal").dl_delay_ms.mean < 3
