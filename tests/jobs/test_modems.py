"""Modems apart from cells: their names, their files, their units, and the flags for a cell's RRC."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import aidrx
from aidrx import InputError, Trace
from aidrx.cli import main
from aidrx.fleet.saved import key_of
from aidrx.jobs.conditions import setup_for
from aidrx.report.commands import equivalent_command
from tests.drawing import PLAIN, packets

SILENCE = Trace.from_arrays(time_s=[], duration_s=36)
MEASURED = """deep_sleep = 2
light_sleep = 30
micro_sleep = 90
pdcch_only = 200
pdcch_pdsch = 600
tracking = 200
uplink = 900
deep_transition_energy = 1000
light_transition_energy = 200
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    aidrx.write_trace(aidrx.generate("poisson", duration_s=60, rate_per_s=3), "chat.csv")


def written(text, name="modem.toml"):
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize(
    ("unit", "current_ma", "energy_mwh"), [("mA", 200, 8), ("mW", 50, 2)]
)  # 36 s of listening, at 4 V
def test_real_units_give_current_charge_and_hours(unit, current_ma, energy_mwh):
    modem = written(f'unit = "{unit}"\nvoltage_v = 4\n{MEASURED}')
    result = aidrx.simulate("always-on", SILENCE, cell="ideal", modem=modem, battery_mah=4000)
    figures = [
        result.to_dict()[key] for key in ("mean_current_ma", "mah_per_day", "battery_hours", "energy_mwh")
    ]
    assert figures == pytest.approx([current_ma, 24 * current_ma, 4000 / current_ma, energy_mwh])
    assert f"{4000 / current_ma:.1f} hours on 4,000 mAh" in result.verdict


def test_relative_units_give_no_current_and_refuse_a_battery():
    assert aidrx.simulate("always-on", SILENCE).to_dict()["mean_current_ma"] is None
    with pytest.raises(InputError, match="give --modem x55"):
        setup_for(battery_mah=4000)


@pytest.mark.parametrize(
    ("cell", "modem", "listening"),
    [("fr1", "3gpp", 100), ("fr2", "3gpp", 175), ("lte", "3gpp", 100), ("fr1", "RedCap", 50)],
)  # TR 38.840 Table 18, and TR 38.875
def test_a_named_modem_has_the_table_of_its_cell(cell, modem, listening):
    assert setup_for(cell=cell, modem=modem).cell.power.pdcch_only == listening


def test_redcap_under_drx_agrees_with_the_closed_form():
    silence = Trace.from_arrays(time_s=[], duration_s=16)
    result = aidrx.simulate("baseline", silence, cell="ideal", modem="redcap")
    assert result.mean_power == pytest.approx((8 * 50 + 152 * 0.8 + 450) / 160, rel=0.01)


@pytest.mark.parametrize("cell", ["fr2", "lte"])
def test_a_modem_outside_its_range_is_refused_or_noted(cell):
    with pytest.raises(InputError, match="only for NR in FR1"):
        setup_for(cell=cell, modem="redcap")
    assert "only a guess" in setup_for(cell=cell, modem="x55").notes[-1]


@pytest.mark.parametrize(("size", "power"), [(1000, 300), (250, 180)])
def test_a_downlink_slot_costs_by_how_full_it_is(size, power):
    modem = aidrx.PowerModel(small_pdsch=140)
    trace = packets(range(10), until=10, size=size)
    assert aidrx.simulate("always-on", trace, cell=PLAIN, modem=modem).mean_power == pytest.approx(power)


