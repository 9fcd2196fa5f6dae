import json
from dataclasses import replace
from fractions import Fraction

import pytest
import yaml
from pycrate_asn1dir.RRCNR import NR_RRC_Definitions as Rrc

from aidrx import AlwaysOn, Cdrx, Cell, InputError, generate, load_cell, tune
from aidrx.gnb import nr
from aidrx.gnb.known import read_settings
from aidrx.gnb.nr import Nr
from aidrx.gnb.oai import OaiLte
from aidrx.gnb.srsran import Srsran
from aidrx.tuning.search import starts_of
from aidrx.tuning.space import Space

NR, SRSRAN, OAI = Nr(release=18), Srsran(), OaiLte()
REFERENCE = Cdrx(long_cycle_ms=160, inactivity_ms=100, on_duration_ms=8)
GNB_FILE = """\
cu_cp:
  inactivity_timer: 7200   # seconds
cell_cfg:
  band: 78
  common_scs: 30
  plmn: "00101"
  drx:
    long_cycle: 80
    inactivity_timer: 20
    retx_timer_dl: 8
"""


def encoded(config):
    """By pycrate, from the standard's own ASN.1."""
    for name, value in config.items():
        parents = Rrc.MAC_CellGroupConfig, Rrc.PhysicalCellGroupConfig, Rrc.PDCCH_Config
        (field,) = (parent._cont[name] for parent in parents if name in parent._cont)
        field.from_jer(json.dumps(value))
        assert field.to_uper()
    Rrc.DRX_Config.from_jer(json.dumps(config[nr.DRX]["setup"]))
    return Rrc.DRX_Config.to_uper().hex()


def some_of(space):
    near = [space.policy(each) for start in starts_of(space)[::41] for each in space.neighbours(start)[::2]]
    return [policy for policy in near if not space.gnb.objection(policy, space.cell)]


def test_the_encoding_is_the_one_worked_out_from_the_bit_layout():
    policy = Cdrx(
        long_cycle_ms=320,
        start_offset_ms=17,
        inactivity_ms=80,
        on_duration_ms=10,
        short_cycle_ms=40,
        short_cycle_timer=2,
        rtt_dl_symbols=56,
        rtt_ul_symbols=56,
        retx_dl_slots=8,
        retx_ul_slots=8,
    )
    assert encoded(json.loads(NR.write(policy, Cell()))) == "ceee382956117080"


@pytest.mark.parametrize("name", ["fr1", "fr2", "ideal"])
def test_pycrate_encodes_what_a_search_can_find_and_it_reads_back(name):
    cell = load_cell(name)
    policies = some_of(Space(cell=cell, gnb=NR, max_sleep_ms=1076))
    assert {policy.release for policy in policies} == {15, 16, 17, 18}
    for policy in policies:
        text = NR.text(policy, cell)
        assert encoded(json.loads(text))
        assert NR.read(text, cell) == replace(policy, **cell.harq_timers._asdict())


def test_no_drx_is_the_release_of_drx_config():
    field = Rrc.MAC_CellGroupConfig._cont["drx-Config"]
    field.from_jer(json.dumps(json.loads(NR.text(AlwaysOn(), Cell()))["drx-Config"]))
    assert field.get_val()[0] == "release"


def test_skipping_is_written_as_the_index_of_its_duration():
    def index(skip_ms):
        return nr.drx_config(replace(REFERENCE, skip_ms=skip_ms), Cell())[nr.SKIPPING]

    assert [index(3), index(20), index(30), index(100)] == [[6], [40], [41], [46]]


def test_srsran_gets_its_five_keys_with_timers_that_cover_an_rtt_of_zero():
    cell = Srsran.default_cell
    assert yaml.safe_load(SRSRAN.text(replace(REFERENCE, long_cycle_ms=128), cell)) == {
        "cell_cfg": {
            "drx": {
                "long_cycle": 128,
                "on_duration_timer": 8,
                "inactivity_timer": 100,
                "retx_timer_dl": cell.harq_timers.retx_dl_slots,
                "retx_timer_ul": cell.harq_timers.retx_ul_slots,
            }
        }
    }


def test_oai_is_told_when_there_is_no_short_cycle():
    assert OAI.text(replace(REFERENCE, inactivity_ms=0), load_cell("lte")).splitlines() == [
        'drx_Config_present = "prSetup";',
        'drx_onDurationTimer = "psf8";',
        'drx_InactivityTimer = "psf0-v1020";',
        'drx_RetransmissionTimer = "psf1";',
        'drx_longDrx_CycleStartOffset_present = "prSf160";',
        "drx_longDrx_CycleStartOffset = 0;",
        'drx_shortDrx_Cycle = "";',
        "drx_shortDrx_ShortCycleTimer = 0;",
    ]


