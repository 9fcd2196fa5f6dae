"""Energy by flow, against timelines worked out by hand in TR 38.840's units."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aidrx import AlwaysOn, Cdrx, Trace, generate, simulate
from aidrx.engine.attribution import ALL_TRAFFIC, attribute
from aidrx.engine.run import Run
from aidrx.radio.cell import PRESETS
from tests.drawing import run
from tests.strategies import cdrx_settings, cells, traces

REFERENCE = Cdrx(long_cycle_ms=160, inactivity_ms=100, on_duration_ms=8)


def attributed(times_s, flows, policy=REFERENCE, duration_s=0.4):
    trace = Trace.from_arrays(time_s=times_s, from_first_packet=False, duration_s=duration_s)
    trace = replace(trace, flow=np.array(flows, np.int32), flow_names=("mail", "chat"))
    return attribute(Run(policy, trace, PRESETS["ideal"]).finish())


def test_a_flow_pays_what_it_adds_to_silence_until_the_next_packet():
    # Silence: on 0-8, 160-168 and 320-328 ms, and deep sleep between.
    # With traffic: mail at 160, chat at 200, listening to 300.5, light sleep to 320, and then as in silence.
    found = attributed([0.05, 0.2], [0, 1])
    chat, mail = found.flows
    assert found.no_traffic.energy == 3 * 8 * 100 + (152 + 152 + 72) + 3 * 450
    assert (mail.flow, mail.wake_ups, chat.wake_ups, found.no_traffic.wake_ups) == ("mail", 1, 0, 1)
    assert (mail.tail_energy, mail.tail_s) == pytest.approx((32 * (100 - 1), 0.032))
    assert mail.energy == pytest.approx(0.5 * (300 - 100) + mail.tail_energy)
    assert (chat.tail_energy, chat.tail_s) == pytest.approx((100 * 99 + 19.5 * (20 - 1) + 100 - 450, 0.1))
    assert chat.energy == pytest.approx(0.5 * (300 - 1) + chat.tail_energy)


def test_packets_of_one_slot_share_it_and_the_earlier_one_is_the_waker():
    each = (0.5 * (300 - 100) + 92.5 * (100 - 1)) / 2
    flows = {cost.flow: (cost.wake_ups, cost.energy) for cost in attributed([0.05, 0.06], [1, 0]).flows}
    assert flows == {"chat": (1, pytest.approx(each)), "mail": (0, pytest.approx(each))}


def test_with_no_drx_a_packet_costs_its_slot_and_has_no_tail():
    (mail,) = attributed([0.05, 0.2], [0, 0], AlwaysOn()).flows
    assert (mail.energy, mail.tail_energy, mail.wake_ups) == pytest.approx((2 * 0.5 * (300 - 100), 0, 0))


def test_a_tail_lasts_until_the_release_and_no_longer():
    released = replace(REFERENCE, release_after_s=10)
    mail, chat = (
        {cost.flow: cost for cost in attributed([100, then_s], [0, 1], released, 3000).flows}[name]
        for name, then_s in (("mail", 200), ("mail", 2000))
    )
    # Ten seconds of 160 ms cycles, each 8 ms awake, and the inactivity timer once.
    assert mail.tail_s == pytest.approx(10 / 0.16 * 0.008 + 0.1, rel=0.05)
    assert mail.energy == pytest.approx(chat.energy, rel=0.01)


@settings(max_examples=60)
@given(st.data(), traces(), cells())
def test_the_parts_add_up_to_the_run(data, trace, cell):
    trace = replace(trace, flow=np.arange(len(trace), dtype=np.int32) % 3, flow_names=("a", "b", "c"))
    result = run(data.draw(cdrx_settings(cell)), trace, cell)
    found = attribute(result)
    rows = [*found.flows, found.no_traffic]
    assert sum(cost.energy for cost in rows) == pytest.approx(result.energy)
    assert sum(cost.share for cost in rows) == pytest.approx(1)
    assert sum(cost.packets for cost in rows) == len(result.packet_index)
    assert found.no_traffic.wake_ups >= 0


@pytest.mark.parametrize("cell", ["fr1", "fr2", "lte"])
def test_the_part_with_no_traffic_is_that_of_an_idle_ue(cell):
    result = simulate(REFERENCE, generate("web", duration_s=60), cell=cell)
    silence = simulate(REFERENCE, Trace.from_arrays(time_s=[], duration_s=10**6), cell=cell)
    flows = result.flows()
    assert flows["mean_power"][-1] == pytest.approx(silence.mean_power, rel=0.02)
    assert flows["mean_power"].sum() == pytest.approx(result.mean_power)
    assert silence.flows()["share"].to_list() == [1]


def test_the_first_packet_pays_for_its_tail_as_a_later_one_does():
    trace = Trace.from_arrays(time_s=[0, 30], uplink=True, size_bytes=400, duration_s=60)
    trace = replace(trace, flow=np.arange(2, dtype=np.int32), flow_names=("first", "second"))
    energy = dict(simulate(REFERENCE, trace).flows().select("flow", "energy").rows())
    assert energy["second"] - energy["first"] == pytest.approx(80 * 100, abs=3000)  # 80 ms of connecting


def test_a_trace_with_no_names_is_one_flow():
    trace = Trace.from_arrays(time_s=[0, 1], uplink=[True, False], size_bytes=[100, 50])
    assert simulate(REFERENCE, trace).flows().row(0)[:3] == (ALL_TRAFFIC, 2, 150)
