import numpy as np
import pytest

from aidrx import simulate
from aidrx.generators import generate
from aidrx.generators.exchanges import Exchanges
from aidrx.trace import links_back


def exchange(segments, *, rtt_ms, path_mbps, window=10):
    return Exchanges(
        request_bytes=np.array([400]),
        response_bytes=np.array([segments * 1448]),
        rtt_s=np.array([rtt_ms / 1000]),
        think_s=np.array([0.005]),
        path_mbps=np.array([float(path_mbps)]),
        window=np.array([window]),
        acked=np.array([True]),
        follows=np.array([False]),
    )


def flow(trace, name, *, uplink):
    return (trace.flow == trace.flow_names.index(name)) & (trace.uplink == uplink)


def test_slow_start_follows_a_hand_drawn_timeline():
    # At 12 Mbit/s a segment takes 1 ms. Rounds of 10, 20 and 40 leave 30 ms apart; the third fills the path.
    stream = exchange(75, rtt_ms=30, path_mbps=12).stream(np.random.default_rng(0), "x", np.array([1.0]))
    expected_ms = [*range(1035, 1045), *range(1065, 1085), *range(1095, 1140)]
    assert stream.time_s[~stream.uplink] * 1000 == pytest.approx(expected_ms)
    # The 38 ACKs follow the segments, and the request is last. Each ACK of two segments lets out four.
    assert list(stream.answers[75:]) == [*range(1, 75, 2), 74, -1]
    assert list(stream.answers[:75]) == [113] * 10 + [*np.repeat(range(75, 92), 4)[:65]]
    assert list(np.flatnonzero(stream.clocked)) == [*range(10, 75)]


@pytest.mark.parametrize("window", [3, 10, 11])
def test_each_round_of_slow_start_waits_for_acks_of_the_one_before(window):
    made = exchange(window * 15, rtt_ms=100, path_mbps=1e5, window=window)
    stream = made.stream(np.random.default_rng(0), "x", np.zeros(1))
    later = np.arange(window, window * 15)
    assert stream.time_s[later] - stream.time_s[stream.answers[later]] == pytest.approx(0.1, abs=0.001)


@pytest.mark.parametrize("name", ["video", "web"])
@pytest.mark.parametrize("options", [{}, {"rtt_ms": 0.1, "path_mbps": 1e5}, {"rtt_ms": 500, "path_mbps": 1}])
def test_every_downlink_packet_has_an_earlier_cause_in_the_uplink(name, options):
    trace = generate(name, duration_s=60, **options)
    assert (trace.answers[~trace.uplink] >= 0).all() and links_back(trace.answers, trace.uplink)


@pytest.mark.parametrize("name", ["call", "voip", "xr", "periodic", "poisson", "ftp"])
def test_media_and_3gpp_s_models_keep_their_own_clock(name):
    assert (generate(name, duration_s=5).answers < 0).all()


def test_the_radio_s_round_trip_does_not_slow_a_transfer_that_fills_its_path():
    # Each chunk takes some 100 round trips of 35 ms, and the radio adds about 13 ms to each.
    trace = generate("video", duration_s=20, rate_mbps=10, path_mbps=10)
    exchanges = simulate("always-on", trace).exchanges()
    exchanges = exchanges.filter(exchanges["captured_ms"] > 2000)
    assert 1 < exchanges["time_ms"].sum() / exchanges["captured_ms"].sum() < 1.05


def test_objects_wait_for_the_end_of_their_page_s_document():
    trace = generate("web", duration_s=60)
    causes = trace.answers[flow(trace, "objects", uplink=True)]
    documents = np.flatnonzero(flow(trace, "pages", uplink=False))
    ends = documents[np.diff(trace.time_ns[documents], append=2**62) > 1e9]
    assert (causes >= 0).all() and set(causes) & set(documents) == set(ends)


