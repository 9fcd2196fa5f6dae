"""Cutting text, spreadsheets, Parquet and DataFrames into batches of rows under a header."""

import csv
import io
import json
import logging
import re
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from aidrx.errors import InputError
from aidrx.readers.columns import Layout, find_layout, listed
from aidrx.readers.options import MAX_RECORD_BYTES, ReadOptions
from aidrx.readers.packets import Packets
from aidrx.readers.rows import RowReader
from aidrx.readers.streams import Stream

_BLOCK_CHARACTERS, _BATCH_ROWS = MAX_RECORD_BYTES // 2, 2**19
_HEADER_WITHIN_ROWS, _SAMPLE_ROWS = 200, 5
_SEPARATORS = ",;\t| "
_MAX_SHEET_BYTES = 2 * 10**9
_NUMBER = re.compile(r"\s*[-+]?[\d.,:]+(e[-+]?\d+)?\s*", re.IGNORECASE)
_UNPACK, _CONVERT = "Unpack it first", "Convert it with `editcap IN OUT.pcapng`"
_OTHER_FORMATS = {
    b"BZh": f"a bzip2 file. {_UNPACK}",
    b"\xfd7zXZ": f"an xz file. {_UNPACK}",
    b"7z\xbc\xaf": f"a 7-Zip archive. {_UNPACK}",
    b"\x04\x22\x4d\x18": f"an LZ4 file. {_UNPACK}",
    b"\x1f\x8b": f"compressed twice. {_UNPACK}",
    b"snoop\0": f"a snoop capture. {_CONVERT}",
    b"GMBU": f"a Network Monitor capture. {_CONVERT}",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office file. Save it as xlsx or CSV",
    b"version https://git-lfs": "a Git LFS pointer, not the file itself. Run `git lfs pull`",
}


def read_table(stream: Stream, packets: Packets, options: ReadOptions) -> None:
    for magic, what in _OTHER_FORMATS.items():
        if stream.head.startswith(magic):
            raise InputError(f"{packets.name} is {what}")
    if (
        sys.platform != "win32"
    ):  # importing Polars makes reads resume after Ctrl-C, so an idle pipe would hang
        signal.siginterrupt(signal.SIGINT, True)
    readers = {b"PAR1": ("Parquet", _read_parquet), b"PK\x03\x04": ("xlsx", _read_workbook)}
    packets.format, read = readers.get(stream.head[:4], ("CSV", _read_text))
    try:
        read(stream, packets, options)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        cause = str(error).partition("\n")[0][:200]
        if packets.format == "CSV":  # cells are read as text, so only their quotes can be at fault
            cause = f"a quotation mark is stray or missing ({cause.partition(' as dtype')[0]})"
        raise InputError(f"{packets.name} cannot be read as {packets.format}: {cause}") from error


def read_frame(source: Any, packets: Packets, options: ReadOptions) -> None:
    """Read a Polars or pandas DataFrame, or a dict of columns."""
    if hasattr(source, "reset_index"):  # pandas; its index may be the time
        source = source.reset_index()
        source = {name: _from_pandas(source[name]) for name in source.columns}
    try:
        if isinstance(source, Mapping):
            source = pl.DataFrame({str(name): values for name, values in source.items()}, strict=False)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise InputError(f"the columns do not make a table: {error}") from error
    if not isinstance(source, pl.DataFrame | pl.LazyFrame):
        raise InputError(
            f"cannot read traffic from a {type(source).__name__}. Give a path, a DataFrame, "
            "or a dict of columns such as {'time_s': ..., 'bytes': ..., 'direction': ...}"
        )
    _read_typed(source.lazy(), packets, options)


def _from_pandas(column: Any) -> Any:
    """Without Polars' own conversion, which needs PyArrow."""
    if column.dtype.kind == "M":
        return column.to_numpy("datetime64[ns]")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy()
    return column.astype(object).where(column.notna(), None).tolist()


def _not_text(name: str) -> InputError:
    return InputError(f"{name} is not a pcap or pcapng capture, nor a table in CSV, xlsx or Parquet")


