import ipaddress

import numpy as np
import pytest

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


def table(rows, **options):
    """`rows` are (milliseconds, bytes, direction)."""
    times, sizes, directions = zip(*sorted(rows), strict=True)
    return read_trace({"time_ms": np.array(times) + 1e-3, "bytes": sizes, "direction": directions}, **options)


def replies(trace):
    return int((trace.answers >= 0).sum())


@pytest.mark.parametrize("overhead", [0, 48])
def test_the_guess_is_small_and_soon_whatever_the_overhead(overhead):
    rows = [(0, 1400, "dl"), (1.1, 40, "ul"), (2, 85, "ul"), (3, 86, "ul"), (50, 40, "ul"), (51, 40, "ul")]
    rows = [(time, size + overhead, way) for time, size, way in rows]
    assert table(rows).answers.tolist() == [-1, 0, 0, -1, 0, -1]
    assert table(rows, reply_bytes=0, reply_window_ms=5).answers.tolist() == [-1, 0, -1, -1, -1, -1]
    assert replies(table(rows, reply_window_ms=0)) == 0


def test_the_guess_needs_the_same_peer(save):
    packets = [b.udp(SERVER, PHONE, 900), b.udp(PHONE, "192.0.2.9"), b.udp(PHONE, SERVER)]
    assert read_trace(save(b.pcap(b.spaced(packets)))).answers.tolist() == [-1, -1, 0]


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
