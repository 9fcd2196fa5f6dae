"""Writing traces as CSV, Parquet or pcap, and real packets as pcap."""

import gzip
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from aidrx._files import PathLike, open_output
from aidrx.errors import InputError
from aidrx.readers.links import RAW_IP
from aidrx.readers.packets import TCP
from aidrx.trace import NO_REPLY, Trace

_BATCH_ROWS = 2**19
_DEVICE, _PEER = 0x0A2D0002, 0xCB007101  # 10.45.0.2, and 203.0.113.1 of RFC 5737
_FIRST_PORT, _PORTS = 49152, 16384  # RFC 6335 6: the dynamic ports
_EPOCH_S = 1_700_000_000
_HEADER_BYTES = 40
_RECORD = np.dtype(
    [
        *((name, "<u4") for name in ("seconds", "nanoseconds", "captured", "wire_bytes")),
        *(
            (name, ">u2")
            for name in ("version", "length", "identification", "fragment", "protocol", "checksum")
        ),
        *((name, ">u4") for name in ("source", "destination", "ports", "sequence", "acknowledged")),
        *((name, ">u2") for name in ("flags", "window", "tcp_checksum", "urgent")),
    ]
)


class PcapWriter:
    """Writes raw IPv4 and IPv6 packets to an open file, with nanosecond times.

    >>> import io
    >>> file = io.BytesIO()
    >>> PcapWriter(file).write(1_700_000_000_000_000_000, bytes(20))
    >>> len(file.getvalue())
    60
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        file.write(struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, 2**18, RAW_IP))

    def write(self, time_ns: int, packet: bytes | bytearray | memoryview) -> None:
        self._file.write(struct.pack("<IIII", *divmod(time_ns, 10**9), len(packet), len(packet)) + packet)


def write_trace(
    trace: Trace, path: PathLike, *, inputs: Iterable[PathLike] = (), force: bool = False
) -> None:
    """Write `trace` in the form that the name asks for: .csv, .csv.gz, .parquet or .pcap.

    The file appears whole or not at all, and never replaces the trace's own source or one of `inputs`. It replaces
    a file that aidrx did not write only with `force`. A CSV has times, sizes and directions; Parquet keeps
    each packet's cause as well, and a pcap has TCP headers from which they are found again.
    """
    writers = {
        ".csv": _write_csv,
        ".csv.gz": _write_packed_csv,
        ".parquet": _write_parquet,
        ".pcap": _write_pcap,
    }
    name = Path(path).name.lower()
    write = next((write for ending, write in writers.items() if name.endswith(ending)), None)
    if write is None:
        raise InputError(f"cannot tell what to write to {path}: end its name with {', '.join(writers)}")
    sources = [*inputs, *([trace.origin.path] if trace.origin.path else [])]
    with open_output(path, "trace", sources, force=force) as file:
        write(trace, file)


def _frame(trace: Trace) -> Any:
    import polars as pl

    direction = pl.Series(["dl", "ul"], dtype=pl.Enum(["dl", "ul"])).gather(trace.uplink.view(np.uint8))
    return pl.DataFrame({"time_ns": trace.time_ns, "bytes": trace.size_bytes, "direction": direction})


def _write_csv(trace: Trace, file: Any) -> None:
    import polars as pl

    file.write(b"time_s,bytes,direction\n")
    time_ns = pl.col("time_ns")
    time_s = pl.format("{}.{}", time_ns // 10**9, (time_ns % 10**9).cast(pl.String).str.zfill(9))
    for batch in _frame(trace).iter_slices(_BATCH_ROWS):
        file.write(batch.with_columns(time_ns=time_s).write_csv(include_header=False).encode())


def _write_packed_csv(trace: Trace, file: BinaryIO) -> None:
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
        _write_csv(trace, packed)


def _write_parquet(trace: Trace, file: BinaryIO) -> None:
    import polars as pl

    frame = _frame(trace).with_columns(cause_row=pl.Series(trace.answers), local_ack=pl.Series(trace.local))
    if trace.clocked is not None:
        frame = frame.with_columns(clocked_by_ack=pl.Series(trace.clocked))
    if trace.flow is not None:
        frame = frame.with_columns(flow=pl.Series(trace.flow_names, dtype=pl.String).gather(trace.flow))
    frame.write_parquet(file)


def _connections(trace: Trace, replies: NDArray[np.int64]) -> NDArray[np.int64]:
    """A TCP connection for each packet. ACKs are cumulative, so replies that cross need separate ones."""
    causes = trace.answers[replies]
    answered, first = np.unique(causes, return_index=True)
    last = len(causes) - 1 - np.unique(causes[::-1], return_index=True)[1]
    connection, number = np.zeros(len(trace), np.int64), 0
    while len(answered):
        crosses = first < np.concatenate([[0], np.maximum.accumulate(last)[:-1]])
        answered, first, last, number = answered[crosses], first[crosses], last[crosses], number + 1
        connection[answered] = number
    connection[replies] = connection[causes]
    return connection


def _tcp_numbers(trace: Trace) -> tuple[NDArray[np.int64], ...]:
    """Each packet's connection, bytes of data, sequence number and acknowledgement number."""
    replies = np.flatnonzero((trace.answers != NO_REPLY) & trace.uplink)
    causes, connection = trace.answers[replies], _connections(trace, replies)
    # Several replies to one packet each acknowledge one more byte of it.
    order = np.argsort(causes, kind="stable")
    still_to_come = np.empty(len(replies), np.int64)
    still_to_come[order] = np.searchsorted(causes[order], causes[order], "right") - 1 - np.arange(len(order))
    least = np.maximum(np.bincount(causes, minlength=len(trace)), ~trace.local)
    least[replies] = 0
    data = np.maximum(np.where(trace.local, 0, trace.size_bytes - _HEADER_BYTES), least)

    by_connection = np.argsort(connection, kind="stable")
    sent, received = np.empty((2, len(trace)), np.int64)
    for total, counted in ((sent, trace.uplink), (received, ~trace.uplink)):
        total[by_connection] = np.cumsum((data * counted)[by_connection])
    acknowledged = np.zeros(len(trace), np.int64)
    acknowledged[replies] = received[causes] - still_to_come
    acknowledged[by_connection] = np.maximum.accumulate(acknowledged[by_connection])
    sequence = np.where(trace.uplink, sent, received) - data
    # The peer acknowledges only what it answers, so that its other packets keep their own clock.
    heard = np.where(
        (trace.answers != NO_REPLY) & (connection == connection[trace.answers]), sent[trace.answers], 0
    )
    heard[by_connection] = np.maximum.accumulate((heard * ~trace.uplink)[by_connection])
    return connection, data, sequence, np.where(trace.uplink, acknowledged, heard)