@pytest.mark.parametrize(("rtt_ms", "path_mbps", "window"), [(1, 5, 10), (80, 300, 10), (35, 40, 3)])
def test_slow_start_equals_a_round_by_round_twin(rtt_ms, path_mbps, window):
    made = exchange(2000, rtt_ms=rtt_ms, path_mbps=path_mbps, window=window)
    expected, free_s = [], 0.0
    for round_trip in range(10):
        free_s = max(free_s, 0.005 + (round_trip + 1) * rtt_ms / 1000)
        for _ in range(window * 2**round_trip):
            expected.append(free_s)
            free_s += 1500 * 8 / (path_mbps * 1e6)
    stream = made.stream(np.random.default_rng(0), "x", np.zeros(1))
    assert stream.time_s[~stream.uplink] == pytest.approx(expected[:2000])
    assert made.duration_s() == pytest.approx(expected[1999])


@pytest.mark.parametrize("name", ["video", "web"])
def test_a_reply_soon_follows_a_downlink_packet_of_its_own_flow(name):
    trace = generate(name)
    replies = np.flatnonzero((trace.answers >= 0) & trace.uplink)
    replies = replies[trace.size_bytes[replies] != 25 + 52]  # but for a look-up, which waits for a document
    causes = trace.answers[replies]
    assert 20_000 < len(trace) < 40_000
    assert 0.4 < len(replies) / trace.dl_packets < 0.6
    assert np.array_equal(trace.flow[replies], trace.flow[causes])
    assert (trace.time_ns[replies] - trace.time_ns[causes]).max() <= 8e6


def test_video_has_the_rate_chunks_and_round_trip_asked_for():
    trace = generate("video", duration_s=3000, rate_mbps=2, chunk_s=5, rtt_ms=100)
    data = flow(trace, "video", uplink=False)
    assert (trace.size_bytes[data] - 52).sum() * 8 / 3000 == pytest.approx(2e6, rel=0.04)
    asked_ns = trace.time_ns[flow(trace, "video", uplink=True) & (trace.size_bytes > 52)][:-1]
    assert np.median(np.diff(asked_ns)) == pytest.approx(5e9, rel=0.01)
    answered_ns = trace.time_ns[data][np.searchsorted(trace.time_ns[data], asked_ns)]
    assert 100e6 < np.median(answered_ns - asked_ns) < 120e6


def test_video_on_too_slow_a_path_falls_behind():
    trace = generate("video", duration_s=600, rate_mbps=5, path_mbps=1)
    assert trace.size_bytes[flow(trace, "video", uplink=False)].sum() * 8 / 600 == pytest.approx(
        1e6, rel=0.15
    )


def test_a_page_opens_with_dns_and_handshakes_before_its_document():
    trace = generate("web", rtt_ms=200)
    assert list(trace.uplink[:9]) == [True, False, True, False, True, False, False, False, True]
    assert list(trace.answers[:9]) == [-1, 0, 1, 2, 3, 4, 4, 4, 7]


def test_pages_come_at_the_mean_gap_asked_for():
    trace = generate("web", duration_s=3000, page_gap_s=6)
    assert (flow(trace, "pages", uplink=True) & (trace.answers < 0)).sum() == pytest.approx(500, rel=0.12)


def test_a_call_has_audio_and_video_each_way_and_no_replies():
    trace = generate("call", duration_s=300, fps=25, rate_mbps=2, ul_rate_mbps=0.5)
    assert trace.held_share == 0
    for uplink, rate in ((False, 2e6), (True, 0.5e6)):
        video = flow(trace, "video", uplink=uplink)
        assert flow(trace, "audio", uplink=uplink).sum() == pytest.approx(300 * 50, abs=1)
        assert (trace.size_bytes[video] - 50).sum() * 8 / 300 == pytest.approx(rate, rel=0.03)
        assert (np.diff(trace.time_ns[video]) > 5e6).sum() == pytest.approx(300 * 25, rel=0.01)


def test_a_call_with_the_camera_off_sends_no_video():
    assert not flow(generate("call", duration_s=5, ul_rate_mbps=0), "video", uplink=True).any()
