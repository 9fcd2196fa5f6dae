"""Uplink pre-scheduling and RLC's status reports, against timelines drawn by hand."""

from dataclasses import replace

from aidrx import Cdrx
from aidrx.radio.rrc import Rrc
from tests.drawing import PLAIN, drawn, packets, picture, run

DRX = Cdrx(long_cycle_ms=20, inactivity_ms=4, on_duration_ms=2)


def test_prescheduling_after_data_keeps_the_ue_awake():
    cell = replace(PLAIN, prescheduling_ms=8, prescheduling_period_ms=3)
    assert drawn(run(DRX, packets([1], until=25), cell)) == picture("LDLUL LULLL L.... ..... LL...")


def test_a_status_report_that_is_due_in_sleep_waits_for_the_next_on_duration():
    cell = replace(PLAIN, status_report_ms=10)
    assert drawn(run(DRX, packets([1], until=45), cell)) == picture(
        "LDLLL L.... ..... ..... ULLLL ..... ..... ..... LL..."
    )


def test_data_on_grants_that_were_not_asked_for_puts_off_the_release():
    cell = replace(
        PLAIN,
        prescheduling_ms=100,
        prescheduling_period_ms=2,
        request_period_ms=20,
        rrc=Rrc(release_after_s=1),
    )
    assert run(DRX, packets(ul=range(5, 3000, 20), until=3000), cell).connections == 0