def test_a_modem_takes_the_place_of_a_cell_files_powers():
    cell = written(f'[power]\nunit = "mW"\n{MEASURED}', "cell.toml")
    assert setup_for(cell=cell).cell.power.pdcch_only == 200
    setup = setup_for(cell=cell, modem="3gpp")
    assert setup.cell.power == aidrx.PowerModel()
    assert "takes the place" in setup.notes[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("version = 2", "reads version 1"),
        ("deep_sleep = 2", "needs unit"),
        ('unit = "mA"\ndeep_sleep = 2', "needs light_sleep"),
        ('base = "x55"\nunit = "mW"\ndeep_sleep = 2', "needs light_sleep"),
        ('base = "x55"\ndeep_slep = 2', "did you mean deep_sleep"),
        ('base = "x55"\ndeep_sleep = -2', "deep_sleep must be a number"),
        ('base = "x55"\ndeep_sleep = "2"', "deep_sleep must be a number"),
        ('base = "x55"\nvoltage_v = 4200', "voltage_v must be"),
        ('base = "x56"', "one of 3gpp"),
        ('[power]\nunit = "relative"', "give the file to --cell"),
    ],
)
def test_a_bad_modem_file_is_refused_by_name(text, message):
    with pytest.raises(InputError, match=f"modem.toml: .*{message}"):
        setup_for(modem=written(text))


def test_an_unknown_name_is_told_the_choices():
    with pytest.raises(InputError, match="3gpp, x55, redcap, or a"):
        setup_for(modem="x56")


def test_no_output_replaces_the_modem_file(capsys):
    modem = written('base = "x55"')
    with pytest.raises(SystemExit):
        main(["tune", "chat.csv", "--modem", modem, "--output", modem, "--force"])
    assert "it is an input" in capsys.readouterr().err


def test_saved_work_follows_the_modems_figures_and_not_the_battery():
    def key(deep_sleep, **more):
        return key_of("", setup_for(modem=written(f'base = "x55"\ndeep_sleep = {deep_sleep}'), **more))

    assert key(1) == key(1, battery_mah=4000) != key(2)


def test_every_job_gives_current_and_hours(capsys, tmp_path):
    def run(*words):
        main([*words, "chat.csv", "--modem", "x55", "--battery-mah", "4000", "--workers", "1", "--json"])
        result = json.loads(capsys.readouterr().out)
        assert result["modem"] == "x55"
        return result

    compared, tuned = run("compare", "--policies", "baseline"), run("tune")
    fleet = run("fleet", "--state", str(tmp_path))
    for each in (compared["results"][0], tuned["baseline"], tuned["best"], fleet["devices"][0]["advised"]):
        assert each["mean_current_ma"] == each["mean_power"]
        assert each["battery_hours"] * each["mean_power"] == pytest.approx(4000)
    assert fleet["totals"]["mean_current_ma"] == fleet["totals"]["power"]


@pytest.mark.parametrize("policy", ["baseline", "always-on", "lte-drx"])
def test_the_rrc_flags_hold_for_every_policy(policy, capsys):
    aidrx.write_trace(packets([0, 20_000], [1], until=20_001), "rare.csv")

    def figures(*flags):
        main(["simulate", policy, "rare.csv", "--json", *flags])
        return json.loads(capsys.readouterr().out)

    assert figures("--release-after-s", "0")["connections"] == 0
    idle = figures("--release-after-s", "2", "--paging-cycle-ms", "320", "--reconnect-ms", "500")
    assert idle["idle_dl_delay_ms"]["mean"] == pytest.approx(160 + 500, abs=10)  # it is paged at 63 x 320 ms


def test_the_operators_drx_is_the_baseline_unless_another_is_named():
    assert setup_for(cell="operator").baseline.describe() == "cycle 320, inactivity 100, on 20 ms"
    assert setup_for(cell="operator", baseline="160/100/8").baseline.long_cycle_ms == 160
    with pytest.raises(InputError, match="drx must be"):
        replace(PLAIN, drx="gnb.yml")


def test_the_equivalent_command_names_the_modem_and_the_release():
    conditions = {"cell": "operator", "modem": "x55", "battery_mah": 4000, "release_after_s": 5}
    text = equivalent_command(aidrx.simulate("baseline", "chat.csv", **conditions).summary).text
    assert "--battery-mah 4000 --release-after-s 5 --modem x55 --cell operator" in text
