import math
import threading
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aidrx import InputError, compare, generate, simulate
from aidrx.policies.custom import CustomPolicy, load_policy
from aidrx.radio.cell import PRESETS
from tests.drawing import drawn, packets, picture, run
from tests.strategies import cells, random_trace, traces


@dataclass
class Fixed(CustomPolicy):
    answer: object = (4, 2)
    drains: bool = True

    def decide(self, moment):
        return self.answer


@dataclass
class Mixer(CustomPolicy):
    """Its sleeps depend on all that a policy is told."""

    compiled: bool = False
    scale: float = 1
    _count: int = 0
    _sizes: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def on_packet(self, time_ms, size_bytes, uplink):
        self._sizes[self._count % 3] = size_bytes + uplink + time_ms
        self._count += 1

    def decide(self, moment):
        mixed = np.sort(self._sizes)[1] + moment.idle_ms + moment.mean_dl_delay_ms + moment.now_ms
        return self.scale * (mixed % 30) + moment.new_data, moment.dl_packets % 3


def spied(trace, cell):
    told = []

    class Spy(Mixer):
        def on_packet(self, *packet):
            told.append(packet)
            super().on_packet(*packet)

        def decide(self, moment):
            told.append(moment)
            return super().decide(moment)

    return run(Spy(), trace, cell), told


def test_it_sleeps_and_listens_as_told_and_is_asked_again_after_data():
    assert drawn(run(Fixed(), packets([8], until=22))) == picture("L ....LL ....D ....LL ....")


def test_it_stays_awake_for_what_waits_unless_it_does_not_drain():
    trace = packets([2], until=18, size=3000)
    assert drawn(run(Fixed(), trace)) == picture("L ....DDD ....LL ....")
    assert drawn(run(Fixed(drains=False), trace)) == picture("L ....D ....D ....D ..")


def test_a_listen_is_stretched_to_a_downlink_slot():
    result = run(Fixed((1.5, 0)), packets(until=5), PRESETS["fr1"])  # DDDSU: slot 4 is uplink
    assert drawn(result) == picture("L ...LL ...L")


def test_it_may_listen_for_ever():
    assert drawn(run(Fixed((0, math.inf)), packets([3], until=6))) == "LLLDLL"


@settings(max_examples=30)
@given(traces(), cells())
def test_it_is_asked_only_when_the_ue_has_just_heard_a_downlink_slot(trace, cell):
    result, told = spied(trace, cell)
    states = drawn(result)
    for moment in (each for each in told if len(each) > 3):
        now = round(moment.now_ms * cell.slots_per_ms)
        heard = now - 1 - cell.since_dl[(now - 1) % len(cell.pattern)]
        assert states[heard - result.start_slot] in "LDXCU"


@settings(max_examples=30)
@given(st.integers(0, 1000), cells())
def test_it_is_told_nothing_of_the_future(seed, cell):
    trace = replace(random_trace(seed), lag_ns=None)  # so that no packet comes before its captured time
    cut_ns = max(int(trace.time_ns[30]), 50_000_000)

    def asked_before_cut(trace):
        return [each for each in spied(trace, cell)[1] if len(each) > 3 and each.now_ms * 1e6 < cut_ns]

    silent_after = replace(trace.between(0, cut_ns), end_ns=trace.end_ns)
    assert asked_before_cut(trace) == asked_before_cut(silent_after) != []


@settings(max_examples=30)
@given(traces(), cells(), st.sampled_from([0.5, 1]))
def test_compiled_it_decides_the_same(trace, cell, scale):
    plain, compiled = (run(Mixer(compiled=each, scale=scale), trace, cell) for each in (False, True))
    assert np.array_equal(plain.decision_log, compiled.decision_log)


@pytest.mark.parametrize("compiled", [False, True])
def test_each_run_gets_a_fresh_copy(compiled):
    policy, trace = Mixer(compiled=compiled), random_trace(1)
    assert simulate(policy, trace).to_dict() == simulate(policy, trace).to_dict()
    assert (policy._count, policy._sizes.any()) == (0, False)


def test_a_list_on_the_class_carries_nothing_from_run_to_run():
    class Careless(CustomPolicy):
        times = []  # noqa: RUF012

        def __init__(self):
            self.name = "mine"

        def on_packet(self, time_ms, size_bytes, uplink):
            self.times.append(time_ms)

        def decide(self, moment):
            return len(self.times), 0

    first, second = (simulate(Careless(), random_trace(1)).figures_to_dict() for _ in range(2))
    assert (first, first["policy"], Careless.times) == (second, "mine", [])


def test_it_is_compared_beside_ours_but_never_recommended():
    trace = generate("poisson", duration_s=20, rate_per_s=5)
    comparison = compare(trace, policies=["baseline"], extra=[Mixer(scale=0.9)]).to_dict()
    own = comparison["results"][-1]
    assert (own["policy"], own["settings"]["scale"]) == ("Mixer", 0.9)
    assert own["mean_power"] == simulate(Mixer(scale=0.9), trace.halves()[1]).mean_power
    assert (comparison["recommended"], comparison["best_research"]) == ("baseline", "Mixer")


@pytest.mark.parametrize(
    "answer", [None, 20, (1, 2, 3), (-1, 1), (math.nan, 1), (math.inf, 1), (1, "2"), (1, -2)]
)
def test_a_bad_answer_is_named(answer):
    with pytest.raises(
        InputError, match=r"Fixed.decide must return \(sleep_ms, listen_ms\).* At 1 ms it returned"
    ):
        run(Fixed(answer), packets(until=5))


def test_compiled_faults_are_named():
    class OneNumber(CustomPolicy):
        compiled = True

        def decide(self, moment):
            return 20.0

    class Misspelt(OneNumber):
        def decide(self, moment):
            return moment.idle, 0

    for policy, message in (
        (Mixer(compiled=True, scale=-1), "Mixer.decide must return"),
        (Mixer(compiled=True, _sizes=[0, 0, 0]), "its _sizes must be a NumPy array"),
        (OneNumber(), "It returns float64"),
        (Misspelt(), "(?s)cannot compile Misspelt.*idle"),
    ):
        with pytest.raises(InputError, match=message):
            simulate(policy, random_trace(1))


def test_a_policy_that_cannot_be_copied_says_so():
    with pytest.raises(InputError, match="its own copy"):
        run(Fixed(threading.Lock()), packets(until=5))


def test_a_policy_is_loaded_from_a_file(tmp_path):
    file = tmp_path / "my policies.py"
    file.write_text(
        "from __future__ import annotations\n"
        "import dataclasses, typing\n"
        "from aidrx.policies.custom import CustomPolicy\n"
        "SCALE = 2\n"
        "@dataclasses.dataclass\n"
        "class Nap(CustomPolicy):\n"
        "    sleep_ms: float\n"
        "    note: typing.Any = None\n"
        "    def decide(self, moment): return self.sleep_ms * SCALE, 2\n"
        "short = Nap(2)\n"
    )
    result = run(load_policy(f"{file}:short"), packets(until=7))
    assert (drawn(result), result.to_dict()["settings"]) == ("L....LL", {"sleep_ms": 2})
    for name, message in (
        (f"{file}", "FILE.py:CLASS"),
        (f"{file}:Nap", "with no arguments"),
        (f"{file}:SCALE", "not a policy"),
        (f"{file}:Other", "has no Other"),
        (f"{tmp_path}/none.py:Nap", "no such file"),
    ):
        with pytest.raises(InputError, match=message):
            load_policy(name)
