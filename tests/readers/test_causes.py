import ipaddress

import numpy as np
import pytest

from aidrx import generate
from aidrx.readers import read_trace
from tests.readers import builders as b
from tests.readers.builders import MS, PHONE, SERVER


def down(seq, data=1000, **fields):
    return b.tcp(SERVER, PHONE, data, seq=seq, **fields)


def up(ack, data=0, **fields):
    return b.tcp(PHONE, SERVER, data, ack=ack, **fields)


# Each packet, with the row that it answers.
TIMELINES = {
    "a cumulative ACK answers the last": [(down(0), -1), (down(1000), -1), (up(2000), 1)],
    "a late ACK answers what it covers": [(down(0), -1), (down(1000), -1), (up(1000), 0), (up(2000), 1)],
    "a request waits behind the ACK": [(down(0), -1), (up(1000), 0), (up(1000, 300), 0), (up(1000), -1)],
    "data may carry the ACK": [(down(0), -1), (up(1000, 900), 0)],
    "the handshake": [(up(0, flags=b.SYN), -1), (down(7, 0, flags=b.SYN | b.ACK), -1), (up(8), 1)],
    "a FIN counts": [(down(5, 0, flags=b.FIN | b.ACK), -1), (up(6), 0)],
    "a bare ACK is not answered": [(down(5, 0), -1), (up(5, 300), -1)],
    "numbers wrap": [(down(2**32 - 500), -1), (down(500), -1), (up(500), 0), (up(1500), 1)],
    "connections are apart": [(down(0), -1), (down(0, port=50001), -1), (up(1000), 0)],
    "offloaded data, in parts": [(down(0, 9000), -1), (up(3000), 0), (up(9000), 0)],
    "a hole": [
        (down(0), -1),
        (up(1000), 0),
        (down(2000), -1),
        (up(1000), 2),
        (down(1000), -1),
        (up(3000), 4),
    ],
}


@pytest.mark.parametrize("name", TIMELINES)
def test_tcp_replies(save, name):
    packets, answers = zip(*TIMELINES[name], strict=True)
    assert read_trace(save(b.pcap(b.spaced(packets)))).answers.tolist() == list(answers)


def read(save, timeline):
    """`timeline` has (milliseconds, packet, the row of its cause). It returns the trace, and those rows."""
    content = b.pcap([(round(time * MS), packet) for time, packet, _ in timeline])
    return read_trace(save(content), device=PHONE), [cause for *_, cause in timeline]


