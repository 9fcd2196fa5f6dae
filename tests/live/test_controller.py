from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aidrx import AiDrx, Beams, Cdrx, InputError, LteDrx, generate, simulate
from aidrx.engine.chance import DL_ERROR, UL_ERROR, draw, key_of
from aidrx.engine.contract import CONNECT, LISTEN, RELEASE
from aidrx.engine.link import DRAWS, NEVER
from aidrx.live.controller import Controller, Event, Refusal
from aidrx.policies.custom import CustomPolicy
from aidrx.policies.learned_rel17 import SIGNALS
from aidrx.predictors import naive_predictors
from aidrx.predictors.models import Models, pretrained
from aidrx.radio.cell import PRESETS
from aidrx.radio.rrc import Rrc
from tests.drawing import PLAIN
from tests.strategies import cdrx_settings, cells, random_trace, rrc_settings, traces

MS = 1_000_000
DRX = Cdrx(long_cycle_ms=40, inactivity_ms=10, on_duration_ms=4)
AI_DRX = AiDrx(predictor=naive_predictors(30)["moving-average"], max_sleep_ms=100)


class BySize(CustomPolicy):
    sleep_ms = 5

    def on_packet(self, time_ms, size_bytes, uplink):
        self.sleep_ms = (self.sleep_ms + size_bytes + uplink) % 37

    def decide(self, moment):
        return self.sleep_ms, 1


def events_of(result, ue=0):
    """What the gNB of a simulation saw, as rows of UE, time, size and kind."""
    lanes = [np.broadcast_arrays(ue, *lane[:2], kind) for kind, lane in enumerate((result.dl, result.ul))]
    return np.concatenate(lanes, axis=1).T


def end_of(result):
    return int(result.start_slot + result.slots.sum()) * result.cell.slot_ns


def fed(controller, events, end_ns, batches=1, seed=0):
    """Each UE's decisions, from batches cut at random times, some of them those of events or slots."""
    rng, steps, start_ns = np.random.default_rng(seed), [], controller.now_ns
    cuts = rng.integers(start_ns, end_ns + 1, batches - 1)
    cuts[::3] -= cuts[::3] % controller.cell.slot_ns
    cuts[1::3] = rng.choice([start_ns, *events[:, 1]], len(cuts[1::3]))
    for until_ns in [*np.sort(cuts.clip(start_ns, end_ns)), end_ns]:
        batch = events[(events[:, 1] >= controller.now_ns) & (events[:, 1] < until_ns)]
        steps.append(controller.step(*batch.T, until_ns=until_ns))
        assert not steps[-1].refused
    ues, plans = (
        np.concatenate(parts) for parts in zip(*((step.ue, step.plans) for step in steps), strict=True)
    )
    return {ue: plans[ues == ue] for ue in np.unique(ues)}


