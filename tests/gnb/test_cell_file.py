import pytest

from aidrx import Cdrx, InputError, Trace, load_cell, simulate
from aidrx.jobs.conditions import setup_for

MEASURED = """\
version = 1
base = "ideal"
[power]
unit = "mW"
deep_sleep = 2
light_sleep = 30
micro_sleep = 90
pdcch_only = 200
pdcch_pdsch = 600
tracking = 200
uplink = 900
deep_transition_energy = 1000
light_transition_energy = 200
resync_energy = 296
"""
TDD = "cell_cfg:\n  band: 78\n  common_scs: 30\n"


def test_measured_powers_give_milliwatts_and_milliwatt_hours(saved):
    policy = Cdrx(long_cycle_ms=160, inactivity_ms=100, on_duration_ms=8)
    hour = Trace.from_arrays(time_s=[], duration_s=3600)
    figures = simulate(policy, hour, cell=saved("phone.toml", "\ufeff" + MEASURED)).to_dict()
    # Each cycle: 8 x 200 + 152 x 2 + 1000 + 296 = 3200, in 160 ms.
    assert figures["power_unit"] == "mW"
    assert (figures["mean_power"], figures["energy_mwh"]) == pytest.approx((20, 20))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MEASURED.replace("uplink = 900\n", ""), "needs uplink too"),
        (MEASURED.replace('unit = "mW"\n', ""), "needs unit"),
        (MEASURED.replace("deep_sleep", "deep_slep"), "power.deep_slep; did you mean deep_sleep"),
        (MEASURED.replace("= 30", '= "30"'), "power.light_sleep must be a number"),
        ("dl_mpbs = 5", "no key dl_mpbs; did you mean dl_mbps"),
        ("[beams]\nspeed = 5", "beams.speed; did you mean speed_kmh"),
        ("[quirks]\nfixed_k2 = true", "no key quirks"),
        ("power = 5", "power must be a section"),
        ("version = 2", "version 2"),
        ("pattern = 'DDDD'", "a slot for each direction"),
        ("dl_mbps = ", "cell.toml: Invalid value"),
    ],
)
def test_a_fault_is_named(saved, text, message):
    with pytest.raises(InputError, match=message):
        load_cell(saved("cell.toml", text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TDD, (30, "DDDDDDSUUU", 20)),
        ("cell_cfg: {band: 3, common_scs: 15, pucch: {sr_period_ms: 40}}", (15, "F", 40)),
        ("cell_cfg: {dl_arfcn: 632628, common_scs: 30}", (30, "DDDDDDSUUU", 20)),
        (TDD + "  tdd_ul_dl_cfg: {dl_ul_tx_period: 5, nof_dl_slots: 3, nof_ul_slots: 1}", (30, "DDDSU", 20)),
        (
            TDD + "  tdd_ul_dl_cfg: {nof_dl_slots: 7, nof_dl_symbols: 0, nof_ul_slots: 2}",
            (30, "DDDDDDDUUU", 20),
        ),
        (
            TDD + "  tdd_ul_dl_cfg: {dl_ul_tx_period: 6, nof_dl_slots: 3, nof_ul_slots: 2,\n"
            "    pattern2: {dl_ul_tx_period: 4, nof_dl_slots: 4, nof_ul_slots: 0}}",
            (30, "DDDSUUDDDD", 20),
        ),
        (TDD + "cell_cfg:\n  drx: {long_cycle: 40}", (30, "DDDDDDSUUU", 20)),
        (TDD + "cells:\n  - pucch: {sr_period_ms: 2.5}", (30, "DDDDDDSUUU", 2.5)),
    ],
)
def test_a_gnb_file_gives_spacing_pattern_and_request_period(saved, text, expected):
    cell = load_cell(saved("gnb.yml", text))
    assert (cell.scs_khz, cell.pattern, cell.request_period_ms) == expected
    assert cell.harq_timers[:2] == (0, 0)


def test_a_cell_file_can_build_on_a_gnb_file_beside_it(saved):
    saved("gnb.yml", TDD)
    cell = load_cell(saved("lab.toml", 'base = "gnb.yml"\ndl_mbps = 50'))
    assert (cell.name, cell.pattern, cell.dl_mbps) == ("lab.toml", "DDDDDDSUUU", 50)


def test_the_gnb_and_the_cell_follow_from_each_other(saved):
    def conditions(**given):
        setup = setup_for(**given)
        return setup.gnb.kind, setup.cell.name

    path = saved("gnb.yml", TDD)
    assert conditions() == ("nr", "fr1")
    assert conditions(gnb="srsran") == ("srsran", "srsran")
    assert conditions(gnb="oai-lte") == conditions(cell="lte") == ("oai-lte", "lte")
    assert conditions(cell=path) == conditions(baseline=path) == ("srsran", "gnb.yml")
    assert conditions(baseline=saved("drx.yml", "cell_cfg: {drx: {long_cycle: 40}}")) == ("srsran", "srsran")
    assert conditions(baseline=path, cell="fr1", gnb="nr") == ("nr", "fr1")
    with pytest.raises(InputError, match="cannot run the LTE cell"):
        setup_for(gnb="srsran", cell="lte")
    with pytest.raises(InputError, match="no DRX feature of Rel-17"):
        setup_for(gnb="srsran", release=17)
