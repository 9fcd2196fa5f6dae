"""Each rule of TS 38.321 5.7 and TS 38.213 10.3 and 10.4, with its opposite case, on hand-drawn timelines."""

from dataclasses import replace
from fractions import Fraction

import pytest

from aidrx import Cdrx, InputError
from aidrx.radio.cell import PRESETS
from aidrx.radio.power import PowerState
from tests.drawing import PLAIN, drawn, packets, picture, run

DRX = Cdrx(long_cycle_ms=10, inactivity_ms=3, on_duration_ms=2)
LONG_AWAKE = Cdrx(long_cycle_ms=20, inactivity_ms=10, on_duration_ms=4)
SHORT = replace(LONG_AWAKE, short_cycle_ms=5, short_cycle_timer=2, on_duration_ms=1)
HARQ = replace(PLAIN, harq_turnaround_ms=4)
FAILING = replace(HARQ, error_rate=1)
QUICK = Cdrx(long_cycle_ms=20, inactivity_ms=0, on_duration_ms=1)
SLOW_GRANT = replace(PLAIN, grant_delay_ms=3, request_period_ms=4)

CASES = {
    "an empty on-duration starts no timer": (DRX, {}, "LL........ LL........"),
    "offset": (replace(DRX, start_offset_ms=3), {}, "...LL..... ...LL....."),
    "none begins before slot 0": (replace(DRX, start_offset_ms=9), {}, ".........L L........L"),
    "a grant starts inactivity": (DRX, {"dl": [1]}, "LDLLL..... LL........"),
    "a grant restarts inactivity": (DRX, {"dl": [1, 4]}, "LDLLDLLL.. LL........"),
    "data at the gNB does not, and the grid stays": (DRX, {"dl": [1, 4.1]}, "LDLLL..... DLLL......"),
    "expiry does not cut an on-duration": (replace(LONG_AWAKE, inactivity_ms=1), {"dl": [0]}, "DLLL......"),
    "short cycles follow inactivity": (SHORT, {"dl": [0]}, "DLLLLLLLLL L....L.... L......... .........."),
    "not an empty on-duration": (SHORT, {}, "L......... .......... L........."),
    "inactivity 0 starts them too": (replace(SHORT, inactivity_ms=0), {"dl": [0]}, "D....L.... L........."),
    "DRX command: short cycle": (replace(SHORT, command="drx"), {"dl": [0]}, "D....L.... L......... L"),
    "long DRX command": (replace(SHORT, command="long-drx"), {"dl": [0]}, "D......... .......... L"),
    "a command stops the on-duration": (replace(LONG_AWAKE, command="drx"), {"dl": [1]}, "LD........"),
    "no command while data waits": (replace(LONG_AWAKE, command="drx"), {"dl": [1] * 15}, "LDD......."),
    "no command rides on an uplink grant": (replace(DRX, command="drx"), {"ul": [4]}, "LL..cULLL."),
    "uplink needs no on-duration": (DRX, {"ul": [4]}, "LL..cULLL. LL........"),
    "wake-up signal, no data": (replace(DRX, wake_up_signal=True), {}, "LL.....L.. .......L.."),
    "wake-up signal, data": (replace(DRX, wake_up_signal=True), {"dl": [5]}, "LL.....L.. DLLL...L.."),
    "data that misses the signal": (
        replace(DRX, wake_up_signal=True),
        {"dl": [9]},
        "LL.....L.. .......L.. D",
    ),
    "a signal in Active Time wakes": (
        replace(DRX, wake_up_signal=True),
        {"ul": [4]},
        "LL..cULLL. LL.....L..",
    ),
    "no signal before a short cycle": (
        replace(SHORT, wake_up_signal=True, inactivity_ms=0),
        {"dl": [0]},
        "D....L.... L......L.. ..........",
    ),
    "skipping": (replace(LONG_AWAKE, skip_ms=4), {"dl": [0]}, "D....LLLLL L........."),
    "data does not end a skip": (replace(LONG_AWAKE, skip_ms=4), {"dl": [0, 2]}, "D....D.... LLLLLL...."),
    "a request does, and a skip in its grant is void": (
        replace(LONG_AWAKE, skip_ms=8),
        {"dl": [0], "ul": [2]},
        "D.cULLLLLL LLLL......",
    ),
    "so does leaving Active Time": (replace(DRX, skip_ms=20), {"dl": [0]}, "D......... LL........"),
    "non-integer cycle": (
        replace(QUICK, long_cycle_ms=Fraction(25, 3)),
        {},
        "L........L .......L.. .....L.... ....L",
    ),
}
WITH_CELLS = {
    "a pending request is Active Time": (QUICK, {"ul": [5]}, SLOW_GRANT, "L.......cL LU........"),
    "no NACK, no retransmission timer": (QUICK, {"dl": [0]}, HARQ, "Dc........"),
    "a NACK starts it after the RTT timer": (QUICK, {"dl": [0]}, FAILING, "Dc..Dc...."),
    "without it the block waits": (
        replace(QUICK, retx_dl_slots=0),
        {"dl": [0]},
        FAILING,
        "Dc" + "." * 18 + "D",
    ),
    "a retransmission leaves inactivity alone": (
        replace(QUICK, inactivity_ms=6),
        {"dl": [0]},
        FAILING,
        "DCLLDCL...",
    ),
    "uplink always starts its timer": (replace(QUICK, retx_ul_slots=2), {"ul": [2]}, HARQ, "L.cU...LL."),
    "a grant stops it": (replace(QUICK, retx_ul_slots=2), {"ul": [2]}, FAILING, "L.cU...U.. .LL......."),
    "a command counts once decoded": (replace(LONG_AWAKE, command="drx"), {"dl": [0]}, FAILING, "DCLLDc...."),
}