def assert_decides_as(result, plans):
    """A simulation makes no decision at the instant that it ends."""
    assert np.array_equal(plans[plans[:, 0] < end_of(result) // result.cell.slot_ns], result.decision_log)


def check_same_as_simulation(policy, trace, cell, batches, seed):
    controller = Controller(policy, cell=cell, seed=seed, start_ns=trace.start_ns)
    result = simulate(controller.policy, trace, cell=cell, seed=seed, timeline=True)
    controller.add(0)
    assert_decides_as(result, fed(controller, events_of(result), end_of(result), batches, seed)[0])


@settings(max_examples=100)
@given(st.data(), traces(), cells(), st.sampled_from([1, 7, 300]), st.integers(0, 99))
def test_it_decides_as_the_simulation_did_in_any_batching(data, trace, cell, batches, seed):
    drx = cdrx_settings(cell, releases=data.draw(st.booleans()))
    policy = data.draw(st.one_of(drx, st.sampled_from([LteDrx(), AI_DRX, BySize()])))
    unranked = replace(trace, priority=None)  # a controller has one queue each way
    check_same_as_simulation(policy, unranked, cell, batches, seed)


@settings(max_examples=60)
@given(
    st.data(), traces(pause_s=3), cells(), rrc_settings(), st.sampled_from([1, 7, 300]), st.integers(0, 99)
)
def test_it_does_so_across_releases(data, trace, cell, rrc, batches, seed):
    policy = data.draw(cdrx_settings(cell) | st.sampled_from([LteDrx(), AI_DRX, BySize(), "learned"]))
    check_same_as_simulation(policy, replace(trace, priority=None), replace(cell, rrc=rrc), batches, seed)


def test_the_caller_is_told_of_a_release_and_of_a_page_in_time_to_send_them():
    """It is about to fill each slot in turn. The on-duration at 1,000 ms carries the release, and 1,280 the page."""
    controller, told = Controller(DRX, cell=replace(PLAIN, rrc=Rrc(release_after_s=1))), {}
    controller.add(0)
    for slot in range(1363):
        events = (0, slot * MS, 100) if slot == 1100 else ()
        for decision in controller.step(*events, until_ns=slot * MS + 1).decisions():
            told[slot] = decision[1:5]
    assert {slot: plan for slot, plan in told.items() if slot >= 1000} == {
        1000: (1001, NEVER, NEVER, RELEASE),
        1280: (1281, 1281, 1361, CONNECT),
        1360: (1361, 1361, 1371, LISTEN),
        1361: (1362, 1362, 1372, LISTEN),
    }


@pytest.mark.parametrize("name", ["baseline", "learned-rel17"])
def test_a_released_ue_holds_a_flood_until_its_page_and_decides_nothing_meanwhile(name):
    controller, day_ns = (
        Controller(name, cell=replace(PRESETS["fr1"], rrc=Rrc(edrx_cycle_s=163.84))),
        86_400_000 * MS,
    )
    controller.add(0)
    assert controller.step(until_ns=11_000 * MS).column("activity")[-1] == RELEASE
    step = controller.step(0, day_ns + np.arange(5000) * MS, 100, until_ns=day_ns + 5000 * MS)
    assert (len(step.ue), step.refused) == (0, {})
    page, *_, release = controller.step(until_ns=365 * day_ns).decisions()
    assert (page.slot, page.activity, release.activity) == (528 * 163_840 * 2 + 1, CONNECT, RELEASE)


@pytest.mark.parametrize("policy", ["baseline", AI_DRX], ids=str)
@pytest.mark.parametrize("batches", [1, 500])
def test_bursts_of_thousands_of_packets_change_nothing(policy, batches):
    check_same_as_simulation(policy, generate("video", duration_s=20), "fr1", batches, 3)


@pytest.mark.parametrize("name", ["learned", "learned-rel17"])
@pytest.mark.parametrize("cell", ["fr1", "fr2"])
def test_learned_ues_share_one_model_and_each_decides_as_simulated(name, cell):
    controller = Controller(name, cell=cell)
    traces = [generate(kind, duration_s=4) for kind in ("web", "call", "poisson")]
    results = [simulate(controller.policy, trace, cell=cell, timeline=True) for trace in traces]
    for ue in range(len(results)):
        controller.add(ue)
    events = np.concatenate([events_of(result, ue) for ue, result in enumerate(results)])
    plans = fed(controller, events, max(map(end_of, results)), 200)
    for ue, result in enumerate(results):
        assert_decides_as(result, plans[ue])
    if name == "learned-rel17":
        assert len({SIGNALS[label] for each in plans.values() for label in each[:, -1]}) > 2


def test_each_of_many_ues_decides_as_it_would_alone():
    controller, results = Controller(DRX), {}
    for number in range(40):
        ue, offset = 2**62 // (number + 1), number % 40
        controller.add(ue, start_offset_ms=offset, seed=number)
        results[ue] = simulate(
            DRX.at_offset(offset), random_trace(number, packets=200), seed=number, timeline=True
        )
    events = np.concatenate([events_of(result, ue) for ue, result in results.items()])
    plans = fed(controller, events, max(map(end_of, results.values())), 50)
    for ue, result in results.items():
        assert_decides_as(result, plans[ue])
        assert controller.plan(ue) == (ue, *plans[ue][-1])


@pytest.mark.parametrize("cell", ["fr1", "lte"])
def test_failures_reported_by_the_caller_act_as_the_models_own(cell):
    cell = replace(PRESETS[cell], pdcch_miss_rate=0)  # a caller cannot know of those
    result = simulate(AI_DRX, random_trace(5, packets=200), cell=cell, seed=9, timeline=True)
    slot_ns = result.cell.slot_ns
    with np.errstate(over="ignore"):
        failures = [
            (0, slot * slot_ns, 0, kind)
            for slot in range(end_of(result) // slot_ns)
            for stream, kind in ((DL_ERROR, Event.DL_FAILED), (UL_ERROR, Event.UL_FAILED))
            if draw(key_of(9), slot, stream) < 0.1 * DRAWS
        ]
    plans = []
    for events in (np.concatenate([events_of(result), failures]), events_of(result)):
        controller = Controller(AI_DRX, cell=cell, outcomes="caller", seed=1234)
        controller.add(0)
        plans.append(fed(controller, events, end_of(result), 20)[0])
    assert_decides_as(result, plans[0])
    assert not np.array_equal(*plans)


def test_a_reported_beam_loss_holds_data_back_for_a_training():
    cell, first_grant = replace(PLAIN, beams=Beams()), []
    for kinds in ([Event.DL], [Event.BEAM_LOST, Event.DL]):
        controller = Controller(LteDrx(inactivity_ms=500), cell=cell, outcomes="caller")
        controller.add(0)
        controller.step(0, 5 * MS, 100, kinds, until_ns=400 * MS)
        first_grant.append(controller.plan(0).slot)
    assert first_grant == [6, 6 + cell.beams.training_slots + 1]  # a sweep, and a slot of feedback


def test_bad_events_are_refused_by_position_and_harm_no_other():
    clean, spoilt = Controller(DRX), Controller(DRX)
    for controller in (clean, spoilt):
        controller.add(1)
        controller.add(2)
        controller.step(until_ns=10 * MS)
    good = [(1, 50 * MS, 900, 0), (2, 20 * MS, 80, True)]
    bad = {
        (1, 9 * MS, 100, 0): Refusal.LATE,
        (1, 10**17, 100, 0): Refusal.EARLY,
        (3, 20 * MS, 100, 0): Refusal.UNKNOWN_UE,
        (None, 20 * MS, 100, 0): Refusal.MALFORMED,
        (1, float("nan"), 100, 0): Refusal.MALFORMED,
        (1, 0.02, 100, 0): Refusal.MALFORMED,
        (1, 10**30, 100, 0): Refusal.MALFORMED,
        (1, 20 * MS, 0, 0): Refusal.MALFORMED,
        (1, 20 * MS, 2**31, 0): Refusal.MALFORMED,
        (1, 20 * MS, "100", 0): Refusal.MALFORMED,
        (1, 20 * MS, (1, 2), 0): Refusal.MALFORMED,
        (1, 20 * MS, 100, 64): Refusal.MALFORMED,
        (1, 20 * MS, 100, Event.DL_FAILED): Refusal.MALFORMED,  # outcomes are the cell model's
    }
    step = spoilt.step(*zip(good[0], *bad, good[1], strict=True), until_ns=200 * MS)
    assert step.refused == dict(enumerate(bad.values(), 1))
    assert step.decisions() == clean.step(*zip(*good, strict=True), until_ns=200 * MS).decisions()


def test_a_bad_call_changes_nothing():
    controller = Controller(DRX)
    controller.add(1)
    controller.step(until_ns=10 * MS)
    for call, message in (
        (lambda: controller.step(until_ns=9 * MS), "until_ns must be an integer from 10000000"),
        (lambda: controller.step(until_ns=1_800_000_000 * 10**9), "counted from SFN 0"),
        (lambda: controller.step([1, 1], [11 * MS], 100, until_ns=20 * MS), "one length"),
        (lambda: controller.add(1), "already there"),
        (lambda: controller.add(-1), "whole number"),
        (lambda: controller.add(2, start_offset_ms=40), "start_offset_ms"),
        (lambda: controller.remove(2), "no UE 2"),
    ):
        with pytest.raises(InputError, match=message):
            call()
    assert (controller.now_ns, len(controller)) == (10 * MS, 1)


@pytest.mark.parametrize("batches", [1, 10])
def test_a_flooded_ue_is_refused_beyond_its_bound_and_recovers(batches):
    controller, refused = Controller(DRX, cell=PLAIN, max_queued_packets=64), 0
    controller.add(1)
    for times in np.split(10 * MS + np.arange(1000), batches):  # it sleeps until 40 ms
        step = controller.step(1, times, 10, until_ns=times[-1])
        assert set(step.refused.values()) <= {Refusal.QUEUE_FULL}
        refused += len(step.refused)
    assert refused == 1000 - 64
    assert not controller.step(1, np.full(64, 50 * MS), 10, until_ns=50 * MS).refused


def test_ues_that_come_and_go_start_afresh_in_the_same_memory():
    controller, sizes, decisions = Controller(AI_DRX, cell="ideal"), set(), set()
    for ue in range(50):
        controller.add(ue)
        start_ns, start_slot = controller.now_ns, controller.now_ns // PRESETS["ideal"].slot_ns
        step = controller.step(ue, start_ns + np.arange(300) ** 3 * 10, 1000, until_ns=start_ns + 200 * MS)
        controller.remove(ue)
        sizes.add(controller.nbytes)
        decisions.add(tuple(step.column("slot") - start_slot))
    assert (len(sizes), len(decisions), len(controller)) == (1, 1, 0)
    assert not len(controller.step(until_ns=10**12).ue)


def test_policies_that_learn_need_a_capture_and_use_all_of_it():
    for name, message in (("tuned", "learn_from"), ("ai-drx", "learn_from"), ("hindsight", "future")):
        with pytest.raises(InputError, match=message):
            Controller(name)
    capture = {"time_s": [0, 0.1, 0.2, 3.0], "bytes": [100] * 4, "direction": ["dl"] * 4}
    predictor = Controller("ai-drx", predictor="mean", learn_from=capture).policy.predictor
    assert predictor.step(1) == pytest.approx(1000)


@pytest.mark.parametrize("name", ["learned", "learned-rel17"])
def test_a_saved_model_takes_the_packaged_ones_place(name, tmp_path):
    Models(forecaster=replace(pretrained(), training={"by": "me"})).save(tmp_path / "model")
    assert Controller(name, model=tmp_path / "model").policy.aims.forecaster.training == {"by": "me"}
