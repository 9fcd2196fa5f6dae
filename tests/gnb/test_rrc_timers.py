"""The RRC timers and the SSB period of a gNB's file. Defaults and units are those of each gNB's source."""

import math

import pytest

from aidrx import Cdrx, InputError, load_cell
from aidrx.jobs.conditions import setup_for
from aidrx.radio.rrc import Rrc
from tests.gnb.test_operators_files import MAIN, OAI_ENB, OAI_GNB

TIMERS = "cu_cp: {inactivity_timer: 30, enable_rrc_inactive: true, ran_paging_cycle: 64}\n"


def test_a_file_without_them_has_the_gnbs_defaults_and_the_preset_has_ten_seconds(saved):
    cell = load_cell(saved("gnb.yml", MAIN))
    assert (cell.rrc, cell.ssb_period_ms) == (
        Rrc(release_after_s=120, inactive_s=0, paging_cycle_ms=1280),
        10,
    )
    assert setup_for(gnb="srsran").cell.rrc.release_after_s == 10
    assert (
        setup_for(baseline=saved("drx.yml", "cell_cfg: {drx: {long_cycle: 64}}")).cell.rrc.release_after_s
        == 10
    )


def test_later_files_and_entries_of_cells_override_them(saved):
    main = saved(
        "gnb.yml", TIMERS + MAIN + "  ssb: {ssb_period: 5}\n  paging: {default_pg_cycle_in_rf: 32}\n"
    )
    cell = load_cell(main)
    assert cell.rrc == Rrc(
        release_after_s=30, inactive_s=math.inf, ran_paging_cycle_ms=640, paging_cycle_ms=320
    )
    assert cell.ssb_period_ms == 5
    cu = saved("cu.yml", "cu_cp: {inactivity_timer: 7200}")
    du = saved("du.yml", "cells: [{ssb: {ssb_period: 20}, paging: {default_pg_cycle_in_rf: 256}}]")
    cell = load_cell([main, cu, du])
    assert cell.rrc == Rrc(
        release_after_s=7200, inactive_s=math.inf, ran_paging_cycle_ms=640, paging_cycle_ms=2560
    )
    assert cell.ssb_period_ms == 20


def test_a_baseline_with_timers_and_no_cell_runs_in_the_preset_with_them(saved):
    setup = setup_for(
        baseline=saved("gnb.yml", TIMERS + "cell_cfg: {drx: {long_cycle: 64, inactivity_timer: 4}}")
    )
    assert (setup.cell.pattern, setup.cell.rrc.release_after_s, setup.baseline.inactivity_ms) == (
        "DDDDDDSUUU",
        30,
        4,
    )
    assert setup.gnb.own_cell is None


def test_oais_files_give_what_they_hold(saved):
    assert load_cell(saved("enb.conf", OAI_ENB)).rrc == Rrc(release_after_s=0, paging_cycle_ms=1280)
    keys = "rrc_inactivity_threshold = 30; component_carriers = ({ pcch_default_PagingCycle = 64;"
    enb = saved("enb.conf", OAI_ENB.replace("component_carriers = ({", keys))
    assert load_cell(enb).rrc == Rrc(release_after_s=30, paging_cycle_ms=640)
    for keys, period_ms in [
        ("", 20),
        ("ssb_periodicityServingCell = 0;", 5),
        ("ssb_periodicityServingCell = 5;", 160),
    ]:
        cell = load_cell(saved("gnb.conf", OAI_GNB + keys))
        assert (cell.ssb_period_ms, cell.rrc.release_after_s) == (period_ms, 10)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "gnb.yml",
            MAIN + "cu_cp: {inactivity_timer: 0}",
            "cu_cp.inactivity_timer must be .* from 1 to 7200",
        ),
        ("gnb.yml", MAIN + "cu_cp: {inactivity_timer: 10s}", "cu_cp.inactivity_timer must be a plain number"),
        ("gnb.yml", MAIN + "cu_cp: {enable_rrc_inactive: maybe}", "enable_rrc_inactive must be one of"),
        (
            "gnb.yml",
            MAIN + "cu_cp: {ran_paging_cycle: 320}",
            "in radio frames, must be one of 32, 64, 128, 256",
        ),
        ("gnb.yml", MAIN + "cu_cp: 120", "cu_cp must be a section"),
        ("gnb.yml", MAIN + TIMERS + "cu_cp: {inactivity_timer: 5}", "given twice"),
        (
            "gnb.yml",
            MAIN + "  paging: {default_pg_cycle_in_rf: 1280}",
            "default_pg_cycle_in_rf, in radio frames",
        ),
        ("gnb.yml", MAIN + "  ssb: {ssb_period: 40}", "ssb_period must be one of 5, 10, 20"),
        ("gnb.yml", MAIN + "cells: [{ssb: {ssb_period: 5}}, {pci: 2}]", "2 cells differ"),
        ("enb.conf", OAI_ENB + "rrc_inactivity_threshold = -1;", "rrc_inactivity_threshold must be"),
        (
            "enb.conf",
            OAI_ENB + "pcch_default_PagingCycle = 100;",
            "pcch_default_PagingCycle, in radio frames",
        ),
        (
            "gnb.conf",
            OAI_GNB + "ssb_periodicityServingCell = 20;",
            "ssb_periodicityServingCell must be .* 0 to 5",
        ),
    ],
)
def test_an_illegal_value_is_refused_by_its_key(saved, name, text, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        load_cell(saved(name, text))


@pytest.mark.parametrize("release_after_s", [1, 120])
def test_a_release_before_the_limit_of_missed_reports_does_not_lift_that_hazard(saved, release_after_s):
    """A hundred reports take 2 s."""
    setup = setup_for(cell=saved("gnb.yml", MAIN + f"cu_cp: {{inactivity_timer: {release_after_s}}}"))
    drx = Cdrx(long_cycle_ms=160, inactivity_ms=100, on_duration_ms=8)
    assert "never send a CSI report" in setup.hazard(drx)
    assert "never send a CSI report" in setup.gnb.objection(drx, setup.cell)