@pytest.mark.parametrize("rule", [*CASES, *WITH_CELLS])
def test_rule(rule):
    policy, arrivals, *cell, expected = (CASES | WITH_CELLS)[rule]
    expected = picture(expected)
    assert drawn(run(policy, packets(**arrivals, until=len(expected)), *cell)) == expected


def listening_starts(policy, until):
    starts, _, states = run(policy, packets(until=until)).stretches()
    return starts[states == 3].tolist()


def test_a_cycle_that_does_not_divide_the_sfn_range_has_one_odd_gap():
    policy = Cdrx(long_cycle_ms=70, inactivity_ms=0, on_duration_ms=1, start_offset_ms=20)
    assert listening_starts(policy, 10_340)[-4:] == [10_100, 10_170, 10_260, 10_330]


def test_a_non_integer_cycle_has_none():
    policy = Cdrx(long_cycle_ms=Fraction(50, 3), inactivity_ms=0, on_duration_ms=1)
    assert listening_starts(policy, 10_270)[-5:] == [10_200, 10_217, 10_234, 10_250, 10_267]


IDLING = Cdrx(long_cycle_ms=160, inactivity_ms=0, on_duration_ms=1, release_after_s=1, paging_cycle_ms=640)


def test_a_released_ue_listens_only_for_paging():
    result = run(IDLING, packets(until=2600))
    assert drawn(result)[960:] == "L" + "." * 159 + "L" + "_" * 1479
    assert result.entries[PowerState.PAGING] == len([1280, 1920, 2560])
    assert listening_starts(replace(IDLING, release_after_s=None), 2600)[-2:] == [2400, 2560]


def test_downlink_waits_for_paging_and_then_for_the_connection():
    result = run(IDLING, packets(dl=[1500], until=2100))
    assert drawn(result)[1919:2003] == "__" + "=" * 80 + "D."
    assert result.figures.idle_dl_delay_ms.mean == 502


def test_uplink_waits_only_for_the_connection():
    """It asks for its grant meanwhile, so its block is in the first slot after that."""
    assert run(IDLING, packets(ul=[1500], until=2100)).figures.idle_ul_delay_ms.mean == 80 + 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"long_cycle_ms": 100},
            "nearest legal values are 80 and 128",
        ),
        ({"inactivity_ms": 25}, "nearest legal values are 20 and 30"),
        ({"on_duration_ms": 160}, "nearest legal values are 100 and 200"),
        ({"on_duration_ms": 20}, "must be shorter"),
        ({"start_offset_ms": 20}, "from 0 to 19"),
        (
            {"short_cycle_ms": 8, "short_cycle_timer": 1},
            "multiple of it; the nearest legal values are 5 and 10",
        ),
        ({"short_cycle_ms": 10}, "come together"),
        ({"retx_dl_slots": 5}, "4 and 6"),
        ({"long_cycle_ms": float("nan")}, "must be a number"),
    ],
)
def test_an_illegal_setting_is_refused_with_the_nearest_legal_ones(change, message):
    with pytest.raises(InputError, match=message):
        replace(LONG_AWAKE, **change)


def test_lte_has_its_own_values():
    policy = replace(DRX, long_cycle_ms=5120)
    assert policy.program(PRESETS["fr1"]).longest_sleep_ms == 5118
    with pytest.raises(InputError, match="not legal in LTE; the nearest legal value is 2560"):
        policy.program(PRESETS["lte"])


def test_a_ue_that_can_never_be_reached_ends_in_a_message():
    cell = replace(PRESETS["fr1"], pattern="DDDDDDSUUU")
    with pytest.raises(InputError, match="does not listen in a downlink slot"):
        run(replace(QUICK, long_cycle_ms=2560, start_offset_ms=4), packets(dl=[1], until=10), cell)