def _write_pcap(trace: Trace, file: BinaryIO) -> None:
    """Made-up IPv4 and TCP headers, with the payloads cut off as by a short snapshot length."""
    PcapWriter(file)
    numbers = _tcp_numbers(trace)
    for first in range(0, len(trace), _BATCH_ROWS):
        part = slice(first, first + _BATCH_ROWS)
        connection, data, sequence, acknowledged = (column[part] for column in numbers)
        up, rows = trace.uplink[part], np.zeros(len(data), _RECORD)
        rows["seconds"], rows["nanoseconds"] = np.divmod(trace.time_ns[part] + _EPOCH_S * 10**9, 10**9)
        rows["captured"], rows["wire_bytes"] = _HEADER_BYTES, trace.size_bytes[part]
        rows["version"], rows["fragment"], rows["protocol"] = 0x4500, 0x4000, 64 << 8 | TCP
        rows["length"] = np.where(
            data + _HEADER_BYTES > 0xFFFF, 0, data + _HEADER_BYTES
        )  # 0, as with offload
        rows["identification"] = np.arange(first, first + len(rows)) & 0xFFFF
        peer, port = _PEER + connection // _PORTS, _FIRST_PORT + connection % _PORTS
        rows["source"], rows["destination"] = np.where(up, _DEVICE, peer), np.where(up, peer, _DEVICE)
        rows["ports"] = np.where(up, port << 16 | 443, 443 << 16 | port)
        acks = ~up | (
            trace.answers[part] != NO_REPLY
        )  # other uplink acknowledges nothing, so that it is not held
        rows["sequence"], rows["acknowledged"] = sequence & 0xFFFFFFFF, acknowledged * acks & 0xFFFFFFFF
        rows["flags"], rows["window"] = np.where(acks, 0x5010, 0x5008), 0xFFFF
        total = rows.view(">u2").reshape(len(rows), -1)[:, 8:18].sum(axis=1, dtype=np.int64)
        rows["checksum"] = 0xFFFF - ((total - 1) % 0xFFFF + 1)  # RFC 1071
        file.write(rows.data)
