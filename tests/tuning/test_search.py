import numpy as np
import pytest

from aidrx import AlwaysOn, Cdrx, Target, Trace, generate
from aidrx.jobs.conditions import setup_for
from aidrx.radio.gnb import SRSRAN_CELL, Gnb
from aidrx.scoring.evaluator import Evaluator
from aidrx.tuning.front import points_of
from aidrx.tuning.hindsight import best_in_hindsight
from aidrx.tuning.judge import Judge, Margin
from aidrx.tuning.search import space_of, starts_of
from aidrx.tuning.space import Setting, Space

WEB = generate("web", duration_s=60)


@pytest.mark.parametrize("cell", ["fr1", "fr2", "lte"])
def test_tallies_add_up_to_the_scores_that_compare_reports(cell):
    setup, trace = setup_for(cell=cell, five_qi=3), WEB.halves()[1]
    evaluator, goal = Evaluator([trace], setup), setup.goal(trace)
    candidates = [AlwaysOn(), Setting(20, 2, 2), Setting(10, 20, 4), Setting(160, 0, 2, 20, 3)]
    points = points_of(evaluator, candidates)
    for point in points:
        score = setup.score(point.policy, trace)
        assert point.mean_power == pytest.approx(score.mean_power, rel=1e-9)
        assert point.mean_delay_ms == pytest.approx(score.mean_delay_ms, rel=1e-9)
        assert point.within_budget == pytest.approx(score.figures["within_budget"], rel=1e-9)
        assert point.meets_target == (not goal.misses(score))
    assert {point.meets_target for point in points} == {True, False}
    assert evaluator.goals()[0].to_dict() == pytest.approx(goal.to_dict())


def test_the_search_does_as_well_as_trying_a_whole_grid():
    setup = setup_for(five_qi=1)
    trace = generate("web", duration_s=20, page_gap_s=3, seed=3)
    searcher, exhaustive = Evaluator([trace], setup), Judge(Evaluator([trace], setup))
    found = Judge(searcher).rate([best_in_hindsight(searcher)])[0]
    grid = space_of(searcher).grid(inactivity_ms=(0, 2, 6, 20), short_timers=(1, 4, 16), short_cycles=None)
    assert found.meets
    assert found.power <= 1.01 * min(rating.power for rating in exhaustive.rate(grid) if rating.meets)


@pytest.mark.parametrize(
    ("trace", "tolerance"),
    [
        (generate("messaging", duration_s=7 * 86_400, mean_gap_ms=120_000, file_bytes=200), 0.1),
        (generate("web", duration_s=5000, page_gap_s=8), 0.15),
    ],
    ids=["a week of reports", "hours of browsing"],
)
def test_a_sample_stands_for_a_long_capture(trace, tolerance):
    setup = setup_for(baseline="none", target=Target(mean_delay_ms=50))
    evaluator, policy = Evaluator([trace], setup), Setting(160, 10, 2, 40, 4)
    assert not evaluator.whole
    assert len(evaluator.samples[0].trace) < 160_000 and evaluator.samples[0].trace.duration_s < 8000
    (point,) = points_of(evaluator, [policy])
    runs = [setup.run(point.policy.at_offset(offset), trace) for offset in (0, 53, 107)]
    assert point.mean_power == pytest.approx(np.mean([run.mean_power for run in runs]), rel=tolerance / 3)
    assert point.mean_delay_ms == pytest.approx(
        np.mean([run.dl_delay_ms.mean for run in runs]), rel=tolerance
    )


def test_no_setting_of_the_space_strands_a_ue_or_sleeps_too_long():
    space = Space(cell=SRSRAN_CELL, gnb=Gnb(kind="srsran"), max_sleep_ms=76)
    assert Setting(40, 4, 1) not in space and Setting(40, 4, 2) in space
    assert Setting(80, 4, 3) not in space and Setting(80, 4, 4) in space
    for start in starts_of(space):
        for policy in (each.policy(space.cell) for each in space.neighbours(start)):
            assert all(policy.reaches_ue(space.cell, offset) for offset in range(policy.offsets))
            assert policy.longest_sleep_ms(space.cell) <= 76 and policy.short_cycle_ms is None


def test_a_baseline_that_strands_ues_is_scored_and_misses_the_target():
    setup, trace = setup_for(gnb="srsran", baseline="40/4/1"), generate("poisson", duration_s=5)
    assert "no downlink slot" in setup.goal(trace).misses(setup.score(setup.baseline, trace))[0]
    assert not Judge(Evaluator([trace], setup)).rate([setup.baseline])[0].meets


def test_a_margin_refuses_a_mean_that_rests_on_one_download():
    pushes, download = np.arange(200) * 0.613, 60 + np.arange(5000) * 1e-4
    trace = Trace.from_arrays(time_s=np.sort(np.concatenate([pushes, download])))
    evaluator = Evaluator([trace], setup_for(baseline="none", target=Target(mean_delay_ms=15)))
    lucky, sound = Setting(64, 4, 1), Setting(20, 4, 1)
    assert [rating.meets for rating in Judge(evaluator).rate([lucky, sound])] == [True, True]
    wary = Judge(evaluator, margin=Margin(stretch=1 / 4))
    assert [rating.meets for rating in wary.rate([lucky, sound])] == [False, True]


def test_an_upload_that_the_link_delays_does_not_rule_out_all_drx():
    times = np.sort(np.concatenate([np.arange(60) + 0.37, 30.011 + np.arange(5000) * 1e-5]))
    trace = Trace.from_arrays(time_s=times, size_bytes=1400, uplink=(times > 30) & (times < 30.1))
    evaluator = Evaluator([trace], setup_for())
    assert evaluator.goals()[0].ul_share < 0.5
    assert isinstance(best_in_hindsight(evaluator), Cdrx)
