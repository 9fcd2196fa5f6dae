import re

import numpy as np
import pytest

from aidrx.readers import read_trace
from tests.readers import builders as b
from tests.readers.builders import PHONE, SERVER

SESSION = b.session(PHONE, SERVER, 20)


def origin(save, rows):
    return read_trace(save(b.pcap([row[:2] for row in rows]))).origin


@pytest.mark.parametrize(
    ("kept", "words"), [(True, "downlink is missing.* 2,400 bytes"), (False, "uplink is missing.* 600 bytes")]
)
def test_acks_show_that_a_direction_is_missing(save, kept, words):
    found = origin(save, [row for row in SESSION if row[2] == kept])
    assert re.search(words, found.missing_direction)
    assert found.notes == (found.missing_direction,)


def download(segments, kept):
    """Each segment of 1,000 bytes is acknowledged, whether or not the capture `kept` it."""
    packets = [b.tcp(PHONE, SERVER)]
    for n in range(segments):
        packets += [b.tcp(SERVER, PHONE, 1000, seq=1000 * n)] * kept(n) + [
            b.tcp(PHONE, SERVER, ack=1000 * n + 1000)
        ]
    return b.spaced(packets)


def test_a_download_that_bypassed_the_capture_after_its_start_is_missing(save):
    assert "495,000 bytes" in origin(save, download(500, lambda n: n < 5)).missing_direction


def test_heavy_loss_is_only_a_note(save):
    found = origin(save, download(500, lambda n: n % 2))
    assert (found.missing_direction, "250,000 bytes" in found.notes[0]) == (None, True)


@pytest.mark.parametrize(
    "rows",
    [
        SESSION,
        SESSION[20:],
        download(2000, lambda n: n % 20 > 0),
        b.spaced([b.udp(SERVER, PHONE, 900)] * 50),
        b.spaced([b.tcp(PHONE, SERVER, ack=n) for n in (0, 1400)] + [b.udp(SERVER, PHONE, 900)] * 9),
        b.spaced([b.tcp(PHONE, SERVER, ack=n) for n in (0, 2**30)] + [b.tcp(SERVER, PHONE)]),
    ],
    ids=["whole", "joined late", "5% lost", "one-way UDP", "a stray connection", "ports used again"],
)
def test_ordinary_captures_get_no_note(save, rows):
    found = origin(save, rows)
    assert (found.missing_direction, found.notes) == (None, ())


def test_tcp_in_one_direction_without_such_acks_is_only_a_note(save):
    found = origin(save, b.spaced(b.tcp(SERVER, PHONE, 900, seq=900 * n) for n in range(20)))
    assert (found.missing_direction, "no uplink packet" in found.notes[0]) == (None, True)


@pytest.mark.parametrize(
    ("gaps_s", "words"),
    [
        ([3600, *[0.1] * 400], "silence of 1 hour between the device's packets 1 and 2 is 99%"),
        (
            [*[10] * 200, 3 * 86_400, *[10] * 200],
            "silence of 3 days between the device's packets 201 and 202",
        ),
        ([1800, 0.1] * 5, None),
        ([100, 300, 900, 200, 1], None),
    ],
)
def test_a_silence_that_stands_out_is_a_note(gaps_s, words):
    times = np.cumsum([0.001, *gaps_s])
    notes = read_trace({"time_s": times, "bytes": [99] * len(times), "dir": ["dl"] * len(times)}).origin.notes
    assert [words in note for note in notes] == [True] * bool(words)
