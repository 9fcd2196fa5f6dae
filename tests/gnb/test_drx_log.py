import json
from dataclasses import replace
from fractions import Fraction

import pytest
from pycrate_asn1dir.RRCNR import NR_RRC_Definitions as Rrc

from aidrx import AlwaysOn, Cell, InputError
from aidrx.gnb.known import read_settings
from aidrx.radio.cell import HarqTimers

TIMERS = HarqTimers(rtt_dl_symbols=56, rtt_ul_symbols=56, retx_dl_slots=8, retx_ul_slots=8)
SETTING = replace(read_settings("320/80/10/40x2", Cell()), start_offset_ms=17, **TIMERS._asdict())
Rrc.DRX_Config.from_uper(bytes.fromhex("ceee382956117080"))
BARE, ASN1, VALUE = json.loads(Rrc.DRX_Config.to_jer()), Rrc.DRX_Config.to_asn1(), Rrc.DRX_Config.get_val()
WIRESHARK = """\
drx-Config: setup (1)
    setup
        drx-onDurationTimer: milliSeconds (1)
            .001 11.. milliSeconds: ms10 (7)
        drx-InactivityTimer: ms80 (14)
        drx-HARQ-RTT-TimerDL: 56
        drx-HARQ-RTT-TimerUL: 56
        drx-RetransmissionTimerDL: sl8 (5)
        drx-RetransmissionTimerUL: sl8 (5)
        drx-LongCycleStartOffset: ms320 (11)
            ms320: 17
        shortDRX
            drx-ShortCycle: ms40 (14)
            drx-ShortCycleTimer: 2
        drx-SlotOffset: 0 ms (0)
"""
WIRESHARK_JSON = json.dumps(
    {
        f"nr-rrc.{name}": value
        for name, value in {
            "drx_onDurationTimer": "1",
            "drx_onDurationTimer_tree": {"nr-rrc.milliSeconds": "7"},
            "drx_InactivityTimer": "14",
            "drx_HARQ_RTT_TimerDL": "56",
            "drx_HARQ_RTT_TimerUL": "56",
            "drx_RetransmissionTimerDL": "5",
            "drx_RetransmissionTimerUL": "5",
            "drx_LongCycleStartOffset": "11",
            "drx_LongCycleStartOffset_tree": {"nr-rrc.ms320": "17"},
            "shortDRX_element": {"nr-rrc.drx_ShortCycle": "14", "nr-rrc.drx_ShortCycleTimer": "2"},
            "drx_SlotOffset": "0",
        }.items()
    }
)


def as_xml(value):
    if isinstance(value, dict):
        return "".join(f"<{name}>{as_xml(each)}</{name}>\n" for name, each in value.items())
    return f"<{value}/>" if isinstance(value, str) else value


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bare.json", json.dumps(BARE)),
        ("nested.json", json.dumps([{"a": {"mac-CellGroupConfig": {"drx-Config": {"setup": BARE}}}}])),
        ("gnb.log", f'12:00:01.5 [RRC] Tx: "drx-Config": {json.dumps({"setup": BARE}, indent=2)},'),
        ("ue.txt", f"drx-Config setup : {ASN1}"),
        ("twice.txt", ASN1 + ASN1),
        ("pycrate.txt", repr(VALUE)),
        ("rrc.xml", as_xml({"drx-Config": {"setup": BARE}})),
        ("wireshark.txt", WIRESHARK),
        ("wireshark.json", WIRESHARK_JSON),
    ],
    ids=lambda value: value[:14],
)
def test_each_notation_gives_the_same_setting(saved, name, text):
    assert read_settings(saved(name, text), Cell()) == SETTING


def test_wiresharks_durations_below_a_millisecond(saved):
    text = WIRESHARK.replace("milliSeconds (1)", "subMilliSeconds (0)").replace("0 ms (0)", "0.25 ms (8)")
    text = text.replace("milliSeconds: ms10 (7)", "subMilliSeconds: 0.5 ms (16)")
    expected = replace(SETTING, on_duration_ms=Fraction(1, 2), slot_offset_ms=Fraction(1, 4))
    assert read_settings(saved("ue.txt", text), Cell()) == expected


@pytest.mark.parametrize(
    "wrap", [lambda value: value, lambda value: {"setup": value}], ids=["0.1.0", "setup"]
)
def test_later_releases_read_with_setup_and_as_the_first_version_wrote_them(saved, wrap):
    later = {
        "drx-ConfigExt2-v1800": wrap({"drx-NonIntegerLongCycleStartOffset-r18": {"ms50over3": 3}}),
        "dcp-Config-r16": wrap({"ps-Offset-r16": 16}),
        "pdcch-SkippingDurationList-r17": [6],
    }
    policy = read_settings(saved("drx.json", json.dumps(BARE | later)), Cell())
    assert policy.describe() == "cycle 50/3, inactivity 80, on 10 ms, wake-up signal, skip 3 ms"


def test_a_released_field_is_off(saved):
    released = {name: {"release": None} for name in ("dcp-Config-r16", "drx-ConfigExt2-v1800")}
    assert read_settings(saved("drx.json", json.dumps(BARE | released)), Cell()) == SETTING
    for text in ('{"release": null}', '{"drx-Config": {"release": null}}', "drx-Config: release (0)"):
        assert read_settings(saved("drx.json", text), Cell()) == AlwaysOn()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WIRESHARK + WIRESHARK.replace("ms80", "ms100"), "differ in drx-InactivityTimer"),
        (WIRESHARK + WIRESHARK.replace("drx-ShortCycle", "x"), "with a short cycle and without"),
        (WIRESHARK + "drx-Config release : NULL", "both sets up DRX and releases it"),
        (WIRESHARK[: WIRESHARK.index("shortDRX")], "no drx-SlotOffset"),
        (WIRESHARK.replace("ms80 (14)", "14"), "drx-InactivityTimer is not written as"),
        (WIRESHARK.replace("ms320: 17", "ms320: -17"), "drx-LongCycleStartOffset is not written as"),
        (WIRESHARK.replace("ms80", "ms90"), "90 is not legal"),
        ("drx-Config setup : { onDurationTimer psf10, drx-InactivityTimer psf100 }", "LTE's DRX-Config"),
        ("mac-CellGroupConfig { skipUplinkTxDynamic FALSE }", "no drx-onDurationTimer"),
    ],
    ids=lambda value: value[:14],
)
def test_a_log_that_leaves_doubt_is_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_settings(saved("ue.log", text), Cell())
