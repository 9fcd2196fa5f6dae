import json

import pytest
import yaml

from aidrx import AlwaysOn, Cdrx, InputError, generate, load_cell, write_trace
from aidrx.cli import main
from aidrx.jobs.conditions import files_of, setup_for
from aidrx.radio.cell import Quirks

MAIN = "cell_cfg:\n  band: 78\n  common_scs: 30\n"
DRX = "  drx:\n    long_cycle: 80\n    inactivity_timer: 20\n"
DDDSU = "cell_cfg:\n  tdd_ul_dl_cfg: {dl_ul_tx_period: 5, nof_dl_slots: 3, nof_ul_slots: 1}\n"
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(30))
OAI_GNB = """\
gNBs = ({ gNB_name = "lab # 1"; min_rxtxtime = 6; nr_cellid = 12345678L;
  servingCellConfigCommon = ({
    dl_frequencyBand = 78;  # dl_frequencyBand = 3;
    dl_subcarrierSpacing = 1; dl_carrierBandwidth = 273;
    dl_UL_TransmissionPeriodicity = 6;
    nrofDownlinkSlots = 6; nrofDownlinkSymbols = 8; nrofUplinkSlots = 3;
  });
});
"""
OAI_ENB = 'eNBs = ({ component_carriers = ({ frame_type = "FDD"; eutra_band = 7; N_RB_DL = 50; }); });\n'


def test_files_are_merged_in_order(saved):
    files = [
        saved("gnb.yml", MAIN + DRX),
        saved("amf.yml", "cu_cp: {inactivity_timer: 7200}"),
        saved("empty.yml", "# nothing yet\n"),
        saved("tdd.yaml", DDDSU),
        saved("drx.yml", "cell_cfg: {drx: {long_cycle: 128}}"),
    ]
    setup = setup_for(baseline=files)
    assert (setup.cell.pattern, setup.baseline.describe()) == ("DDDSU", "cycle 128, inactivity 20, on 10 ms")
    assert setup_for(baseline=files[::-1]).baseline.long_cycle_ms == 80
    assert files_of({"cell": files[:2], "baseline": files[2:]}) == files


def test_the_flags_can_be_repeated(saved, tmp_path, capsys):
    write_trace(generate("voip", duration_s=2), tmp_path / "call.csv")
    cells = ["--cell", saved("gnb.yml", MAIN), "--cell", saved("tdd.yml", DDDSU)]
    later = saved("b.yml", "cell_cfg: {drx: {long_cycle: 64}}")
    baselines = ["--baseline", saved("a.yml", "cell_cfg:\n" + DRX), "--baseline", later]
    main(
        [str(word) for word in ["simulate", *cells, "baseline", tmp_path / "call.csv", *baselines, "--json"]]
    )
    result = json.loads(capsys.readouterr().out)
    assert result["cell"] == "gnb.yml + tdd.yml"
    assert (result["settings"]["long_cycle_ms"], result["settings"]["inactivity_ms"]) == (64, 20)


def test_cell_files_come_last_and_may_name_several_bases(saved):
    gnb, tdd, slow = saved("gnb.yml", MAIN), saved("tdd.yml", DDDSU), saved("slow.toml", "dl_mbps = 5")
    lab = saved("lab.toml", 'base = ["gnb.yml", "tdd.yml"]')
    for names in ([gnb, tdd, slow], [lab, slow]):
        assert (load_cell(names).pattern, load_cell(names).dl_mbps) == ("DDDSU", 5)
    assert files_of({"cell": lab}) == [gnb, tdd, lab]
    for names, message in [([slow, gnb], "last"), ([gnb, lab], "base of its own"), (["fr1", gnb], "one gNB")]:
        with pytest.raises(InputError, match=message):
            load_cell(names)
    with pytest.raises(InputError, match="cannot merge 160/100/8"):
        setup_for(baseline=[gnb, "160/100/8"])


@pytest.mark.parametrize(
    ("keys", "tdd"),
    [
        ("dl_arfcn: 641676, band: auto", True),
        ("dl_arfcn: 368500", False),  # 1842.5 MHz, n3
        ("dl_arfcn: 380000", True),  # 1900 MHz, n39
        ("dl_arfcn: 520002, band: auto", True),  # 2600.01 MHz, n41
        ("dl_arfcn: 530000", False),  # 2650 MHz is on the raster of n7
        ("dl_arfcn: 530001", True),  # and this is only on that of n41
        ("dl_arfcn: 530000, band: n90", True),
    ],
)
def test_the_band_follows_from_the_arfcn(saved, keys, tdd):
    cell = load_cell(saved("gnb.yml", f"cell_cfg: {{{keys}}}"))
    assert (cell.pattern, cell.lead_slots) == (("DDDDDDSUUU", 5) if tdd else ("F", 2))


