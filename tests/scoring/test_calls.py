"""With no 5QI given, a call is treated as a call, and nothing else is."""

import numpy as np
import pytest

import aidrx
from aidrx import Target, Trace, generate
from aidrx.scoring.calls import call_5qi

RNG = np.random.default_rng(0)


def both_ways(dl, ul):
    """Each direction is its times in seconds and the size of its packets."""
    times = np.concatenate([dl[0], ul[0]])
    order = np.argsort(times)
    sizes = np.repeat([dl[1], ul[1]], [len(dl[0]), len(ul[0])])
    return Trace.from_arrays(time_s=times[order], size_bytes=sizes[order], uplink=order >= len(dl[0]))


def every(period_ms, jitter_ms=1, start_s=0, end_s=60):
    times = np.arange(start_s, end_s, period_ms / 1000)
    return times + RNG.uniform(0, jitter_ms / 1000, len(times))


def at_random(per_s):
    return RNG.uniform(0, 60, 60 * per_s)


@pytest.mark.parametrize(
    ("trace", "five_qi"),
    [
        pytest.param(both_ways((every(20), 200), (every(20), 200)), 1, id="G.711"),
        pytest.param(both_ways((every(20), 73), (every(160), 47)), 1, id="AMR, with one side silent"),
        pytest.param(both_ways((every(160), 47), (every(160), 47)), 1, id="AMR, with both silent"),
        pytest.param(both_ways((every(60, 40), 150), (every(60, 40), 150)), 1, id="an app's voice"),
        pytest.param(both_ways((every(20, start_s=50), 200), (at_random(1), 90)), 1, id="a call at the end"),
        pytest.param(both_ways((every(8, 8), 1100), (every(12, 12), 1000)), 2, id="video both ways"),
        pytest.param(both_ways((every(8, 8), 1100), (every(20), 120)), 2, id="one camera off"),
        pytest.param(both_ways((every(10, 4), 90), (every(60, 30), 140)), None, id="a game"),
        pytest.param(both_ways((every(160), 60), ([], 1)), None, id="a sensor"),
        pytest.param(both_ways(([], 1), (every(20), 120)), None, id="a sensor at 50 Hz, with no downlink"),
        pytest.param(both_ways((every(8, 8), 1300), (every(1000), 80)), None, id="a broadcast"),
        pytest.param(both_ways((at_random(3), 100), (at_random(3), 100)), None, id="chat"),
        pytest.param(generate("video", duration_s=60), None, id="buffered video"),
        pytest.param(generate("xr", duration_s=20), None, id="XR"),
        pytest.param(Trace.from_arrays(time_s=[], duration_s=60), None, id="silence"),
    ],
)
def test_a_call_is_told_from_other_traffic(trace, five_qi):
    assert call_5qi(trace) == five_qi


def test_the_real_calls_are_found_and_no_other_real_traffic_is(shared):
    rows = [line.split("\t")[:2] for line in (shared / "traces/index.tsv").read_text().splitlines()[1:]]
    found = {name: call_5qi(aidrx.read_trace(shared / "traces" / name)) for name, _ in rows}
    assert found == {name: int(five_qi) if five_qi in "12" else None for name, five_qi in rows}
    phones = aidrx.read_devices(shared / "captures/gtp_volte_two_phones_open5gs.pcapng")
    assert [call_5qi(phone) for phone in phones if len(phone) > 100] == [1, 1]


def test_each_job_says_so_and_a_given_5qi_or_budget_is_kept(tmp_path):
    voice = generate("voip", duration_s=30)
    for result in (aidrx.tune(voice), aidrx.compare(voice, policies=[]), aidrx.simulate("baseline", voice)):
        assert result.setup.baseline.describe() == "cycle 40, inactivity 10, on 4 ms"
        assert any("voice call, so it is given 5QI 1" in note for note in result.to_dict()["notes"])
    fleet = aidrx.plan_fleet(
        [voice, generate("poisson", duration_s=30, rate_per_s=3)], state=tmp_path, workers=1
    )
    assert [device.five_qi for device in fleet.devices] == [1, 9] and "given 5QI 1" in fleet.notes[0]
    for conditions, budget_ms in (({"five_qi": 9}, 280), ({"target": Target(budget_ms=200)}, 200)):
        result = aidrx.simulate("baseline", voice, **conditions)
        assert (result.budget_ms, result.setup.notes) == (budget_ms, ())
