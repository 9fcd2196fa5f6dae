"""A new sleep level needs its definition, and one line that gives it to a cell."""

import json
from dataclasses import replace

import pytest

import aidrx
from aidrx import InputError, LteDrx, PowerModel, SleepLevel
from aidrx.report.activity import Activity
from aidrx.scoring.bound import lower_bound
from tests.drawing import PLAIN, packets, run

ULTRA_DEEP = SleepLevel("ultra_deep_sleep", power=0.125, transition_energy=500, transition_ms=100)
CELL = replace(PLAIN, power=PowerModel(extra_sleeps=(ULTRA_DEEP,)))


def sleeping(sleep_ms):
    return LteDrx(th_min_ms=sleep_ms, th_max_ms=sleep_ms, t_on_ms=1, inactivity_ms=1)


@pytest.mark.parametrize(("gap_ms", "energy"), [(20, 400 + 100), (100, 100 + 450), (104, 13 + 500)])
def test_it_is_metered_in_gaps_longer_than_its_transition(gap_ms, energy):
    """One slot of listening, at 100, stands on each side of the gap."""
    result = run(sleeping(gap_ms), packets(until=gap_ms + 2), CELL)
    assert result.energy == 200 + energy
    assert result.sleep_fraction == gap_ms / (gap_ms + 2)
    assert result.figures.wake_ups_per_s == pytest.approx(1000 / (gap_ms + 2))


def test_a_wait_in_it_is_blamed_on_sleep():
    activity = Activity.of(run(sleeping(200), packets(dl=[50], until=203), CELL))
    assert activity.longest_waits()[0].parts_ms == {"asleep": 151}
    assert activity.lanes[activity.lane_of_stretch[1]].states == (CELL.power.sleeps[-1].name,)


def test_the_bound_sleeps_in_it():
    """With no traffic the best schedule listens for one slot after each sleep of 400 ms."""
    silence, best = packets(until=401_000), (400 / 8 + 500 + 100) / 401
    bound = lower_bound(silence, CELL, mean_delay_ms=100, max_sleep_ms=400)
    assert run(sleeping(400), silence, CELL).mean_power == pytest.approx(best, rel=1e-3)
    assert 0.99 * best < bound.mean_power <= best


def test_it_appears_in_a_comparison_and_on_its_page(tmp_path):
    trace = aidrx.generate("poisson", rate_per_s=1, duration_s=60)
    comparison = aidrx.compare(trace, cell=CELL, policies=["baseline"])
    (baseline,) = json.loads(json.dumps(comparison.to_dict()))["results"]
    assert baseline["time_share"]["ultra_deep_sleep"] > 0.5
    assert baseline["power_by_state"]["ultra_deep_sleep"] > 0
    aidrx.write_report(comparison, tmp_path / "page.html")
    assert "Ultra deep sleep" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([{"name": "tracking"}], "its own name"),
        ([{"transition_ms": 20}], "its own name and transition_ms"),
        ([{"name": f"level_{n}", "transition_ms": n} for n in (30, 40, 50)], "5 sleep levels in all"),
        ([{"power": -1}], "power.ultra_deep_sleep.power must be a number of 0 or more"),
    ],
)
def test_levels_that_do_not_fit_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        PowerModel(extra_sleeps=tuple(replace(ULTRA_DEEP, **change) for change in changes))
