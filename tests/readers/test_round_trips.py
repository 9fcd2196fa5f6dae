"""Any trace, written in any form, reads back the same."""

import gzip
import itertools
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from aidrx import generate
from aidrx.errors import InputError
from aidrx.readers import PcapWriter, read_trace, write_trace
from aidrx.trace import Trace
from tests.readers import builders as b

QUICK = settings(max_examples=40, deadline=None, derandomize=True, database=None)
GAPS_NS = st.one_of(st.integers(0, 10**7), st.integers(0, 10**14))
PACKINGS = st.sampled_from([bytes, gzip.compress, zstandard.compress])


@st.composite
def traces(draw):
    rows = draw(st.lists(st.tuples(GAPS_NS, st.integers(1, 200_000), st.booleans()), min_size=2, max_size=30))
    gaps, sizes, uplink = map(list, zip(*rows, strict=True))
    gaps[0], gaps[-1] = 0, gaps[-1] + 1
    earlier = [[-1, *(row for row in range(n) if up != uplink[row])] for n, up in enumerate(uplink)]
    answers = [draw(st.sampled_from(choices)) for choices in earlier]
    trace = Trace.from_arrays(time_s=np.zeros(len(rows)), size_bytes=sizes, uplink=uplink, answers=answers)
    return replace(trace, time_ns=np.cumsum(gaps))


@pytest.mark.parametrize("ending", [".csv", ".csv.gz", ".parquet", ".pcap"])
@QUICK
@given(trace=traces())
def test_written_traces(tmp_path_factory, ending, trace):
    path = tmp_path_factory.getbasetemp() / f"trace{ending}"
    write_trace(trace, path)
    again = read_trace(path)
    for column in ("time_ns", "size_bytes", "uplink", *["answers"] * (ending == ".parquet")):
        assert getattr(again, column).tolist() == getattr(trace, column).tolist()
    if ending == ".pcap":
        replies = trace.uplink & (trace.answers >= 0)
        assert again.answers[replies].tolist() == trace.answers[replies].tolist()


def test_parquet_keeps_which_packets_are_clocked(tmp_path):
    write_trace(trace := generate("video", duration_s=5), tmp_path / "video.parquet")
    assert trace.clocked.any() and np.array_equal(
        read_trace(tmp_path / "video.parquet").clocked, trace.clocked
    )


def test_a_table_that_states_only_the_uplinks_replies_has_its_responses_found():
    table = {"time_ms": [0, 40, 300], "bytes": [300, 900, 300], "uplink": [1, 0, 1]}
    assert read_trace(table | {"answers_row": [-1, -1, 1]}).answers.tolist() == [-1, 0, 1]
    assert read_trace(table | {"cause_row": [-1, -1, 1]}).answers.tolist() == [-1, -1, 1]


@pytest.mark.parametrize("link", b.LINKS)
@settings(QUICK, max_examples=20)
@given(
    rows=st.lists(st.tuples(GAPS_NS, st.integers(0, 1400), st.booleans(), st.booleans()), max_size=12),
    form=st.sampled_from(["pcapng", "nanoseconds", "microseconds"]),
    order=st.sampled_from("<>"),
    snap=st.sampled_from([None, 200]),
    pack=PACKINGS,
)
def test_captures_of_every_link_type(save, link, rows, form, order, snap, pack):
    (link_type, wrap), ends = b.LINKS[link], [(b.PHONE, b.SERVER), (b.PHONE6, b.SERVER6)]
    tick_ns = 1000 if form == "microseconds" else 1
    times = [
        0,
        tick_ns,
        *itertools.accumulate((row[0] // tick_ns * tick_ns for row in rows), initial=tick_ns),
    ][:-1]
    packets = [(b.udp(*pair, ports=(4000, 53)), True) for pair in ends]
    packets += [(b.udp(*ends[six][:: 1 if up else -1], size), up) for _, size, up, six in rows]
    frames = [(time, wrap(*packet)) for time, packet in zip(times, packets, strict=True)]
    if form == "pcapng":
        content = b.pcapng(frames, link_type, order, snap)
    else:
        content = b.pcap(frames, link_type, order, form == "nanoseconds", snap)
    trace = read_trace(save(pack(content)))
    assert trace.origin.device == (b.PHONE, b.PHONE6)
    assert trace.time_ns.tolist() == times
    assert trace.size_bytes.tolist() == [len(frame) for _, frame in frames]
    assert trace.uplink.tolist() == [up for _, up in packets]


@QUICK
@given(
    trace=traces(),
    separator=st.sampled_from(",;\t|"),
    epoch_s=st.sampled_from([0, 1_700_000_000]),
    pack=PACKINGS,
)
def test_exports_with_addresses(save, trace, separator, epoch_s, pack):
    rows = [("Time", "Source", "Destination", "Length")]
    for ns, size, up in zip(trace.time_ns.tolist(), trace.size_bytes, trace.uplink, strict=True):
        time = f"{epoch_s + ns // 10**9}{',' if separator == ';' else '.'}{ns % 10**9:09}"
        rows.append((time, *(b.PHONE, b.SERVER)[:: 1 if up else -1], str(size)))
    again = read_trace(save(pack("\n".join(map(separator.join, rows)).encode())))
    for column in ("time_ns", "size_bytes", "uplink"):
        assert getattr(again, column).tolist() == getattr(trace, column).tolist()


def test_real_packets_through_the_pcap_writer(tmp_path):
    frames = b.spaced([b.udp(b.PHONE, b.SERVER), b.udp(b.SERVER, b.PHONE, 500)])
    with (tmp_path / "live.pcap").open("wb") as file:
        writer = PcapWriter(file)
        for time_ns, packet in frames:
            writer.write(b.EPOCH_NS + time_ns, packet)
    assert (tmp_path / "live.pcap").read_bytes() == b.pcap(frames)


def test_an_input_or_an_unknown_ending_is_not_written(tmp_path):
    path = tmp_path / "trace.csv"
    write_trace(Trace.from_arrays(time_s=[0, 0.123]), path)
    with pytest.raises(InputError, match="it is an input"):
        write_trace(read_trace(path), path)
    with pytest.raises(InputError, match="end its name with"):
        write_trace(read_trace(path), tmp_path / "trace.txt")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_tshark_finds_the_same_replies_in_a_written_pcap(tmp_path):
    trace = Trace.from_arrays(
        time_s=range(4), size_bytes=[900, 900, 40, 40], uplink=[0, 0, 1, 1], answers=[-1, -1, 0, 1]
    )
    write_trace(trace, tmp_path / "trace.pcap")
    fields = ["-eframe.len", "-eip.checksum.status", "-etcp.analysis.acks_frame"]
    command = ["tshark", "-nr", tmp_path / "trace.pcap", "-oip.check_checksum:TRUE", "-Tfields", *fields]
    rows = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [row.split() for row in rows] == [["900", "1"], ["900", "1"], ["40", "1", "1"], ["40", "1", "2"]]
