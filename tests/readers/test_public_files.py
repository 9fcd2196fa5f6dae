"""Public captures and tables, against the answers listed beside them. The captures' are tshark's."""

import csv
import shutil
import subprocess
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from aidrx.errors import InputError
from aidrx.readers import ReadOptions, inspect, read_devices, read_trace
from aidrx.readers.sources import read_packets

REFUSED_CAPTURES = {
    "ng_be_basic.pcapng": "same timestamp",
    "ng_simple_blocks.pcapng": "without a timestamp",
    "ng_eth_and_sll.pcapng": "clock jumps",
    "gz_radiotap_wpa.pcap.gz": "encrypted",
}
REFUSED_TABLES = {
    "whole_seconds.csv": "too coarse",
    "thousands_dots.csv": "line 18: column 'Time'.*thousands separator",
    "delta_times.csv": "since previous packet.*--times gaps",
    "clock_jump.csv": "54 years between the device's packets 16 and 17",
}


def listing(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def assert_same(first, second, columns=("time_ns", "size_bytes", "uplink")):
    for column in columns:
        assert np.array_equal(getattr(first, column), getattr(second, column)), (first, column)


def test_counts_times_and_bytes_equal_tsharks(shared):
    for row in listing(shared / "captures/expected.tsv"):
        packets = read_packets(shared / "captures" / row["file"], ReadOptions())
        ours = packets.records, packets.ip_packets, packets.tunnelled_packets, packets.wire_bytes
        assert ours == tuple(
            int(row[key]) for key in ("records", "ip_packets", "gtpu_data_packets", "wire_bytes")
        ), row
        for time_ns, listed in ((packets.first_ns, row["min_ts"]), (packets.last_ns, row["max_ts"])):
            if listed != "n/a" and Decimal(listed) < 10**10:
                assert time_ns == Decimal(listed) * 10**9, row
        if row["file"] in REFUSED_CAPTURES:
            with pytest.raises(InputError, match=REFUSED_CAPTURES[row["file"]]):
                inspect(packets.path)
        else:
            assert inspect(packets.path).to_dict()["records"] == int(row["records"])


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_each_packet_equals_tsharks(shared):
    """Its time, and outside tunnels its size and source too."""
    fields = ["-eframe.time_epoch", "-eframe.len", "-eip.src", "-eipv6.src"]
    for path in (shared / "captures").glob("*.pcap*"):
        options = ["-oip.defragment:FALSE", "-Yip or ipv6", "-Tfields", "-Eoccurrence=f", *fields]
        lines = subprocess.run(["tshark", "-nr", path, *options], capture_output=True, text=True, check=True)
        rows = [line.split("\t") for line in lines.stdout.splitlines()]
        rows = [row for row in rows if row[0] and Decimal(row[0]) < 10**10]
        packets = read_packets(path, ReadOptions())
        assert packets.time_ns.tolist() == [Decimal(row[0]) * 10**9 for row in rows], path
        for row, size, flow in zip(rows, packets.size_bytes, packets.flows[packets.flow], strict=True):
            assert flow["tunnel"] or (size, packets.hosts[flow["source"]]) == (int(row[1]), row[2] or row[3])


def test_core_captures_give_the_ues_packets_on_one_hop(shared):
    """The counts are tshark's, for the hop next to the base station."""
    traces = read_devices(shared / "captures/gtp_volte_two_phones_open5gs.pcapng")
    found = {trace.origin.device[0]: (trace.dl_packets, trace.ul_packets) for trace in traces}
    assert found == {"192.168.100.5": (3, 5), "192.168.101.2": (235, 220), "192.168.101.4": (212, 234)}
    phone = read_trace(shared / "captures/gtp_n3_cots_phone_oai.pcap")
    assert (phone.origin.device[0], phone.dl_packets, phone.ul_packets) == ("192.169.0.2", 153, 143)


def test_traces_give_the_counts_in_their_index(shared):
    for row in listing(shared / "traces/index.tsv"):
        trace = read_trace(shared / "traces" / row["file"])
        assert (len(trace), trace.dl_packets) == (int(row["packets"]), int(row["dl_packets"])), row
        assert trace.duration_s == pytest.approx(float(row["duration_s"]), abs=6e-4)
        assert (trace.origin.device or ("-",)) == (row["device"],)
        assert trace.local.any() == (row["source_repo"] == "genesys-neu/TRACTOR")


def test_a_third_of_an_idle_phones_downlink_is_local(shared):
    trace = read_trace(shared / "traces/idle.csv")
    assert trace.local.sum() / trace.dl_packets == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize("name", ["idle", "ar_maps", "teams", "youtube"])
def test_swapped_addresses_and_added_overhead_change_no_label(shared, name):
    frame = pl.read_csv(shared / f"traces/{name}.csv", infer_schema_length=None)
    changed = frame.with_columns(pl.col("Length") + 48, Source="Destination", Destination="Source")
    assert_same(read_trace(changed), read_trace(frame), ("time_ns", "uplink", "answers", "local"))


def test_tables_have_their_listed_outcomes(shared):
    clean = read_trace(shared / "tables/clean.csv")
    assert (clean.origin.device, len(clean), clean.dl_packets, clean.duration_s) == (
        ("192.0.2.10",),
        40,
        30,
        3.729118,
    )
    for row in listing(shared / "tables/expected.tsv"):
        path = shared / "tables" / row["file"]
        if row["outcome"] == "refused":
            with pytest.raises(InputError, match=REFUSED_TABLES[row["file"]]):
                read_trace(path)
        elif row["outcome"] == "same":
            assert_same(read_trace(path), clean)
        else:
            assert (read_trace(path).dl_packets, bool(read_trace(path).origin.notes)) == (40, True)
    assert_same(read_trace(shared / "tables/delta_times.csv", times="gaps"), clean)
