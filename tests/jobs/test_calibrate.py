"""Fitting a modem to measured currents."""

import json
from pathlib import Path

import pytest

import aidrx
from aidrx.cli import main
from aidrx.radio.modems import X55
from benchmarks.modem import currents, poisson

RATES = 0.1, 1, 3, 30
LEVELS = "deep_sleep", "light_sleep", "micro_sleep", "pdcch_only", "pdcch_pdsch", "tracking", "uplink"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def current_ma(trace, modem):
    return aidrx.simulate("baseline", trace, cell="operator", modem=modem).figures.mean_current_ma


def test_the_file_predicts_another_modem_on_other_traffic(capsys):
    """The true modem is TR 38.840's at 0.9 mA a unit, with 5 mA more throughout. It is not of the start's shape."""
    powers = {
        name: 5 + 0.9 * value for name, value in vars(aidrx.PowerModel()).items() if value and name in LEVELS
    }
    true = aidrx.PowerModel(unit="mA", **powers, deep_transition_energy=405, light_transition_energy=90)
    for rate in RATES:
        aidrx.write_trace(poisson(rate, 120), f"{rate}.csv")
    pairs = {f"{rate}.csv": current_ma(f"{rate}.csv", true) for rate in RATES}
    words = ["calibrate", *(f"{name}={each}" for name, each in pairs.items()), "--cell", "operator"]
    main([*words, "-o", "phone.toml", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result == aidrx.calibrate(pairs, cell="operator").to_dict()
    assert Path("phone.toml").read_text() == result["text"]
    for trace in (poisson(rate, 120, seed=1) for rate in (0.3, 2, 10)):
        assert current_ma(trace, "phone.toml") == pytest.approx(current_ma(trace, true), rel=0.05)
    with pytest.raises(SystemExit):
        main([*words, "-o", "1.csv", "--force"])
    assert "it is an input" in capsys.readouterr().err


def test_from_3gpps_modem_it_predicts_the_measured_x55(shared):
    rows = currents(shared / "reference" / "x55_current.csv").T
    pairs = [(poisson(rate, 600 / rate), current) for rate, current in rows]
    silent = aidrx.Trace.from_arrays(time_s=[], duration_s=64), 57.6
    assert aidrx.calibrate([*pairs, silent], cell="operator", modem="3gpp").mean_error < 0.05


def test_a_capture_is_no_part_of_the_fit_that_predicts_it():
    pairs = [(trace, current_ma(trace, X55)) for trace in (poisson(rate, 60) for rate in RATES)]
    (trace, true_ma), others = pairs[1], [pairs[0], *pairs[2:]]
    result = aidrx.calibrate([(trace, 2 * true_ma), *others], cell="operator")
    assert result.measurements[0].left_out_error == pytest.approx(-0.5, abs=0.02)
    assert "poorly" in result.warnings[-1]


def test_captures_that_are_alike_are_said_not_to_settle_the_sleep():
    result = aidrx.calibrate([(poisson(50, 20, seed), 110) for seed in range(3)], cell="operator")
    assert result.unsettled == ["asleep", "wake_up"]
    assert "nearly silent" in result.text
    assert result.modem.deep_sleep == pytest.approx(38.5 / 2, rel=0.05)  # the X55 draws 220 mA there


def test_currents_that_fall_with_traffic_still_give_a_valid_modem():
    pairs = [(poisson(rate, 60), 100 / rate) for rate in RATES]
    Path("odd.toml").write_text((result := aidrx.calibrate(pairs, cell="operator")).text)
    assert current_ma(pairs[0][0], "odd.toml") > 0
    assert "poorly" in result.warnings[-1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.csv=50", "a.csv=60"], "at least 3"),
        (["a.csv", "a.csv=60", "a.csv=70"], "such as chat.pcap=96.5"),
        (["a.csv=5,5", "a.csv=60", "a.csv=70"], "such as chat.pcap=96.5"),
        (["a.csv=0", "a.csv=60", "a.csv=70"], "the current of a.csv"),
        (["a.csv=nan", "a.csv=60", "a.csv=70"], "the current of a.csv"),
    ],
)
def test_bad_measurements_are_refused(words, message, capsys):
    aidrx.write_trace(poisson(1, 10), "a.csv")
    with pytest.raises(SystemExit):
        main(["calibrate", *words])
    assert message in capsys.readouterr().err