@pytest.mark.parametrize(("gnb", "name"), [(SRSRAN, "drx.yml"), (OAI, "drx.conf"), (Nr(), "drx.json")])
def test_each_format_reads_back(saved, gnb, name):
    cell = gnb.default_cell
    for policy in [AlwaysOn(), *some_of(Space(cell=cell, gnb=gnb, max_sleep_ms=276))]:
        assert read_settings(saved(name, gnb.text(policy, cell)), cell).describe() == policy.describe()


@pytest.mark.parametrize(
    ("gnb", "settings", "reason"),
    [
        (SRSRAN, {"long_cycle_ms": 40, "inactivity_ms": 4, "on_duration_ms": 1}, "no downlink slot"),
        (SRSRAN, {"short_cycle_ms": 20, "short_cycle_timer": 2}, "no short cycle"),
        (SRSRAN, {"rtt_dl_symbols": 56}, "RTT"),
        (Nr(), {"wake_up_signal": True}, "Rel-16"),
        (Nr(), {"on_duration_ms": Fraction(1, 2)}, "no downlink slot"),
        (OAI, {"short_cycle_ms": 160, "short_cycle_timer": 2}, "as long as"),
        (OAI, {"long_cycle_ms": 60}, "not legal in LTE"),
    ],
)
def test_what_a_gnb_would_reject_is_not_written(gnb, settings, reason):
    with pytest.raises(InputError, match=reason):
        gnb.text(replace(REFERENCE, **settings), gnb.default_cell)


def test_a_whole_gnb_file_gives_drxs_inactivity_timer_and_srsrans_defaults(saved):
    assert read_settings(saved("gnb.yml", GNB_FILE), Srsran.default_cell) == Cdrx(
        long_cycle_ms=80,
        inactivity_ms=20,
        on_duration_ms=10,
        rtt_dl_symbols=0,
        rtt_ul_symbols=0,
        retx_dl_slots=8,
        retx_ul_slots=0,
    )
    without = saved("gnb.yml", GNB_FILE[: GNB_FILE.index("  drx:")])
    assert read_settings(without, Srsran.default_cell) == AlwaysOn()


def test_a_cells_entry_overrides_and_cells_that_differ_are_refused(saved):
    one = GNB_FILE + "cells:\n  - pci: 1\n    drx: {long_cycle: 40}\n"
    policy = read_settings(saved("gnb.yml", one), Srsran.default_cell)
    assert policy.describe() == "cycle 40, inactivity 20, on 10 ms"
    with pytest.raises(InputError, match="2 cells differ in DRX"):
        read_settings(saved("gnb.yml", one + "  - pci: 2\n"), Srsran.default_cell)


def test_an_oai_file_without_short_cycle_keys_has_oais_default_one(saved):
    text = 'component_carriers = ({\n drx_Config_present = "prSetup"; // drx_onDurationTimer = "psf1";\n});'
    policy = read_settings(saved("enb.conf", text), load_cell("lte"))
    assert policy.describe() == "cycle 128, inactivity 10, on 10 ms, short 32 x 3"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yml", GNB_FILE.replace("cycle: 80", "cycle: 100"), "long_cycle = 100 .* 80 and 128"),
        ("a.yml", GNB_FILE.replace("long_cycle", "long_cylce"), "drx.long_cylce; did you mean long_cycle"),
        ("a.yml", GNB_FILE.replace("80", "80ms"), "long_cycle must be a plain number"),
        ("a.yml", "cell_cfg: [", "not valid YAML"),
        ("a.yml", "&a [*a]", "a.yml"),
        ("a.yml", "", "no cell_cfg"),
        ("a.json", "{}", "no drx-onDurationTimer"),
        ("a.json", "[1]", "not a DRX-Config"),
        ("a.json", "{", "a.json: it is not a DRX-Config"),
        ("a.conf", "x = 1;", "no component_carriers"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(saved, name, text, message):
    with pytest.raises(InputError, match=message):
        read_settings(saved(name, text), Cell())


def test_typed_settings():
    assert read_settings("160 / 100 / 8", Cell()) == REFERENCE
    assert read_settings("none", Cell()) == AlwaysOn()
    with pytest.raises(InputError, match="cycle/inactivity/on"):
        read_settings("160/100", Cell())


def test_a_gnbs_own_file_is_never_replaced_even_if_it_is_no_input(saved):
    path = saved("gnb.yml", GNB_FILE)
    with pytest.raises(InputError, match="aidrx did not write it"):
        tune(generate("voip", duration_s=20), five_qi=1, gnb="srsran", cell="ideal").save(path)
    assert path.read_text() == GNB_FILE
