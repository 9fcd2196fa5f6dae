import json

import numpy as np
import pytest

from aidrx import InputError, Target, Trace, generate, read_trace
from aidrx.fleet import plan_fleet
from aidrx.gnb.known import read_settings
from aidrx.jobs.conditions import setup_for
from aidrx.scoring.evaluator import Evaluator
from aidrx.tuning.advice import MARGINS, advise
from aidrx.tuning.judge import Judge
from tests.readers import builders as b


def run(sources, state, **options):
    return plan_fleet(sources, **{"profiles": 2, "workers": 1, "state": state} | options)


def two_halves(first_s, second_s):
    return Trace.from_arrays(
        time_s=np.concatenate([first_s, second_s]), from_first_packet=False, duration_s=40
    )


def test_figures_are_those_of_the_engine_on_the_second_half(plan):
    assert len(plan.profiles) == 2
    for each in plan.devices:
        later = read_trace(each.device.file).halves()[1]
        setup = setup_for(five_qi=each.five_qi)
        policy = plan.profiles[each.assigned - 1].policy if each.assigned else setup.baseline
        planned, baseline = (setup.score(one, later) for one in (policy, setup.baseline))
        goal = setup.limits(later)
        assert each.planned.mean_power == pytest.approx(planned.mean_power, rel=1e-3)
        assert each.baseline.mean_power == pytest.approx(baseline.mean_power, rel=1e-3)
        assert each.planned.mean_delay_ms == pytest.approx(planned.mean_delay_ms)
        assert each.target["mean_delay_ms"] == pytest.approx(goal.mean_delay_ms)
        assert each.planned.meets_target == (not goal.misses_of(planned))
    assert len({each.target["mean_delay_ms"] for each in plan.devices}) > 1
    assert plan.totals.power == pytest.approx(sum(each.advised.mean_power for each in plan.devices))
    assert plan.totals.saving > 0.2


def test_a_profile_keeps_the_margin_and_saves_power_on_the_first_half(plan):
    assigned = [each for each in plan.devices if each.assigned]
    assert len(assigned) > len(plan.profiles)
    for each in assigned:
        setup = setup_for(five_qi=each.five_qi)
        evaluator = Evaluator([read_trace(each.device.file).halves()[0]], setup, workers=1)
        new, old = Judge(evaluator).rate([each.planned.policy, setup.baseline])
        assert new.power < old.power
        assert any(Judge(evaluator, margin=margin).rate([each.planned.policy])[0].meets for margin in MARGINS)
    assert each.own.policy == advise(evaluator).policy


def test_the_second_half_changes_no_choice_and_a_miss_is_counted_and_withdrawn(tmp_path):
    busy = np.arange(0, 20, 0.011)
    same, sparse = (
        run([two_halves(busy, later)], tmp_path, target=Target(mean_delay_ms=12), baseline="20/100/8")
        for later in (busy + 20, np.arange(20.1, 40, 0.7013))
    )
    assert same.profiles == sparse.profiles
    assert (same.devices[0].status, same.devices[0].profile, same.totals.meets_target) == ("served", 1, 1)
    (device,) = sparse.devices
    assert (device.assigned, device.profile, device.status) == (1, None, "withdrawn")
    assert (sparse.totals.planned_meets_target, sparse.totals.meets_target) == (0, 1)
    assert (
        sparse.totals.saving == device.saving == 0 < sparse.totals.planned_saving
    )  # the advice is the baseline
    assert sparse.verdict.startswith("Keep your settings") and "for 1 device did not hold" in sparse.verdict


def test_a_device_that_misses_its_target_gets_the_profile_before_one_that_would_save(captures, tmp_path):
    files = [captures / "chat.csv", captures / "voice.csv"]
    plan = run(files, tmp_path, profiles=1, baseline="160/100/8", five_qi_of={"voice.*": 1})
    chat, voice = plan.devices
    assert (chat.target["budget_ms"], voice.target["budget_ms"]) == (280, 80)
    assert not voice.baseline.meets_target
    assert voice.profile == 1 and voice.planned.meets_target
    assert chat.planned.mean_power <= chat.baseline.mean_power


