"""Traffic whose round trips follow one another."""

import numpy as np
import pytest

import aidrx
from aidrx import Target, Trace
from aidrx.scoring.chains import round_trip_ms


def downloads(rtt_ms, chained=True):
    """Every 3 s: a handshake, a request, and six flights of slow start, each acknowledged."""
    rows = []
    for start in np.arange(40) * 3000.37:
        rows += [(start, 60, 1, -1), (start + rtt_ms, 60, 0, -1)]
        rows += [(start + rtt_ms + 0.1, 200, 1, len(rows) - 1 if chained else -1)]
        for flight in range(2, 8):
            rows += [(start + flight * rtt_ms, 30_000 * 2**flight, 0, -1)]
            rows += [(start + flight * rtt_ms + 0.1, 52, 1, len(rows) - 1)]
    time_ms, size_bytes, uplink, answers = zip(*rows, strict=True)
    return Trace.from_arrays(
        time_s=np.array(time_ms) / 1000, size_bytes=size_bytes, uplink=uplink, answers=answers
    )


def test_a_chain_is_known_by_requests_that_wait_for_a_response():
    assert round_trip_ms(downloads(40)) == pytest.approx(39.9)
    assert round_trip_ms(downloads(40, chained=False)) is None
    assert round_trip_ms(aidrx.generate("video")) is None
    assert round_trip_ms(aidrx.generate("call", duration_s=20)) is None


@pytest.mark.parametrize(("interactive", "mean_delay_ms"), [(None, 3), (False, 15)])
def test_page_loads_are_allowed_less_mean_delay(interactive, mean_delay_ms):
    pages = aidrx.generate("web", duration_s=60)
    target = Target(interactive=interactive)
    goal = aidrx.compare(pages, policies=[], baseline="none", target=target, cell="ideal").limits
    assert (goal.mean_delay_ms, goal.target.interactive) == (mean_delay_ms, interactive is None)


@pytest.mark.parametrize("gnb", ["nr", "srsran"])
def test_advice_lets_no_round_trip_of_a_chain_wait_long_even_if_queues_hide_it(gnb):
    tuning = aidrx.tune(downloads(40), gnb=gnb, baseline="160/200/8")
    lone = Trace.from_arrays(
        time_s=np.arange(200).repeat(2) * 1.0137 + np.tile([0, 0.05], 200), uplink=np.tile([1, 0], 200)
    )
    assert tuning.outcome == "change"
    # Within a chain a request comes in Active Time, where srsRAN notices its grant as any gNB does.
    cell = "fr1" if gnb == "nr" else gnb
    assert aidrx.simulate(tuning.best.policy, lone, cell=cell, gnb="nr").dl_delay_ms.mean < 0.2 * 40
