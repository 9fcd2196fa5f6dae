import math
import pickle
from dataclasses import replace

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aidrx import AlwaysOn, Cdrx, Cell, InputError, load_cell
from aidrx.gnb.csi_reports import missed_in_a_row, most_missed, start_offsets_ms
from aidrx.gnb.nr import Nr
from aidrx.gnb.oai import OaiLte
from aidrx.gnb.srsran import Srsran
from aidrx.jobs.conditions import setup_for

CELL = Srsran.default_cell
TDD = {"band": 78, "common_scs": 30}
CARRIERS = [
    TDD,
    TDD | {"tdd_ul_dl_cfg": {"dl_ul_tx_period": 5, "nof_dl_slots": 3, "nof_ul_slots": 1}},
    {"band": 3},
    {"band": 3, "channel_bandwidth_MHz": 5},
]


def drx(cycle, on, **more):
    return Cdrx(long_cycle_ms=cycle, inactivity_ms=10, on_duration_ms=on, **more)


def counted_slot_by_slot(cycle, on, cell):
    """The longest run of missed reports over two SFN periods, at any offset and uplink slot."""
    per_ms, period, worst = cell.scs_khz // 15, int(cell.csi_period_ms) * cell.scs_khz // 15, 0
    for offset in [n * on for n in range(cycle // on)]:
        timer, runs, heard = 0, [0] * period, set()
        for slot in range(-10_240 * per_ms // 4, 2 * 10_240 * per_ms):
            if slot % per_ms == 0 and slot // per_ms % 10_240 % cycle == offset:
                timer = on * per_ms
            if slot >= 0 and cell.pattern[slot % len(cell.pattern)] in "UF":
                runs[slot % period] = 0 if timer > 0 else runs[slot % period] + 1
                worst = max(worst, runs[slot % period])
                if timer > 0:
                    heard.add(slot % period)
            timer -= 1
        if any(run and slot not in heard for slot, run in enumerate(runs)):
            return math.inf
    return worst


@pytest.mark.parametrize(("cycle", "on", "share"), [(20, 2, 0.9), (40, 2, 0.9), (80, 2, 0.9), (160, 8, 0.6)])
def test_the_share_of_idle_ues_that_never_meet_their_report_slot(cycle, on, share):
    runs = [run for offset in start_offsets_ms(cycle, on) for run in missed_in_a_row(cycle, on, offset, CELL)]
    assert runs.count(math.inf) / len(runs) == pytest.approx(share)
    assert "never send a CSI report" in Srsran().hazard(drx(cycle, on), CELL)
    assert Srsran().objection(drx(cycle, on), CELL)


@pytest.mark.parametrize(
    ("cycle", "on"), [(32, 4), (64, 3), (60, 20), (70, 10), (70, 30), (128, 10), (10, 8)]
)
@pytest.mark.parametrize("pattern", ["DDDDDDSUUU", "DDDSUUDDDD", "F"])
def test_missed_reports_agree_with_a_count_slot_by_slot(cycle, on, pattern):
    cell = replace(CELL, pattern=pattern)
    assert most_missed(cycle, on, cell) == counted_slot_by_slot(cycle, on, cell)


@pytest.mark.parametrize(("cycle", "on"), [(32, 4), (64, 4), (128, 4), (256, 4), (160, 20)])
def test_a_cycle_that_drifts_or_an_on_duration_of_a_csi_period_is_safe(cycle, on):
    assert Srsran().hazard(drx(cycle, on), CELL) is None


def test_the_gnb_drops_a_ue_at_its_limit_and_not_before():
    # 512 and 20 ms meet every 2,560 ms, which is every 128th report.
    assert "miss 127 CSI reports" in Srsran(csi_limit=127).hazard(drx(512, 4), CELL)
    assert Srsran(csi_limit=128).hazard(drx(512, 4), CELL) is None


def test_a_higher_limit_is_written_with_its_reason_and_only_if_needed():
    text = Srsran().text(drx(512, 4), CELL)
    assert yaml.safe_load(text)["cell_cfg"]["pucch"] == {"max_consecutive_kos": 3 * 128}
    assert "127 CSI reports" in text and "7.68 s, not 2," in text
    assert "pucch" not in Srsran().text(drx(128, 4), CELL)
    assert "max_consecutive_kos: 500" in Srsran(csi_limit=500).text(drx(512, 4), CELL)


@pytest.mark.parametrize(
    "keys",
    [
        {"csi": {"report_type": "aperiodic"}},
        {"csi": {"csi_rs_enabled": False}},
        {"pucch": {"max_consecutive_kos": 0}},
    ],
)
def test_a_gnb_that_counts_no_reports_drops_no_ue(saved, keys):
    setup = setup_for(cell=saved("gnb.yml", yaml.dump({"cell_cfg": TDD | keys})))
    assert setup.gnb.hazard(drx(40, 2), setup.cell) is setup.gnb.objection(drx(40, 2), setup.cell) is None


@pytest.mark.parametrize(
    ("keys", "writable"),
    [
        ({"band": 3, "channel_bandwidth_MHz": 5}, False),
        ({"band": 3, "channel_bandwidth_MHz": 10}, True),
        (TDD | {"channel_bandwidth_MHz": 10}, False),
        (TDD | {"channel_bandwidth_MHz": 10, "pucch": {"nof_cell_csi_res": 4}}, True),
    ],
)
def test_no_pucch_key_is_written_where_a_narrow_cell_would_refuse_it(saved, keys, writable):
    setup = setup_for(cell=saved("gnb.yml", yaml.dump({"cell_cfg": keys})))
    assert (setup.gnb.objection(drx(512, 4), setup.cell) is None) == writable
    assert setup.gnb.objection(drx(128, 4), setup.cell) is None


@settings(max_examples=60, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    carrier=st.sampled_from(CARRIERS),
    csi_ms=st.sampled_from([10, 20, 40, 80]),
    limit=st.sampled_from([20, 100, 1000]),
    under_cells=st.booleans(),
    cycle=st.sampled_from([32, 40, 60, 64, 70, 128, 160, 256, 512]),
    on=st.sampled_from([4, 8, 10, 20, 30]),
)
def test_written_text_merged_over_the_file_has_no_hazard(
    saved, carrier, csi_ms, limit, under_cells, cycle, on
):
    own = {"drx": {"long_cycle": 40}, "pucch": {"max_consecutive_kos": limit, "sr_period_ms": 40}}
    common = carrier | {"csi": {"csi_rs_period": csi_ms}}
    file = {"cell_cfg": common, "cells": [own]} if under_cells else {"cell_cfg": common | own}
    today = setup_for(baseline=(path := saved("gnb.yml", yaml.dump(file))))
    if today.gnb.objection(policy := drx(cycle, on), today.cell):
        assert today.gnb.csi_limit_fixed or counted_slot_by_slot(cycle, on, today.cell) == math.inf
        return
    then = setup_for(baseline=[path, saved("drx.yml", today.gnb.text(policy, today.cell))])
    assert then.baseline.describe() == policy.describe()
    assert replace(then.cell, name=today.cell.name) == today.cell
    assert then.gnb.hazard(then.baseline, then.cell) is None
    assert counted_slot_by_slot(cycle, on, then.cell) < then.gnb.csi_limit >= limit
    assert pickle.loads(pickle.dumps(then.gnb)) == then.gnb


@pytest.mark.parametrize("gnb", [Nr(), Srsran(), OaiLte()])
def test_no_drx_and_the_cells_own_timers_are_safe(gnb):
    assert gnb.hazard(AlwaysOn(), gnb.default_cell) is gnb.hazard(drx(64, 4), gnb.default_cell) is None


@pytest.mark.parametrize("gnb", [Nr(), Srsran()])
@pytest.mark.parametrize(("timer", "way"), [("retx_dl_slots", "downlink"), ("retx_ul_slots", "uplink")])
def test_a_retransmission_timer_that_ends_too_soon_is_a_hazard_and_is_not_written(gnb, timer, way):
    policy = drx(64, 4, **{timer: 0})
    assert f"{way} retransmission timer is 0 slots" in gnb.hazard(policy, gnb.default_cell)
    with pytest.raises(InputError, match="retransmission timer"):
        gnb.text(policy, gnb.default_cell)


def test_a_shorter_rtt_timer_needs_a_longer_retransmission_timer():
    # A retry comes 20 slots after its block, so a timer of 16 slots reaches it only if it starts late.
    cell = Cell(pattern="F", harq_turnaround_ms=10, lead_slots=0, k1_slots=1)
    assert Nr().hazard(drx(64, 4, rtt_dl_symbols=0, retx_dl_slots=16), cell)
    assert Nr().hazard(drx(64, 4, rtt_dl_symbols=56, retx_dl_slots=16), cell) is None


def test_oais_shared_on_duration_has_a_floor():
    cell = load_cell("lte")
    assert "same offset" in OaiLte().hazard(drx(80, 3), cell) == OaiLte().objection(drx(80, 3), cell)