def _no_header(name: str, first_row: Sequence[str], options: ReadOptions) -> InputError:
    if any("\0" in cell or "\ufffd" in cell for cell in first_row):
        return _not_text(name)
    wanted = f"column {options.time_column!r}" if options.time_column else "time column"
    return InputError(
        f"{name} is not a pcap or pcapng capture, nor a table with a {wanted}. It starts with "
        f"{listed(first_row)}. Give it the header time_s,bytes,direction, or name the columns with "
        "--time-column, --size-column and --direction-column (by name, or by number from 1)"
    )


def _read_typed(frame: pl.LazyFrame, packets: Packets, options: ReadOptions) -> None:
    names = frame.collect_schema().names()
    if not (layout := find_layout(names, options, packets.name)):
        raise _no_header(packets.name, names, options)
    layout.check_unused(frame.head(_SAMPLE_ROWS).collect().rows(), packets.name)
    reader = RowReader(layout, packets, options, first_row=1, unit="row")
    frame = frame.select(pl.nth(index).alias(str(index)) for index in _used(layout))
    rows = frame.select(pl.len()).collect().item()
    packets.check_limits(records=rows)
    for first in range(0, rows, _BATCH_ROWS):
        reader.add(frame.slice(first, _BATCH_ROWS).collect())
    reader.finish()


def _used(layout: Layout) -> list[int]:
    return sorted({index for found in layout.roles.values() for index in found})


def _read_parquet(stream: Stream, packets: Packets, options: ReadOptions) -> None:
    on_disk = packets.path and packets.path.is_file() and not stream.compression
    source = packets.path.resolve() if packets.path and on_disk else io.BytesIO(stream.readall())
    _read_typed(pl.scan_parquet(source, glob=False, hive_partitioning=False), packets, options)


def _find_header(
    readings: Sequence[Sequence[Sequence[str]]], options: ReadOptions, name: str
) -> tuple[Layout, int, int] | None:
    """Among ways to split the first rows into cells: the layout, the way, and the rows before the data.

    The row that names the most columns is the header, so a title or a comment is passed over.
    """
    best, refusal = None, None
    for way, rows in enumerate(readings):
        for number, cells in enumerate(rows):
            if not any(cell.strip() for cell in cells):
                continue
            is_data = any(_NUMBER.fullmatch(cell) for cell in cells)
            if is_data and best and not _by_number(options) and number > best[2]:
                break
            try:
                layout = find_layout(
                    [""] * len(cells) if is_data and _by_number(options) else cells, options, name
                )
            except InputError as error:
                layout, refusal = None, refusal or error
            if layout and (best is None or _rank(layout) > _rank(best[0])):
                best = layout, way, number + (any(layout.names) or not is_data)
    if best is None and refusal:
        raise refusal
    return best


def _by_number(options: ReadOptions) -> bool:
    return str(options.time_column).isdecimal()


def _rank(layout: Layout) -> tuple[int, bool]:
    return len(layout.roles), len(layout.names) > 1 and not layout.names[0].startswith("#")


def _read_workbook(stream: Stream, packets: Packets, options: ReadOptions) -> None:
    import zipfile

    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # it warns of every empty column
    content = stream.readall()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise InputError(f"{packets.name} is a zip archive and not an xlsx workbook. {_UNPACK}")
            if sum(member.file_size for member in archive.infolist()) > _MAX_SHEET_BYTES:
                raise InputError(
                    f"{packets.name} unpacks to over 2 GB, the limit for a workbook. Save it as CSV"
                )
        book = fastexcel.read_excel(content)
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise InputError(
                f"{packets.name} has no sheet {options.sheet!r}, only {listed(book.sheet_names)}"
            )
        found = {}
        first_row: list[str] = []
        for sheet in book.sheet_names if options.sheet is None else [options.sheet]:
            top = book.load_sheet(
                sheet, header_row=None, skip_rows=0, n_rows=_HEADER_WITHIN_ROWS, dtypes="string"
            )
            rows = [[cell or "" for cell in row] for row in top.to_polars().rows()]
            first_row = first_row or next(iter(rows), [])
            if header := _find_header([rows], options, packets.name):
                found[sheet] = header
        if not found:
            raise _no_header(packets.name, first_row, options)
        most = max(len(header[0].roles) for header in found.values())
        sheets = [sheet for sheet, header in found.items() if len(header[0].roles) == most]
        if len(sheets) > 1:
            raise InputError(
                f"{packets.name} has packets on sheets {listed(sheets)}. Choose one with --sheet"
            )
        layout, _, skipped = found[sheets[0]]
        frame = book.load_sheet(
            sheets[0], header_row=None, skip_rows=skipped, schema_sample_rows=None
        ).to_polars()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError, fastexcel.FastExcelError) as error:
        raise InputError(f"{packets.name} is a damaged workbook: {str(error).splitlines()[0]}") from error
    reader = RowReader(layout, packets, options, first_row=skipped + 1, unit="row")
    layout.check_unused(frame.head(_SAMPLE_ROWS).rows(), packets.name)
    if frame.height:
        reader.add(frame.select(pl.nth(index).alias(str(index)) for index in _used(layout)))
    reader.finish()


