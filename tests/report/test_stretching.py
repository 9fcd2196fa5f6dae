"""The drawing of one exchange, against timelines worked out by hand."""

import html
from dataclasses import replace

import numpy as np
import pytest

from aidrx import Cdrx, Trace, simulate
from aidrx.report import notebook_html, stretching

# In the ideal cell, a request is granted in the slot after it, so uplink takes 1 ms and downlink 0.5 ms.
SLEEPY = Cdrx(long_cycle_ms=160, inactivity_ms=10, on_duration_ms=8)


def asking(*exchanges_ms):
    """Each exchange is the times of a request, its answer, the next request, and so on."""
    places = np.concatenate([np.arange(len(each)) for each in exchanges_ms])
    return Trace.from_arrays(
        time_s=np.concatenate(exchanges_ms) / 1000,
        size_bytes=100,
        uplink=places % 2 == 0,
        answers=np.where(places, np.arange(len(places)) - 1, -1),
        from_first_packet=False,
    )


def drawn(trace, **conditions):
    result = simulate(SLEEPY, trace, cell="ideal", **conditions)
    return stretching.stretched_exchange(result.summary.with_runs())


def test_it_draws_the_exchange_of_several_round_trips_that_stretches_most():
    """The first is answered within the inactivity timer, and the last has only one round trip."""
    figure = drawn(asking([20, 25, 27, 32], [1000, 1040, 1042, 1082], [2090, 2690]))
    captured, awake, sleepy = figure.rows
    assert captured.hops == [(0, 0, True), (40, 40, False), (42, 42, True), (82, 82, False)]
    # The capture is taken to have crossed a radio, so no DRX gives back its times.
    assert awake.hops == [(0, 1, True), (40, 40.5, False), (42, 43, True), (82, 82.5, False)]
    # The answers wait for the on-durations at 1,120 and 1,280 ms.
    assert sleepy.hops == [(0, 1, True), (40, 120.5, False), (122, 123, True), (162, 280.5, False)]
    assert figure.text == (
        "At 1.000 s the device began an exchange of 2 round trips. It took 82 ms in the capture, and takes 82 ms "
        "under no DRX and 280 ms under cdrx. Of 2 exchanges of 2 to 25 round trips, it fares worst under cdrx "
        "against no DRX."
    )


def test_a_packet_that_is_held_behind_another_takes_that_ones_causes():
    """Two requests leave together. The second answer's lag is short, but it cannot pass the first."""
    trace = Trace.from_arrays(time_s=[0, 0.001, 0.04, 0.041], uplink=[1, 1, 0, 0], answers=[-1, -1, 0, 1])
    packets, ready_ns = np.arange(4), np.array([0, 1, 50, 50]) * 10**6
    times = stretching._Times(ready_ns, np.array([10, 2, 51, 52]) * 10**6)
    assert stretching._course("", trace, packets, times).hops == [(0, 10, True), (50, 52, False)]


def test_a_very_long_exchange_is_cut_short_and_says_so():
    figure = drawn(asking(np.arange(600) * 2))
    assert [len(row.hops) for row in figure.rows] == [200] * 3
    assert figure.rows[0].time_ms == 1198
    assert "300 round trips" in figure.text
    assert "Only the first 100" in figure.caption


@pytest.mark.parametrize(("trace", "open_loop"), [(asking([0]), False), (asking([0, 40]), True)])
def test_there_is_none_without_exchanges_or_in_open_loop(trace, open_loop):
    assert drawn(trace, open_loop=open_loop) is None


def test_the_notebook_view_draws_it_and_keeps_the_flows_name_as_text():
    name = "<img src=x onerror=alert(1)>"
    trace = replace(asking([0, 40]), flow=np.zeros(2, np.int32), flow_names=(name,))
    fragment = notebook_html(simulate(SLEEPY, trace))
    assert fragment.count("<polyline") == 3
    assert f"1 round trip with {html.escape(name)}" in fragment
    assert "<button" not in fragment
