"""What a connected UE pays beside its listening, on timelines and sums that are worked by hand."""

from dataclasses import replace

import pytest

from aidrx import AlwaysOn, Cdrx
from aidrx.radio.power import PowerState
from tests.drawing import PLAIN, drawn, packets, picture, run

TRACKS = replace(PLAIN, tracking_period_ms=40, ssb_period_ms=20, rrm_window_ms=2)
UNFORESEEN = replace(PLAIN, foresees_uplink=False)


def waking(cycle_ms, offset_ms=0, on_ms=1):
    return Cdrx(long_cycle_ms=cycle_ms, start_offset_ms=offset_ms, on_duration_ms=on_ms, inactivity_ms=0)


CASES = {
    "it wakes for the last SSB before it listens": (
        waking(40, 10),
        TRACKS,
        "..........L......... .................... tt........L......... .................... tt........L",
    ),
    "but only once in a tracking period": (
        waking(20, 5),
        TRACKS,
        ".....L.............. .....L.............. tt...L.............. .....L.............. tt...L",
    ),
    "an SSB in Active Time needs no wake-up": (
        waking(20, 19, 2),
        TRACKS,
        "...................L L..................L L..................L L..................L L",
    ),
    "listening cuts the window short": (
        waking(40, 1),
        TRACKS,
        ".L.................. .................... tL..",
    ),
    "without RRM it takes one slot": (
        waking(40, 10),
        replace(TRACKS, rrm_window_ms=0),
        "..........L......... .................... t.........L",
    ),
}


@pytest.mark.parametrize("rule", CASES)
def test_rule(rule):
    policy, cell, expected = CASES[rule]
    assert drawn(run(policy, packets(until=len(picture(expected))), cell)) == picture(expected)


def test_the_ssb_splits_a_sleep_into_a_deep_one_and_a_light_one():
    """Sleeps of 10, 29 and 8 ms, two slots of listening and two of tracking. RRM adds 50 for 2 ms in each 40."""
    result = run(waking(40, 10), packets(until=51), TRACKS)
    assert result.energy == (200 + 100) + (29 + 450) + (160 + 100) + 4 * 100 + 51 * 50 * 2 / 40


def test_a_ue_that_never_sleeps_measures_once_in_each_tracking_period():
    assert run(AlwaysOn(), packets(until=4000), TRACKS).mean_power == 100 + (150 - 100) * 2 / 40


def test_one_that_sleeps_for_longer_measures_about_once_for_each_wake_up():
    result = run(waking(640, 1), packets(until=640_000), TRACKS)
    assert result.energy_by_state[PowerState.RRM] == pytest.approx(1000 * (150 - 100) * 2, rel=0.06)


def test_a_request_while_listening_costs_the_sum_of_both():
    result = run(AlwaysOn(), packets(ul=[1], until=3))
    assert (drawn(result), result.energy) == ("LCU", 100 + (100 + 75) + 250)


@pytest.mark.parametrize(
    ("cell", "cycle_ms", "arrival_ms", "sleep"),
    [
        (UNFORESEEN, 40, 5, 4 * 1 + 450),  # it had counted on 39 ms
        (UNFORESEEN, 10, 5, 4 * 20 + 100),  # or on 9
        (PLAIN, 40, 5, 4 * 45),  # 3GPP's calibration knows the gap
        (replace(UNFORESEEN, request_period_ms=5), 40, 0.5, 4 * 45),  # the data came before the sleep
        (replace(UNFORESEEN, request_period_ms=5), 40, 1.5, 4 * 1 + 450),
    ],
)
def test_a_sleep_that_uplink_cuts_short_has_the_depth_that_the_ue_chose(cell, cycle_ms, arrival_ms, sleep):
    result = run(waking(cycle_ms), packets(ul=[arrival_ms], until=7), cell)
    assert (drawn(result), result.energy) == ("L....cU", 100 + sleep + 75 + 250)
