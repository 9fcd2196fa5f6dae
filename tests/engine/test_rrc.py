"""RRC idle under policies other than standard DRX."""

from dataclasses import dataclass, replace

import pytest

from aidrx import AiDrx, Aims, Learned, LteDrx, MeanGap
from aidrx.engine.contract import Policy, RrcIdle
from tests.drawing import drawn, packets, run

LTE_DRX = LteDrx(th_min_ms=99, th_max_ms=99, t_on_ms=1, inactivity_ms=1)


@dataclass
class Idling:
    policy: Policy
    name = "idling"

    def program(self, cell):
        idle = RrcIdle(after_s=1, paging_cycle_ms=640, reconnect_ms=80)
        return replace(self.policy.program(cell), idle=idle)


def test_after_a_second_of_silence_it_listens_only_for_paging():
    timeline = drawn(run(Idling(LTE_DRX), packets(until=2600)))
    listening = [slot for slot, state in enumerate(timeline) if state == "L"]
    assert listening == [*range(0, 1001, 100), 1280, 1920, 2560]


def test_once_reconnected_the_policy_takes_over_again():
    timeline = drawn(run(Idling(LTE_DRX), packets(dl=[1500], until=2200)))
    assert timeline[1919:2104] == ".L" + "=" * 80 + "DL" + "." * 99 + "L."


@pytest.mark.parametrize(
    "policy",
    [LTE_DRX, AiDrx(predictor=MeanGap(mean_ms=50)), Learned(aims=Aims(max_sleep_ms=100, mean_delay_ms=None))],
)
def test_downlink_waits_for_paging_and_both_directions_for_the_connection(policy):
    """Paging is in slot 1920. Connecting takes 80 slots, and the block one."""
    assert run(Idling(policy), packets(dl=[1500], until=2100)).dl_delay_ms.mean == 502
    assert run(Idling(policy), packets(ul=[1500], until=2100)).ul_delay_ms.mean == 82
