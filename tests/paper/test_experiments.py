import math

import numpy as np
import polars as pl
import pytest

from aidrx import AiDrx, InputError, LstmPredictor, Trace, generate, simulate
from aidrx.gnb.cell_file import load_cell
from aidrx.paper import active_time_ms, energy_efficiency, mean_delay_ms
from aidrx.paper.prediction import Forecast, forecast, literal_t_dy, rmse_table, window_table
from aidrx.paper.replay import ReplayedAiDrx
from aidrx.paper.sweeps import LTE, Bench, Setting, qci_table
from aidrx.paper.timing import AI_STATES, ARRIVAL, timing_table
from aidrx.paper.traffic import CELL, TRACE_2, arrivals_of, downlink
from aidrx.predictors import MovingAverage
from aidrx.training.gaps import Recipe


def arrivals(time_ms):
    return arrivals_of(Trace.from_arrays(time_s=np.asarray(time_ms) / 1000), TRACE_2, 0)


def always_predicting(t_dy_ms, time_ms):
    each = arrivals(time_ms)
    constant = np.full(len(each.test_ms), float(t_dy_ms))
    return Forecast(arrivals=each, t_dy_ms={"causal": constant, "literal": constant})


def test_equation_9_is_the_mean_wait_for_a_silence_in_subframes():
    busy = np.flatnonzero(np.random.default_rng(0).random(4_000_000) < 1 - math.exp(-1 / 20))
    gaps = np.diff(busy)
    simulated = np.minimum(gaps, 10).sum() / np.count_nonzero(gaps > 10)
    assert active_time_ms(rate_per_ms=1 / 20, t_in_ms=10) == pytest.approx(simulated, rel=0.01)
    assert active_time_ms(rate_per_ms=0, t_in_ms=10) == 10
    assert active_time_ms(rate_per_ms=10, t_in_ms=100) == math.inf


def test_the_equations_refuse_what_is_no_time():
    with pytest.raises(InputError, match="t_on_ms"):
        mean_delay_ms(t_dy_ms=1, t_on_ms=-1)
    with pytest.raises(InputError, match="cannot all be 0"):
        energy_efficiency(t_dy_ms=0, t_ac_ms=0, t_on_ms=0)


def test_equations_8_and_10_match_the_engine_where_their_premise_holds():
    sparse_ms = np.cumsum(np.random.default_rng(1).exponential(500, 3000))
    bench = Bench(always_predicting(60, sparse_ms), seed=0)
    row = bench.measure(Setting("causal, stay", 20, 100, 20), load_cell(CELL, speed_kmh=0))
    assert row["efficiency"] == pytest.approx(60 / 80, rel=0.01)
    assert row["eq10_delay_ms"] == pytest.approx(40, rel=0.01)
    assert row["delay_ms"] == pytest.approx(40, rel=0.04)


def test_lte_drx_sleeps_as_the_closed_form_of_a_restarted_cycle_says():
    rate, inactivity, sleep, on = 1 / 20, 10, 36, 4
    cycles = 1 / (1 - math.exp(-rate * (sleep + on)))
    listening = cycles * math.exp(-rate * sleep) * (1 - math.exp(-rate * on)) / rate
    share = cycles * sleep / (math.expm1(rate * inactivity) / rate + cycles * sleep + listening)
    bench = Bench(always_predicting(0, np.cumsum(np.random.default_rng(2).exponential(20, 50_000))), seed=0)
    row = bench.measure(Setting(LTE, sleep, sleep, on), load_cell(CELL, speed_kmh=0))
    assert (row["efficiency"], row["delay_ms"]) == pytest.approx((share, share * sleep / 2), rel=0.02)


@pytest.mark.parametrize("below", ["sleep", "stay"])
def test_replayed_predictions_give_the_run_of_the_live_predictor(below):
    trace, live = downlink(generate("web", duration_s=60).time_ns / 1e6), MovingAverage(window=3)
    replayed = ReplayedAiDrx(t_dy_ms=np.append(20, live.predict(trace)), below_th_min=below)
    ours, theirs = (
        simulate(each, trace, cell=CELL) for each in (replayed, AiDrx(predictor=live, below_th_min=below))
    )
    assert ours.slots.tolist() == theirs.slots.tolist()
    assert ours.dl.delay_ns.tolist() == theirs.dl.delay_ns.tolist()


def test_only_the_literal_recipe_looks_ahead():
    time_ms = np.cumsum(np.random.default_rng(3).exponential(5, 1000))
    delayed_ms = time_ms + 500 * (np.arange(1000) >= 400)
    one, other = (forecast(arrivals(each), Recipe(units=4, max_updates=20)) for each in (time_ms, delayed_ms))
    same = {
        name: np.array_equal(values[:300], other.t_dy_ms[name][:300]) for name, values in one.t_dy_ms.items()
    }
    assert [name for name in same if not same[name]] == ["literal"]


def test_the_literal_recipe_standardises_each_window_by_itself():
    # With no weights and a bias of 1, the network predicts one standard deviation above the mean.
    lstm = LstmPredictor(cell=np.zeros((3, 4)), readout=[[0], [1]], mean_ms=0, std_ms=1)
    assert literal_t_dy(lstm, np.array([0.0, 2, 10, 16, 24]), 2).tolist() == [2, 0, 6, 0, 0]


def test_rmse_is_given_for_each_window_and_over_all():
    gaps = np.concatenate([np.full(300, 1), np.full(900, 4), np.full(900, 2), np.full(899, 8)])
    (causal, _) = rmse_table(window_table([always_predicting(1, np.append(0, np.cumsum(gaps)))])).to_dicts()
    assert (causal["windows"], causal["first_ms"], causal["best_ms"]) == (2, 3, 1)
    assert causal["all_ms"] == pytest.approx(math.sqrt(5))


def test_the_setting_for_a_qci_is_chosen_without_the_half_that_scores_it():
    gaps = np.random.default_rng(4).exponential(300, 1000)
    changed = np.where(np.arange(1000) > 560, 2, gaps)
    one, other = (qci_table([always_predicting(250, np.cumsum(each))], 0) for each in (gaps, changed))
    assert one.select("qci", *Setting._fields).equals(other.select("qci", *Setting._fields))
    assert not one["efficiency"].equals(other["efficiency"])
    # Sleeps of 250 ms cost about 128 ms, so they fit 150 ms and not 100.
    chosen = dict(one.filter(policy="causal, stay").select("qci", "th_min_ms").iter_rows())
    assert chosen[1] == 300
    assert chosen[2] < 250


def test_the_timing_diagrams_show_every_state_with_no_gap():
    table = timing_table()
    assert set(AI_STATES.values()) <= set(table["state"])
    states = table.filter(pl.col("state") != ARRIVAL)
    for _, rows in states.group_by("figure"):
        assert rows["start_ms"][1:].to_list() == rows["end_ms"][:-1].to_list()
    assert states.filter(figure="figure-02").drop("figure").rows()[:3] == [
        ("Active", 0, 21.125),  # the third packet's slot ends at 11.125 ms, and the timer runs for 10
        ("Short sleep", 21.125, 41.125),
        ("ON", 41.125, 47.125),
    ]