@pytest.mark.parametrize(
    ("keys", "down", "up"),
    [
        ("  channel_bandwidth_MHz: 100", 245, 120),
        ("", 44.8, 21.9),
        ("  channel_bandwidth_MHz: 100\n  nof_antennas_dl: 4\n  nof_antennas_ul: 2", 980, 240),
        ("  channel_bandwidth_MHz: 100\n  nof_antennas_dl: 4\n  pdsch: {max_rank: 2}", 490, 120),
        ("  channel_bandwidth_MHz: 100\n  tdd_ul_dl_cfg: {nof_dl_slots: 7, nof_ul_slots: 2}", 282.3, 80),
    ],
)
def test_rates_follow_bandwidth_layers_and_pattern(saved, keys, down, up):
    cell = load_cell(saved("gnb.yml", MAIN + keys))
    assert (cell.dl_mbps, cell.ul_mbps) == (down, up)


@pytest.mark.parametrize("srs", ["{srs_period_ms: 80}", "{type_enabled: periodic, period_ms: 80}"])
def test_a_file_gives_the_schedulers_timing(saved, srs):
    keys = (
        "  pucch: {min_k1: 2}\n  pusch: {min_k2: 3}\n  mac_cell_group: {bsr_cfg: {retx_bsr_timer: 320}}\n"
        f"  csi: {{csi_rs_period: 40}}\n  srs: {srs}\nexpert_phy: {{max_proc_delay: 4}}"
    )
    cell = load_cell(saved("gnb.yml", MAIN + keys))
    assert (cell.lead_slots, cell.k1_slots, cell.k2_slots) == (4, 2, 3)
    assert (cell.report_retry_ms, cell.csi_period_ms, cell.srs_period_ms) == (320, 40, 80)


def test_another_gnb_keeps_srsrans_timing_without_its_quirks():
    cell = setup_for(cell="srsran", gnb="nr").cell
    assert (cell.lead_slots, cell.quirks) == (5, Quirks())


def test_text_goes_under_cells_and_keeps_each_cells_other_keys(saved):
    entries = "".join(
        f"  - {{pci: {pci}, plmn: 00101, drx: {{long_cycle: 160}}, pucch: {{p0_nominal: -80}}}}\n"
        for pci in (1, 2)
    )
    setup = setup_for(baseline=saved("gnb.yml", f"{MAIN}cells:\n{entries}"))
    text = setup.gnb.text(Cdrx(long_cycle_ms=512, inactivity_ms=10, on_duration_ms=4), setup.cell)
    assert [
        (each["pci"], each["plmn"], each["drx"]["long_cycle"], each["pucch"])
        for each in yaml.safe_load(text)["cells"]
    ] == [(pci, "00101", 512, {"p0_nominal": -80, "max_consecutive_kos": 384}) for pci in (1, 2)]
    assert yaml.safe_load(setup.gnb.text(AlwaysOn(), setup.cell))["cells"][1]["drx"] == {"long_cycle": 0}


def test_a_later_list_of_cells_replaces_the_earlier(saved):
    first = saved("a.yml", MAIN + "cells: [{drx: {long_cycle: 40}}]")
    assert setup_for(baseline=[first, saved("b.yml", "cells: [{pci: 2}]")]).baseline.settings() == {}


