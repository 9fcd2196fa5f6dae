"""Files that users may have kept, one of each format version. Never rewrite them: add the next version beside them."""

from pathlib import Path

import pytest

import aidrx
from tests.drawing import packets

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["models-1", "predictor-1"])
def test_a_gap_predictor_of_format_1(name):
    """It was written to predict its mean of 10 ms plus two deviations of 5."""
    assert aidrx.Models.load(HERE / f"{name}.safetensors").predictor.predict([3, 70]).tolist() == [20, 20]


def test_a_forecaster_of_format_1():
    """It was written to expect 0.01 packets a ms, for which the best sleep at a price of 40 is 50 ms."""
    models = aidrx.Models.load(HERE / "models-1.safetensors")
    aims = aidrx.Aims(max_sleep_ms=276, mean_delay_ms=None, price=40, forecaster=models.forecaster)
    result = aidrx.simulate(aidrx.Learned(aims=aims), packets(until=1000), cell="ideal")
    assert result.longest_sleep_ms == pytest.approx(50, rel=0.15)
    assert models.seen == ("0123456789abcdef",)


def test_a_cell_file_of_format_1():
    cell = aidrx.load_cell(HERE / "cell-1.toml")
    assert (cell.scs_khz, cell.pattern, cell.dl_mbps, cell.beams.gnb_beams) == (120, "DDSU", 80, 8)
    assert (cell.power.deep_sleep, cell.power.pdcch_only) == (0.5, 175)


def test_a_modem_file_of_format_1():
    modem = aidrx.simulate("always-on", packets(until=10), modem=HERE / "modem-1.toml").cell.power
    assert (modem.name, modem.unit, modem.voltage_v) == ("bench module", "mA", 3.3)
    assert (modem.deep_sleep, modem.micro_sleep) == (4, 130)