def test_devices_with_no_advice_keep_the_baseline_and_are_named(tmp_path):
    short = [Trace.from_arrays(time_s=times) for times in ([], [0], [0, 0], [0, 1], [0, 500])]
    plan = run(short, tmp_path)
    assert [(each.status, each.profile, each.planned) for each in plan.devices] == [
        ("too-short", None, None)
    ] * 5
    assert "of the 30 packets" in plan.devices[-1].reason
    assert "too short" in plan.verdict and len(plan.table()) == 5
    json.dumps(plan.to_dict(), allow_nan=False)

    (device,) = run(
        generate("voip", duration_s=20), tmp_path, five_qi=1, target=Target(mean_delay_ms=0.01)
    ).devices
    assert (device.status, device.profile, device.planned.meets_target) == ("unmet", None, False)


@pytest.mark.parametrize(
    ("conditions", "suffix"),
    [({"gnb": "srsran"}, ".yml"), ({"gnb": "oai-lte"}, ".conf"), ({"release": 18}, ".json")],
)
def test_the_gnb_can_run_each_profile_and_its_text_says_the_same(conditions, suffix, tmp_path):
    trace, setup = generate("periodic", duration_s=30, period_ms=80), setup_for(**conditions)
    (profile,) = run(trace, tmp_path, **conditions).profiles
    assert not setup.gnb.refusal(profile.policy) and not profile.policy.aligned
    (path := tmp_path / f"drx{suffix}").write_text(profile.text)
    assert read_settings(path, setup.cell).describe() == profile.policy.describe()


def test_a_core_capture_gives_a_device_for_each_ue(tmp_path):
    gnb, upf, periods_ms = "192.0.2.1", "192.0.2.2", {"10.45.0.2": 91, "10.45.0.3": 173, "10.45.1.4": 20_000}
    frames = [
        (at_ms * b.MS, b.gtp(b.udp(b.SERVER, ue, 200), upf, gnb, teid, 0))
        for teid, (ue, period_ms) in enumerate(periods_ms.items(), 1)
        for at_ms in range(teid, 30_000, period_ms)
    ]
    (core := tmp_path / "core.pcap").write_bytes(b.pcap(sorted(frames)))
    plan = run(core, tmp_path, five_qi_of={"10.45.1.*": 1})
    assert {each.name: (each.device.packets, each.five_qi, bool(each.profile)) for each in plan.devices} == {
        f"{core} 10.45.0.2": (330, 9, True),
        f"{core} 10.45.0.3": (174, 9, True),
        f"{core} 10.45.1.4": (2, 1, False),
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profiles": 0}, "profiles must be"),
        ({"workers": 0}, "workers must be"),
        ({"five_qi_of": {"cals": 2}}, "'cals' matches no device"),
        ({"five_qi_of": {"meters": 99}}, "5QI must be"),
        ({"reading": {"reply_bytes": -1}}, "reply_bytes must be"),
    ],
)
def test_bad_options_are_named(captures, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run(captures, tmp_path, **options)


def test_a_device_s_slowdown_is_that_of_the_exchanges_in_its_second_half(tmp_path):
    def browsing(start_s, end_s):
        """Each request is followed by a packet 60 ms later. Between those times, that is its response."""
        time_s = np.arange(400) // 2 / 5 + np.arange(400) % 2 * 0.06
        uplink = np.arange(400) % 2 == 0
        answers = np.where(~uplink & (time_s > start_s) & (time_s < end_s), np.arange(400) - 1, -1)
        return Trace.from_arrays(time_s=time_s, size_bytes=600, uplink=uplink, answers=answers)

    plan = run([browsing(1, 19), browsing(21, 39)], tmp_path, target=Target(max_slowdown=0.2), five_qi=9)
    early, late = plan.devices
    assert early.baseline.slowdown is early.advised.slowdown is None
    assert late.baseline.slowdown == 0 <= late.advised.slowdown <= late.target["max_slowdown"] == 0.2
    assert plan.table()["slowdown"].to_list() == [None, plan.totals.slowdown]