@pytest.mark.parametrize(
    "text",
    [
        f"x: &c\n  band: 78\n  common_scs: 30\n{DRX}cell_cfg:\n  <<: *c\n",
        f"a: &a\n{DRX}b: &b {{drx: {{long_cycle: 40}}}}\n{MAIN}  <<: [*a, *b]\n",
        f"x: &c {{drx: {{long_cycle: 40}}}}\n{MAIN}{DRX}  <<: *c\n",
        f"x: &d {{long_cycle: 80, inactivity_timer: 20}}\n{MAIN}  drx: *d\n",
        f"---\n{MAIN}{DRX}---\n",
    ],
)
def test_aliases_merge_keys_and_empty_documents_are_honoured(saved, text):
    assert (
        setup_for(baseline=saved("gnb.yml", text)).baseline.describe() == "cycle 80, inactivity 20, on 10 ms"
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yml", DDDSU, "no band, dl_arfcn or common_scs, so it is an overlay"),
        ("a.yml", f"{MAIN}---\ncell_cfg:\n{DRX}", "second YAML document starts at line 5"),
        ("a.yml", MAIN + DRX.lstrip(), "drx at line 4 is misplaced"),
        ("a.yml", MAIN + "  pucch:\n    drx: {long_cycle: 80}", "cell_cfg.pucch.drx at line 5 is misplaced"),
        ("a.yml", MAIN + "  drx:\n  long_cycle: 80", "cell_cfg.long_cycle at line 5 is misplaced"),
        ("a.yml", MAIN + DRX.replace("    inact", "  inact"), "cell_cfg.inactivity_timer at line 6"),
        ("a.yml", MAIN + DRX.replace("drx", "drx_cfg"), "drx_cfg at line 4"),
        ("a.yml", MAIN + DRX + "    long_cycle: 40", "cell_cfg.drx.long_cycle is given twice"),
        ("a.yml", BOMB + MAIN, "aliases"),
        ("a.yml", f"x: &x {'x' * 10_000}\n{MAIN}  y: [{'*x, ' * 100}]", "aliases"),
        ("a.yml", MERGE_BOMB + MAIN, "aliases"),
        ("a.yml", MAIN + "  <<: 5", "merge key"),
        ("a.yml", "cell_cfg: {dl_arfcn: 5}", "no band's downlink raster"),
        ("a.yml", MAIN + "  channel_bandwidth_MHz: 22", "channel_bandwidth_MHz must be one of"),
        ("a.conf", OAI_ENB.replace("FDD", "TDD"), "eNB is TDD"),
        ("a.conf", OAI_ENB.replace('frame_type = "FDD"; eutra_band = 7', "eutra_band = 38"), "eNB is TDD"),
        ("a.conf", 'gNBs = ({ gNB_name = "cu"; });', "no dl_frequencyBand"),
        ("a.conf", OAI_GNB.replace("Periodicity = 6", "Periodicity = 1"), "not whole slots"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.parametrize("flag", ["cell", "baseline"])
def test_a_file_that_would_be_misread_is_refused_by_name(saved, flag, name, text, message):
    with pytest.raises(InputError, match=message):
        setup_for(**{flag: saved(name, text)})


def test_oais_nr_gnb_gives_a_cell_with_no_drx(saved):
    setup = setup_for(baseline=saved("gnb.conf", OAI_GNB))
    cell = setup.cell
    assert (cell.scs_khz, cell.pattern, cell.dl_mbps, cell.ul_mbps) == (30, "DDDDDDSUUU", 245, 120)
    assert (cell.k1_slots, cell.k2_slots, setup.gnb.kind, setup.baseline.settings()) == (6, 6, "nr", {})
    assert "no keys for connected DRX" in setup.notes[0]
    with pytest.raises(InputError, match="no key drx_long_cycle"):
        setup_for(baseline=saved("fork.conf", OAI_GNB + "drx_long_cycle = 40;"))


def test_oais_second_pattern_layers_and_fdd(saved):
    gnb = saved("gnb.conf", OAI_GNB)
    two = """dl_UL_TransmissionPeriodicity = 8; nrofDownlinkSlots = 3; nrofUplinkSlots = 2;
        pattern2: { dl_UL_TransmissionPeriodicity2 = 4; nrofDownlinkSlots2 = 4; nrofUplinkSlots2 = 0; };"""
    assert load_cell([gnb, saved("two.conf", two)]).pattern == "DDDSUUDDDD"
    ports = "pdsch_AntennaPorts_XP = 2; pdsch_AntennaPorts_N1 = 2; maxMIMO_layers = 2;"
    assert load_cell([gnb, saved("ports.conf", ports)]).dl_mbps == 490
    assert load_cell([gnb, saved("fdd.conf", "dl_frequencyBand = 66;")]).pattern == "F"


def test_an_enb_takes_the_written_keys_as_an_overlay(saved):
    setup = setup_for(baseline=(enb := saved("enb.conf", OAI_ENB)))
    assert (setup.gnb.kind, setup.cell.name, setup.baseline.settings()) == ("oai-lte", "enb.conf", {})
    policy = Cdrx(long_cycle_ms=80, inactivity_ms=10, on_duration_ms=4)
    written = saved("drx.conf", setup.gnb.text(policy, setup.cell))
    assert setup_for(baseline=[enb, written]).baseline.describe() == policy.describe()
    with pytest.raises(InputError, match=r"includes drx\.conf"):
        setup_for(baseline=saved("enb.conf", OAI_ENB + '@include "drx.conf"'))
