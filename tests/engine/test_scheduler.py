"""A gNB's timing, quirks and load: on hand-drawn timelines, against closed forms, and against OCUDU's scheduler."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from aidrx import AlwaysOn, Cdrx, Trace, simulate
from aidrx.engine.waits import Cause, Packet, explain_waits
from aidrx.radio.cell import PRESETS, Quirks
from aidrx.radio.rrc import Rrc
from benchmarks import scheduler
from tests.drawing import PLAIN, drawn, packets, picture, run

DRX = Cdrx(long_cycle_ms=20, inactivity_ms=3, on_duration_ms=2)
QUICK = replace(DRX, inactivity_ms=0, on_duration_ms=1)
LEADING = replace(PLAIN, lead_slots=2)
REPORTING = replace(PLAIN, lead_slots=1, k2_slots=1, first_grant_bytes=40)
EARLY = replace(PLAIN, quirks=Quirks(early_timer_end=True))
UNNOTICED = replace(REPORTING, quirks=Quirks(unnoticed_request_grant=True))
HARQ = replace(PLAIN, harq_turnaround_ms=4)
MISSING = replace(HARQ, error_rate=1e-9, pdcch_miss_rate=0.5)

CASES = {
    "data goes a lead after it came": (AlwaysOn(), {"dl": [1]}, LEADING, "LLLDLL"),
    "so it can miss an on-duration": (DRX, {"dl": [0]}, LEADING, "LL" + "." * 18 + "DLLL"),
    "a first grant, its report, and the rest": (DRX, {"ul": [4]}, REPORTING, "LL..cLLULL ULL......."),
    "a packet that fits needs no second": (
        DRX,
        {"ul": [4]},
        replace(REPORTING, first_grant_bytes=100),
        "LL..cLLULL ..........",
    ),
    "a report to a sleeping UE waits": (QUICK, {"ul": [4]}, REPORTING, "L...cLLU.. .......... LU"),
    "until retxBSR-Timer expires": (
        QUICK,
        {"ul": [4]},
        replace(REPORTING, report_retry_ms=6),
        "L...cLLU.. ..cLLU....",
    ),
    "a timer's last slot is usable": (DRX, {"dl": [0, 3]}, PLAIN, "DLLDLLL..."),
    "but not with an early end": (DRX, {"dl": [0, 3]}, EARLY, "DLLL...... .......... D"),
    "an unnoticed grant starts the UE's timer alone": (
        replace(DRX, inactivity_ms=6),
        {"ul": [4]},
        UNNOTICED,
        "LL..cLLULL LLL....... LULLLLL...",
    ),
    "in the gNB's Active Time it is noticed": (
        replace(DRX, on_duration_ms=8),
        {"ul": [4]},
        UNNOTICED,
        "LLLLCLLULL ULL.......",
    ),
    "a poll restarts inactivity": (
        replace(DRX, long_cycle_ms=10),
        {},
        replace(PLAIN, quirks=Quirks(uplink_poll_ms=20)),
        "LL........ LL........ ULLL...... LL",
    ),
    "no skip outlasts a report": (
        replace(DRX, inactivity_ms=10, skip_ms=8),
        {"ul": [4]},
        REPORTING,
        "LL..cLLULL ULLLLLLLLL",
    ),
}


@pytest.mark.parametrize("rule", CASES)
def test_rule(rule):
    policy, arrivals, cell, expected = CASES[rule]
    expected = picture(expected)
    assert drawn(run(policy, packets(**arrivals, until=len(expected)), cell)) == expected


def missing_seed():
    """One that misses the PDCCH of slot 0."""
    trace = packets(dl=[0], until=5)
    return next(seed for seed in range(99) if drawn(run(AlwaysOn(), trace, MISSING, seed))[0] == "L")


@pytest.mark.parametrize(
    ("on_duration_ms", "expected"), [(2, "LL........ .......... DCLL."), (5, "LLLLDCLL.. .......... LLLLL")]
)
def test_a_missed_pdcch_starts_no_timer_and_its_retry_counts_as_new(on_duration_ms, expected):
    policy = replace(DRX, on_duration_ms=on_duration_ms)
    assert drawn(run(policy, packets(dl=[0], until=25), MISSING, missing_seed())) == picture(expected)


def test_one_pdcch_in_a_hundred_is_missed_unless_nothing_fails():
    trace = packets(dl=np.arange(20_000) * 20, until=400_000)
    for error_rate, share in ((1e-9, 0.01), (0, 0)):
        late = run(AlwaysOn(), trace, replace(HARQ, error_rate=error_rate)).dl.delay_ns > 1e6
        assert late.mean() == pytest.approx(share, abs=0.002)


def test_a_packet_of_a_lower_rank_passes_the_queue_but_not_a_packet_under_way():
    trace = packets(dl=[0, 0, 0, 0.5], until=10, size=[1500, 1500, 1500, 500])
    delays = run(AlwaysOn(), replace(trace, priority=np.array([1, 1, 1, 0], np.uint8))).packets()["delay_ms"]
    assert delays.to_list() == [2, 4, 5, 1.5]


@pytest.mark.parametrize("uplink", [False, True])
@pytest.mark.parametrize("load", [0.3, 0.7])
def test_load_leaves_a_heavy_ue_the_rest_of_the_cell_and_a_light_one_alone(load, uplink):
    cell = replace(PRESETS["fr1"], dl_mbps=40, error_rate=0)
    heavy = Trace.from_arrays(time_s=np.zeros(4000), size_bytes=60_000, uplink=uplink)
    light = Trace.from_arrays(time_s=np.arange(500) * 0.0203, uplink=uplink)
    empty, loaded = (
        [run(AlwaysOn(), trace, each) for trace in (heavy, light)]
        for each in (cell, replace(cell, load=load))
    )
    assert empty[0].duration_s / loaded[0].duration_s == pytest.approx(1 - load, rel=0.08)
    assert empty[1].packets().equals(loaded[1].packets())


@pytest.mark.parametrize("name", ["learned", "learned-rel17"])
def test_a_learned_scheduler_passes_a_steady_upload(name):
    upload = Trace.from_arrays(time_s=np.arange(9000) * 1400 * 8 / 20e6, size_bytes=1400, uplink=True)
    assert simulate(name, upload).ul_delay_ms.mean < 2 * simulate("baseline", upload).ul_delay_ms.mean


def why(policy, trace, cell, seed=0, *, uplink=False, place=-1):
    result = run(policy, trace, cell, seed)
    return explain_waits(result, [Packet(uplink, place % len((result.ul if uplink else result.dl).time_ns))])[
        0
    ]


def test_each_part_of_a_wait_has_its_cause():
    assert why(DRX, packets(dl=[5], until=30), PLAIN) == {Cause.ASLEEP: 15}
    assert why(DRX, packets(dl=[0, 3], until=30), EARLY) == {Cause.QUIRK: 17}
    rare = replace(PLAIN, request_period_ms=10)
    assert why(DRX, packets(ul=[3], until=30), rare, uplink=True) == {Cause.REQUEST: 8}
    by_quirk = why(replace(DRX, inactivity_ms=6), packets(ul=[4], until=30), UNNOTICED, uplink=True)
    assert by_quirk == {Cause.QUIRK: 11, Cause.SCHEDULING: 5, Cause.REQUEST: 1}


def test_a_missed_retry_is_not_blamed_on_sleep():
    trace, failing = packets(dl=[0], until=30), replace(HARQ, error_rate=1, pdcch_miss_rate=0)
    assert why(QUICK, trace, failing) == {
        Cause.SCHEDULING: 1,
        Cause.RETRY: 3,
    }  # the first slot is the attempt
    missed = {Cause.SCHEDULING: 1, Cause.RETRY: 4, Cause.MISSED_RETRY: 15}
    assert why(replace(QUICK, retx_dl_slots=0), trace, failing) == missed
    assert why(DRX, trace, MISSING, missing_seed()) == missed


def test_a_sleep_between_turns_is_blamed_on_load():
    burst, policy = packets(dl=[0] * 300, until=30, size=1000), replace(DRX, inactivity_ms=1)
    assert why(policy, burst, PLAIN) == {Cause.QUEUE: 299}
    assert list(why(policy, burst, replace(PLAIN, load=0.8))) == [Cause.LOAD, Cause.QUEUE]


def test_delays_are_those_of_ocudus_scheduler(shared):
    folder = shared / "reference" / "scheduler"
    rows = pl.read_csv(folder / "one_ue.tsv", separator="\t", null_values="-").to_dicts()
    assert len(rows) == 59
    for row in rows:
        result, _ = scheduler.replay(row, folder)
        for way, delays in (("dl", result.dl_delay_ms), ("ul", result.ul_delay_ms)):
            if row[f"{way}_mean_ms"]:
                assert delays.mean == pytest.approx(row[f"{way}_mean_ms"], rel=0.02)
        assert result.active_share == pytest.approx(row["active_share"], rel=0.06)


def test_a_stall_of_many_cycles_keeps_its_cause():
    download, cell = packets(dl=[0], until=10, size=10**7), scheduler.SHIPPED
    parts = why(Cdrx(long_cycle_ms=160, inactivity_ms=2, on_duration_ms=4), download, cell)
    assert parts[Cause.QUIRK] > 0.9 * sum(parts.values()) > 2000


def test_a_released_ues_wait_is_for_its_page_and_its_connection():
    """The page is in slot 1280."""
    cell = replace(PLAIN, rrc=Rrc(release_after_s=1))
    assert why(DRX, packets(dl=[1200], until=1400), cell) == {Cause.ASLEEP: 81, Cause.UPKEEP: 80}
    assert why(DRX, packets(ul=[1200], until=1400), cell, uplink=True)[Cause.UPKEEP] >= 79
