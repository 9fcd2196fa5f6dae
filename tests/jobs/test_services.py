"""Several classes of service: each has its own target and figures, and one setting serves them all."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import aidrx
from aidrx import Cdrx, InputError, Trace, generate
from aidrx.cli import main
from aidrx.jobs.services import classified
from aidrx.scoring.evaluator import Evaluator
from aidrx.trace import Origin

VOICE_FLOW, FILE_FLOW = "10.0.0.9 udp/5004", "93.184.216.34 tcp/443"
VOICE = replace(
    generate("voip", duration_s=60), origin=Origin(name="calls/voice.pcap", device=("10.45.0.2",))
)
# A file of 3 MB every 6 s takes 120 ms of the downlink, which is more than a voice packet may wait.
FILES = replace(
    Trace.from_arrays(time_s=np.repeat(np.arange(10) * 6.0137, 200), size_bytes=15_000, duration_s=60),
    origin=Origin(name="files.pcap"),
)
VOICE_REFERENCE = Cdrx(long_cycle_ms=40, inactivity_ms=10, on_duration_ms=4)


def on_one_phone():
    order = np.argsort(np.concatenate([VOICE.time_ns, FILES.time_ns]), kind="stable")
    times, sizes, uplink = (
        np.concatenate([getattr(VOICE, name), getattr(FILES, name)])[order]
        for name in ("time_ns", "size_bytes", "uplink")
    )
    trace = Trace.from_arrays(time_s=times / 1e9, size_bytes=sizes, uplink=uplink)
    return replace(trace, flow=(order >= len(VOICE)).astype(np.int32), flow_names=(VOICE_FLOW, FILE_FLOW))


PHONE = on_one_phone()
BOTH = {"five_qi_of": {"udp": 1}, "five_qi": 9}


def counted(policy, trace, flow, **conditions):
    """Over every offset: the least share of a direction within 80 ms, and the mean downlink delay."""
    shares, delays = [], []
    for offset in range(policy.offsets):
        packets = aidrx.simulate(policy.at_offset(offset), trace, **conditions).packets()
        packets = packets.filter(pl.col("flow") == flow) if flow else packets
        shares += [(rows["delay_ms"] <= 80).mean() for rows in packets.partition_by("direction")]
        delays.append(packets.filter(direction="dl")["delay_ms"].mean())
    return min(shares), np.mean(delays)


@pytest.fixture(scope="module")
def tuning():
    return aidrx.tune(PHONE, **BOTH)


@pytest.mark.parametrize("load", [0, 0.7])
def test_voice_beside_a_download_meets_5qi_1_under_the_advice(tuning, load):
    policy = tuning.recommended.policy
    share, delay_ms = counted(policy, PHONE, VOICE_FLOW, load=load, **BOTH)
    assert share >= 0.98 and policy.long_cycle_ms - policy.on_duration_ms <= 80
    assert delay_ms <= 1.03 * max(counted(VOICE_REFERENCE, PHONE, VOICE_FLOW, load=load, **BOTH)[1], 5)
    figures = tuning.to_dict()["recommended"]
    voice = (figures["other_load"] if load else figures)["classes"][0]
    assert voice["mean_delay_ms"] == pytest.approx(delay_ms, rel=0.05) and voice["meets_target"]


def test_each_class_has_its_own_target_reference_and_packets(tuning):
    voice, files = tuning.to_dict()["classes"]
    for row, five_qi, budget_ms, cycle, flow, trace in (
        (voice, 1, 80, 40, VOICE_FLOW, VOICE),
        (files, 9, 280, 160, FILE_FLOW, FILES),
    ):
        assert (row["five_qi"], row["target"]["budget_ms"], row["members"]) == (five_qi, budget_ms, [flow])
        assert row["reference"].startswith(f"cycle {cycle},") and row["packets"] == len(trace)
        assert row["recommended"]["meets_target"]
    assert tuning.baseline.policy.settings() == VOICE_REFERENCE.settings()
    assert tuning.to_dict()["target"] == voice["target"]


def test_voice_is_sent_before_the_download_only_if_it_has_a_class_of_its_own():
    def worst_ms(**conditions):
        packets = aidrx.simulate("always-on", PHONE, **conditions).packets()
        return packets.filter(flow=VOICE_FLOW, direction="dl")["delay_ms"].max()

    assert worst_ms(**BOTH) < 20 and worst_ms(five_qi=1) > 100


def test_ranks_follow_priority_levels_and_the_strictest_follows_budgets():
    """TS 23.501 Table 5.7.4-1: 5QI 2 has level 40 and a budget of 150 ms, and 5QI 7 has 70 and 100 ms."""
    (trace,), setup = classified([PHONE], {"udp": 7, "tcp": 2})
    assert (trace.priority[PHONE.flow == 1] < trace.priority[PHONE.flow == 0].min()).all()
    assert setup.target.five_qi == 7


@pytest.mark.parametrize(
    "five_qi_of", [None, {"calls": 1}, {"10.45.*": 1, "*.pcap": 9}], ids=["found", "folder", "address"]
)
def test_a_call_and_a_download_as_two_captures(five_qi_of):
    tuning = aidrx.tune([FILES, VOICE], five_qi_of=five_qi_of)
    classes = [(each["five_qi"], each["members"]) for each in tuning.to_dict()["classes"]]
    assert classes == [(1, ["calls/voice.pcap"]), (9, ["files.pcap"])]
    assert tuning.outcome == "change"  # under 5QI 1, the files would be late even with no DRX
    share, delay_ms = counted(tuning.recommended.policy, VOICE, None)
    assert share >= 0.98 and delay_ms <= 1.03 * counted(VOICE_REFERENCE, VOICE, None)[1]


def test_a_5qi_that_is_given_holds_for_every_capture():
    result = aidrx.tune([FILES, VOICE], five_qi=9, load=0).to_dict()
    assert result["classes"] == [] and result["target"]["budget_ms"] == 280


def test_the_tuners_tallies_and_the_full_scores_agree_for_each_class():
    comparison = aidrx.compare(PHONE, policies=["always-on"], baseline="160/4/2", **BOTH)
    evaluator = Evaluator([comparison.trace.halves()[1]], comparison.setup)
    for entry in comparison.scored:
        (point,) = evaluator.points([entry.policy])
        assert point.misses == entry.misses
        assert point.mean_power == pytest.approx(entry.mean_power, rel=1e-3)
        for quick, full in zip(point.classes, entry.classes, strict=True):
            assert quick.packets == full.packets
            assert (quick.mean_delay_ms, quick.within_budget) == pytest.approx(
                (full.mean_delay_ms, full.within_budget)
            )
    assert "sleeps of 158 ms" in " ".join(comparison["baseline"].classes[0].misses)


def test_a_class_with_no_packet_in_the_scored_half_still_limits_sleep():
    early = replace(PHONE, flow=np.where(PHONE.time_ns < 20e9, PHONE.flow, 1).astype(np.int32))
    comparison = aidrx.compare(early, policies=["hindsight", "bound"], baseline="160/100/8", **BOTH)
    assert comparison["baseline"].classes[0].packets == 0 and not comparison["baseline"].meets_target
    assert comparison["hindsight"].policy.long_cycle_ms <= 80
    assert comparison["bound"].mean_power < comparison["hindsight"].mean_power


def test_the_learned_schedulers_aim_at_the_strictest_class():
    comparison = aidrx.compare(
        PHONE,
        policies=["learned"],
        model=aidrx.Models(forecaster=aidrx.Aims(max_sleep_ms=1, mean_delay_ms=1).forecaster),
        **BOTH,
    )
    learned = comparison["learned"]
    assert learned.score.figures.longest_sleep_ms <= 80 and learned.classes[0].within_budget >= 0.98


@pytest.mark.parametrize("pattern", ["10.0.0.9", "10.0.*", "5004", "UDP", "udp/5004", VOICE_FLOW])
def test_a_flow_is_matched_by_any_part_of_its_name_and_the_first_match_decides(pattern):
    classes = aidrx.simulate("always-on", PHONE, five_qi_of={pattern: 1, "*": 8}).to_dict()["classes"]
    packets = [(each["five_qi"], each["dl_delay_ms"]["packets"]) for each in classes]
    assert packets == [(1, VOICE.dl_packets), (8, FILES.dl_packets)]


def test_a_pattern_that_matches_nothing_lists_what_there_is():
    with pytest.raises(InputError, match=f"'500' matches no capture and no flow.*files.pcap.*{VOICE_FLOW}"):
        aidrx.tune([PHONE, FILES], five_qi_of={"500": 1})
    with pytest.raises(InputError, match="the 5QI of 'udp' must be one of 1, 2,"):
        aidrx.compare(PHONE, five_qi_of={"udp": 11})


@pytest.mark.parametrize("command", [["tune"], ["compare", "--policies", "tuned"], ["simulate", "baseline"]])
def test_the_classes_are_in_the_terminal_the_json_and_the_page(command, tmp_path, capsys):
    rows = pl.DataFrame({"time_s": PHONE.time_ns / 1e9, "bytes": PHONE.size_bytes, "up": PHONE.uplink})
    peer = pl.Series(["10.0.0.9", "93.184.216.34"]).gather(PHONE.flow)
    rows.with_columns(
        src=pl.when("up").then(pl.lit("10.45.0.2")).otherwise(peer),
        dst=pl.when("up").then(peer).otherwise(pl.lit("10.45.0.2")),
    ).drop("up").write_csv(path := tmp_path / "phone.csv")
    words = [*command, str(path), "--device", "10.45.0.2", "--5qi-of", "10.0.0.9=1", "--load", "0"]
    main([*words, "--report", str(page := tmp_path / "page.html")])
    for text in (" ".join(capsys.readouterr().out.split()), page.read_text()):
        assert "5QI 1 is 10.0.0.9" in text and "5QI 9 is 93.184.216.34" in text
        assert command[0] == "simulate" or ("Target (5QI 1)" in text and "Target (5QI 9)" in text)
    main([*words, "--json"])
    assert [each["five_qi"] for each in json.loads(capsys.readouterr().out)["classes"]] == [1, 9]