def _blocks(stream: Stream, packets: Packets) -> Iterator[str]:
    """The text, in blocks of whole rows."""
    text = io.TextIOWrapper(io.BufferedReader(stream), json.detect_encoding(stream.head), errors="replace")
    cut_off = False
    while block := text.read(_BLOCK_CHARACTERS):
        block += text.readline(_BLOCK_CHARACTERS)
        if len(block) == 2 * _BLOCK_CHARACTERS:
            raise _not_text(packets.name)
        if block.count('"') % 2:  # a quoted cell may go on in the next lines
            for _ in range(_HEADER_WITHIN_ROWS):
                block += (line := text.readline(2**16))
                if line.count('"') % 2:
                    break
        last = block.rfind("\n") + 1
        if 0 < last < len(block) and (stream.cut_off or block.count('"') % 2):
            block, cut_off = block[:last], True
        yield block
    if cut_off or stream.cut_off:
        packets.notes.append("The file is cut off; it was read up to the last whole row")


def _single_spaced(text: str) -> str:
    return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))


def _cells(line: str, separator: str) -> list[str]:
    line = _single_spaced(line) if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _read_text(stream: Stream, packets: Packets, options: ReadOptions) -> None:
    blocks = _blocks(stream, packets)
    first = next(blocks, "")
    lines = [line[: 2**14] for line in first.split("\n", _HEADER_WITHIN_ROWS)[:_HEADER_WITHIN_ROWS]]
    filled = [line for line in lines if line.strip()]
    if (
        filled
        and not options.time_column
        and all(_NUMBER.fullmatch(line) and "," not in line for line in filled)
    ):
        options = replace(options, time_column="1")  # a bare list of times
    separators = [each for each in _SEPARATORS if any(each in line for line in lines)] or [","]
    readings = [[_cells(line, separator) for line in lines] for separator in separators]
    if not (header := _find_header(readings, options, packets.name)):
        raise _no_header(packets.name, filled[:1], options)
    layout, way, skipped = header
    layout.check_unused(readings[way][skipped : skipped + _SAMPLE_ROWS], packets.name)
    # A lone column has no separator, whatever its numbers hold.
    separator = separators[way] if len(layout.names) > 1 else "\x1f"
    reader = RowReader(layout, packets, options, first_row=skipped + 1, unit="line")
    width = len(layout.names)
    # One column more than the header has, to catch cells that spill over.
    positions = separator.join(map(str, range(width + 1)))
    for block in chain(["".join(first.split("\n", skipped)[skipped:])], blocks):
        if separator == " ":
            block = _single_spaced(block)
        elif f'{separator} "' in block[: 2**12] and not block.startswith('"'):
            block = re.sub(rf'{re.escape(separator)} +"(?=[^"])', f'{separator}"', block)
        content = f"{positions}\n{block}".encode()
        wanted = [*_used(layout), width]
        reader.add(
            pl.read_csv(
                content, separator=separator, infer_schema=False, columns=wanted, truncate_ragged_lines=True
            )
        )
    reader.finish()
