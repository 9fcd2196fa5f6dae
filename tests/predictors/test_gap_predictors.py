import json
from dataclasses import replace

import numba
import numpy as np
import pytest

from aidrx import InputError, Trace
from aidrx.generators import generate
from aidrx.predictors import (
    LastGap,
    LstmPredictor,
    MeanGap,
    MovingAverage,
    Predictor,
    ZeroGap,
    gaps_ms,
    score_predictor,
)

RNG = np.random.default_rng(0)
LSTM = LstmPredictor(cell=RNG.normal(size=(10, 32)), readout=RNG.normal(size=(9, 1)), mean_ms=9, std_ms=3)
BUILT_IN = [LSTM, MeanGap(mean_ms=3), LastGap(), MovingAverage(window=5), ZeroGap()]
GAPS = RNG.exponential(10, 200)


class Smoothed(Predictor):
    def reset(self):
        self.level_ms = 0.0

    def step(self, gap_ms):
        self.level_ms += (gap_ms - self.level_ms) / 2
        return self.level_ms


class Always(Smoothed):
    def __init__(self, value):
        self.value = value

    def step(self, gap_ms):
        return self.value


@pytest.mark.parametrize(
    ("predictor", "expected"),
    [
        (MeanGap(mean_ms=3), [3, 3, 3, 3, 3]),
        (ZeroGap(), [0, 0, 0, 0, 0]),
        (LastGap(), [8, 4, 0, 2, 7]),
        (MovingAverage(window=3), [8, 6, 4, 2, 3]),
        (Smoothed(), [4, 4, 2, 2, 4.5]),
        (Always(-1), [0, 0, 0, 0, 0]),
    ],
)
def test_predictions_worked_by_hand(predictor, expected):
    assert list(predictor.predict([8, 4, 0, 2, 7])) == expected


def test_a_week_of_silence_leaves_no_trace_in_the_moving_average():
    assert MovingAverage(window=2).predict([6e8, 0.25, 0.5])[-1] == 0.375


@pytest.mark.parametrize("predictor", [*BUILT_IN, Smoothed()], ids=lambda each: each.name)
def test_changing_the_future_changes_no_earlier_prediction(predictor):
    changed = np.concatenate([GAPS[:120], GAPS[120:] * 50])
    assert np.array_equal(predictor.predict(GAPS)[:120], predictor.predict(changed)[:120])


@pytest.mark.parametrize("predictor", BUILT_IN, ids=lambda each: each.name)
def test_stepping_equals_a_whole_run_and_reset_forgets(predictor):
    predictor.step(500)
    whole = predictor.predict(GAPS)
    predictor.reset()
    assert [predictor.step(gap) for gap in GAPS] == list(whole)


def test_memory_is_carried_from_one_compiled_call_to_the_next():
    gaps = np.tile(np.arange(4096.0), 2)
    assert set(MovingAverage(window=4096).predict(gaps)[4095:]) == {4095 / 2}


def test_all_built_in_predictors_have_one_compiled_type():
    assert len({numba.typeof((each.model, each.new_memory())) for each in BUILT_IN}) == 1


def test_a_capture_apps_own_acks_make_no_gap():
    trace = Trace.from_arrays(time_s=[0, 0.001, 0.01])
    assert list(gaps_ms(replace(trace, local=np.array([False, True, False])))) == [10]


def test_scores_on_poisson_traffic_equal_their_closed_forms():
    # Exponential gaps have variance m**2, to which an independent estimate adds its own variance and bias.
    earlier, later = generate("poisson", duration_s=4000, rate_per_s=50).halves()
    score = score_predictor(Always(30), later, trained_on=earlier)
    assert score.gaps == later.dl_packets - 2
    assert score.rmse_ms == pytest.approx(np.hypot(20, 10), rel=0.015)
    variances = {"mean": 1, "last-gap": 2, "moving-average": 1 + 1 / 32, "zero": 2}
    assert score.naive_rmse_ms == pytest.approx({k: 20 * v**0.5 for k, v in variances.items()}, rel=0.015)
    assert json.loads(json.dumps(score.to_dict()))["predictor"] == "Always"


def test_the_naive_mean_comes_from_the_training_gaps():
    assert score_predictor(LastGap(), [7, 7, 7], trained_on=[1, 3]).naive_rmse_ms["mean"] == 5


def test_scoring_on_the_training_traffic_is_refused():
    trace = generate("poisson", duration_s=5)
    with pytest.raises(InputError, match="overlaps"):
        score_predictor(LSTM, trace, trained_on=trace.halves()[0])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: MovingAverage(window=0), "window must be"),
        (lambda: MeanGap(mean_ms=-1), "mean_ms must be"),
        (lambda: replace(LSTM, std_ms=0), "std_ms must be"),
        (lambda: replace(LSTM, cell=LSTM.cell[1:]), "shapes"),
        (lambda: replace(LSTM, cell=LSTM.cell * np.inf), "finite"),
        (lambda: LSTM.predict([1, -1]), "gaps must be"),
        (lambda: LSTM.predict([1, np.nan]), "gaps must be"),
        (lambda: LSTM.predict("capture.pcap"), "gaps must be"),
        (lambda: Always(None).predict([1]), "Always.step gave None"),
        (lambda: Always(np.nan).predict([1]), "Always.step gave nan"),
        (lambda: score_predictor(LSTM, [1], trained_on=5), "too few"),
    ],
)
def test_bad_input_is_named(action, message):
    with pytest.raises(InputError, match=message):
        action()