def page(port, start_ms, first_row, cause):
    """A handshake, a request, ten segments, and the twenty that their five ACKs let out. The path takes 40 ms."""
    rows = [
        (0, b.tcp(PHONE, SERVER, 0, seq=0, flags=b.SYN, port=port), None),
        (40, b.tcp(SERVER, PHONE, 0, seq=0, ack=1, flags=b.SYN | b.ACK, port=port), 0),
        (41, up(1, 300, seq=1, port=port), 1),
    ]
    for n in range(5):
        rows += [
            (81 + 2 * n + k / 2, down(1 + 1400 * (2 * n + k), 1400, ack=301, port=port), 2) for k in (0, 1)
        ]
        rows += [(82 + 2 * n, up(1 + 2800 * (n + 1), seq=301, port=port), len(rows) - 1)]
    rows += [
        (122 + n // 4 * 2 + n % 4 / 10, down(14_001 + 1400 * n, 1400, ack=301, port=port), 5 + n // 4 * 3)
        for n in range(20)
    ]
    return [
        (start_ms + time, packet, cause if row is None else first_row + row) for time, packet, row in rows
    ]


def test_a_page_is_one_exchange_from_its_lookup_through_slow_start_to_its_next_wave(save):
    lookup = [
        (0, b.udp(PHONE, "192.0.2.53", 30, (5000, 53)), -1),
        (15, b.udp("192.0.2.53", PHONE, 90, (53, 5000)), 0),
    ]
    first = page(50000, 16, 2, cause=1)
    trace, causes = read(save, [*lookup, *first, *page(50001, 160, 2 + len(first), cause=1 + len(first))])
    assert trace.answers.tolist() == causes
    assert (trace.exchanges.captured_ns.tolist(), trace.exchanges.round_trips.tolist()) == (
        [290_300_000],
        [7],
    )
    assert trace.origin.causes == {"by TCP's numbers": 74, "by timing and size": 1, "across flows": 2}


def test_without_headers_the_same_page_has_the_same_round_trips(save):
    trace, _ = read(save, page(50000, 0, 0, cause=-1))
    guessed = read_trace({"time_ns": trace.time_ns, "bytes": trace.size_bytes, "uplink": trace.uplink})
    assert guessed.answers[:18].tolist() == trace.answers[:18].tolist()
    assert (guessed.exchanges.captured_ns.tolist(), guessed.exchanges.round_trips.tolist()) == (
        [130_300_000],
        [3],
    )


def test_a_push_on_an_old_connection_keeps_its_clock_and_a_later_page_is_another_exchange(save):
    first = page(50000, 0, 0, cause=-1)
    push = [
        (5000, down(42_001, 200, ack=301, port=50000), -1),
        (5001, up(42_201, seq=301, port=50000), len(first)),
    ]
    trace, causes = read(save, [*first, *push, *page(50001, 9000, len(first) + 2, cause=-1)])
    assert trace.answers.tolist() == causes
    assert len(trace.exchanges) == 2


def test_a_late_ack_does_not_end_the_exchange(save):
    timeline = page(50000, 0, 0, cause=-1)
    timeline += [(171, up(42_001, seq=301, port=50000), len(timeline) - 1)]
    timeline += [(211, down(42_001, 1400, ack=301, port=50000), len(timeline) - 1)]
    trace, causes = read(save, timeline)
    assert (trace.answers.tolist(), len(trace.exchanges)) == (causes, 1)


def test_a_call_over_tcp_keeps_its_clock(save):
    timeline = []
    for n in range(300):
        timeline += [
            (20 * n, up(160 * n, 160, seq=160 * n), -1),
            (20 * n + 9, down(160 * n, 160, ack=160 * n), -1),
        ]
    trace, causes = read(save, timeline)
    assert trace.answers.tolist() == causes


def table(rows, **options):
    """`rows` are (milliseconds, bytes, direction)."""
    times, sizes, directions = zip(*sorted(rows), strict=True)
    return read_trace({"time_ms": np.array(times) + 1e-3, "bytes": sizes, "direction": directions}, **options)


def replies(trace):
    return int((trace.answers >= 0).sum())


@pytest.mark.parametrize("overhead", [0, 48])
def test_an_ack_is_small_and_soon_whatever_the_overhead(overhead):
    rows = [(0, 1400, "dl"), (1.1, 40, "ul"), (2, 85, "ul"), (3, 86, "ul"), (50, 40, "ul"), (51, 40, "ul")]
    rows = [(time, size + overhead, way) for time, size, way in rows]
    assert table(rows).answers.tolist() == [-1, 0, 0, 0, 0, 0]
    assert table(rows).clocked.tolist() == [False, True, True, False, True, False]
    assert table(rows, reply_bytes=0, reply_window_ms=5).clocked.tolist() == [False, True, *[False] * 4]
    assert replies(table(rows, reply_window_ms=0)) == 0


def test_a_request_follows_an_answer_from_any_peer_but_not_after_a_long_pause(save):
    timeline = [
        (0, b.udp(SERVER, PHONE, 900), -1),
        (150, b.udp(PHONE, "192.0.2.9", 300), 0),
        (400, b.udp(PHONE, "192.0.2.8", 300), -1),
    ]
    trace, causes = read(save, timeline)
    assert trace.answers.tolist() == causes


@pytest.mark.parametrize(("request_bytes", "answer_bytes"), [(84, 84), (60, 900), (300, 1400)])
@pytest.mark.parametrize(("path_ms", "think_ms"), [(10, 0.2), (12, 9), (30, 15), (40, 3), (120, 20)])
@pytest.mark.parametrize("jitter_ms", [0, 2])
def test_calls_made_back_to_back_form_one_chain(request_bytes, answer_bytes, path_ms, think_ms, jitter_ms):
    trips_ms = path_ms + np.random.default_rng(0).uniform(0, jitter_ms, 200)
    ends = np.cumsum(trips_ms + think_ms)
    rows = [
        row
        for end, trip in zip(ends, trips_ms, strict=True)
        for row in ((end - trip, request_bytes, "ul"), (end, answer_bytes, "dl"))
    ]
    assert table(rows).answers.tolist() == list(range(-1, 399))


@pytest.mark.parametrize(("path_ms", "think_ms"), [(10, 10), (19, 1), (30, 20)])
def test_a_short_chain_over_tcp_is_no_call_even_at_a_codecs_rate(save, path_ms, think_ms):
    timeline = []
    for n in range(60):
        at = (path_ms + think_ms) * n
        timeline += [
            (at, up(300 * n, 200, seq=200 * n), 2 * n - 1),
            (at + path_ms, down(300 * n, 300, ack=200 * (n + 1)), 2 * n),
        ]
    trace, causes = read(save, timeline)
    assert trace.answers.tolist() == causes


@pytest.mark.parametrize(
    ("fps", "packets", "path_ms"), [(60, 10, 20), (30, 3, 20), (20, 1, 40), (30, 12, 60)]
)
def test_a_live_stream_that_a_request_began_regains_its_clock(fps, packets, path_ms):
    rng, rows = np.random.default_rng(0), [(0, 400, "ul")]
    for at in path_ms + np.arange(20 * fps) * 1000 / fps + rng.uniform(0, 1, 20 * fps):
        rows += [(at + n / 5, 1300 + n, "dl") for n in range(packets)] + [(at + packets / 5, 70, "ul")]
    trace = table(rows)
    assert (trace.answers[~trace.uplink & (trace.time_ns > 4e9)] == -1).all()


@pytest.mark.parametrize("period_ms", [100, 200, 1000])
def test_a_timers_pings_are_answered_but_keep_their_clock(period_ms):
    trace = table([(period_ms * n + at, 84, way) for n in range(50) for at, way in ((0, "ul"), (60, "dl"))])
    assert trace.answers[4:].tolist() == [row - 1 if row % 2 else -1 for row in range(4, 100)]


@pytest.mark.parametrize("rate_per_s", [1, 10, 100])
def test_unrelated_directions_have_no_exchanges(rate_per_s):
    rng = np.random.default_rng(1)
    times = [np.cumsum(rng.exponential(1000 / rate_per_s, 500)) for _ in range(2)]
    assert replies(table([(at, 1024, "dl") for at in times[0]] + [(at, 256, "ul") for at in times[1]])) == 0


@pytest.mark.parametrize("name", ["call", "voip", "xr"])
def test_a_generated_calls_table_has_no_causes(name):
    call = generate(name, duration_s=30, **{"uplink": True} if name != "call" else {})
    guessed = read_trace({"time_ns": call.time_ns, "bytes": call.size_bytes, "uplink": call.uplink})
    assert replies(guessed) == 0


@pytest.mark.parametrize("name", ["meet.csv", "teams.csv", "voip_rtp.csv", "game.csv"])
def test_real_calls_and_games_have_no_exchanges(shared, name):
    assert len(read_trace(shared / "traces" / name).exchanges) == 0


@pytest.mark.parametrize(("jitter_ms", "dl_bytes"), [(0, 72), (15, 72), (1, 1400)])
def test_periodic_media_is_no_reply(jitter_ms, dl_bytes):
    jitter = np.random.default_rng(0).uniform(0, jitter_ms, 200)
    rows = [(20 * n, dl_bytes, "dl") for n in range(200)] + [
        (20 * n + 3 + jitter[n], 72, "ul") for n in range(200)
    ]
    assert replies(table(rows)) == 0


@pytest.mark.parametrize("gaps_ms", [np.full(2000, 20), np.random.default_rng(0).uniform(500, 1500, 2000)])
def test_every_prompt_ack_of_a_push_is_a_reply(gaps_ms):
    trace = table([row for at in np.cumsum(gaps_ms) for row in ((at, 500, "dl"), (at + 0.2, 52, "ul"))])
    assert (replies(trace), trace.local.sum()) == (2000, 0)


def requests(handshake_ms, ack_ms, answer_ms, server=SERVER):
    """A handshake and ten requests, each with a bare ACK and then an answer."""
    frames = (
        [(0, up(0, flags=b.SYN)), (handshake_ms, down(0, 0, flags=b.SYN | b.ACK))] if handshake_ms else []
    )
    for n in range(1, 11):
        frames += [
            (500 * n, up(1, 300)),
            (500 * n + ack_ms, down(1, 0)),
            (500 * n + answer_ms, down(1000 * n)),
        ]
    addresses = (ipaddress.ip_address(each).packed for each in (SERVER, server))
    return b.pcap([(round(time * MS), packet) for time, packet in frames]).replace(*addresses)


@pytest.mark.parametrize(
    ("timing", "local"),
    [
        pytest.param((40, 0.2, 50), 10, id="a capture app"),
        pytest.param((None, 0.2, 50), 10, id="a capture app, joined late"),
        pytest.param((40, 40, 50), 0, id="a far server"),
        pytest.param((0.2, 0.2, 50), 0, id="a slow program on a near server"),
        pytest.param((1.2, 0.3, 250, "93.184.216.34"), 10, id="a capture app that answers the SYN too"),
        pytest.param((0.3, 0.3, 0.9, "93.184.216.34"), 0, id="a public server next door"),
        pytest.param((None, 0.2, 0.6), 0, id="a near server, joined late"),
    ],
)
def test_local_acks_need_a_far_peer(save, timing, local):
    path = save(requests(*timing))
    trace = read_trace(path)
    assert trace.local.sum() == local
    assert (trace.size_bytes[trace.local] == 40).all()
    assert not read_trace(path, keep_local_acks=True).local.any()


def test_a_far_servers_acks_amid_an_upload_are_not_local():
    rows = [(n / 2, 1400, "ul") for n in range(2000)] + [(40.1 + n, 40, "dl") for n in range(1000)]
    assert not table([*rows, (1100, 500, "dl")]).local.any()
