"""Reading any source of traffic. Files are known by their content, not by their name."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Union

from aidrx._files import PathLike
from aidrx.errors import InputError
from aidrx.readers.assembly import assemble
from aidrx.readers.captures import check_usable, is_capture, read_capture
from aidrx.readers.devices import find_devices
from aidrx.readers.evidence import Hosts
from aidrx.readers.formats import refuse_other_formats
from aidrx.readers.options import ReadOptions
from aidrx.readers.packets import Packets
from aidrx.readers.streams import open_stream
from aidrx.trace import Trace

if TYPE_CHECKING:
    import polars as pl


class _PandasFrame(Protocol):
    def reset_index(self) -> Any: ...


Source: TypeAlias = Union[PathLike, Trace, "pl.DataFrame", _PandasFrame, Mapping[str, Any]]
"""A path, "-" for standard input, a Polars or pandas DataFrame, a dict of columns, or a Trace."""


def read_trace(source: Source, **options: Any) -> Trace:
    """The device's packets in a capture or a table. The keyword arguments are the fields of `ReadOptions`.

    >>> trace = read_trace({"time_s": [0.0, 0.5, 0.5002], "bytes": [900, 900, 60], "direction": ["dl", "dl", "ul"]})
    >>> trace.dl_packets, trace.answers.tolist()
    (2, [-1, -1, 1])
    """
    return _read(source, ReadOptions(**options), several=False)[0]


def read_devices(source: Source, **options: Any) -> list[Trace]:
    """A trace for each UE of a core capture or a table, or else the one device's. The file is read once."""
    return _read(source, ReadOptions(**options), several=True)


def _read(source: Source, options: ReadOptions, several: bool) -> list[Trace]:
    if isinstance(source, Trace):
        return [source]
    with enough_memory():
        packets = read_packets(source, options)
        check_usable(packets)
        hosts = Hosts(packets.hosts)
        finding = find_devices(packets, hosts, options.device)
        if finding.doubt and not (several and finding.all_ues):
            raise InputError(finding.question(packets.name))
        return list(assemble(packets, hosts, finding.devices, options))


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError("there is not enough memory for so many packets; allow 64 bytes for each") from None


def read_packets(source: Source, options: ReadOptions) -> Packets:
    """All hosts' packets, as the file has them."""
    if not isinstance(source, str | os.PathLike):
        from aidrx.readers.tables import read_frame

        packets = Packets(name="the table", format="DataFrame")
        read_frame(source, packets, options)
        return packets
    path = None if source == "-" or str(source) == "-" else Path(source).expanduser()
    packets = Packets(name=(path.name or str(path)) if path else "standard input", path=path)
    with open_stream(path, str(path or packets.name)) as stream:
        if is_capture(stream.head):
            read_capture(stream, packets)
        else:
            refuse_other_formats(stream.head, packets.name)
            from aidrx.readers.tables import read_table

            read_table(stream, packets, options)
        if stream.compression:
            packets.format += f" ({stream.compression})"
    return packets
