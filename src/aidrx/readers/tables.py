"""Cutting text, workbooks, Parquet and DataFrames into batches of rows under a header."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any
from xml.etree import ElementTree

import chardet
import numpy as np
import polars as pl

from aidrx.errors import InputError
from aidrx.readers.columns import NUMBER, Layout, Rows, find_layouts, listed
from aidrx.readers.options import MAX_RECORD_BYTES, ReadOptions
from aidrx.readers.packets import Packets
from aidrx.readers.rows import RowReader
from aidrx.readers.streams import Stream

_BLOCK_CHARACTERS, _BATCH_ROWS = MAX_RECORD_BYTES // 2, 2**19
_HEADER_WITHIN_ROWS = 200
_ENCODINGS, _ENCODING_WITHIN_BYTES = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252"), 2**17
_SEPARATORS = ",;\t| "
_MAX_WORKBOOK_BYTES, _MAX_EMPTY_CELLS = 2 * 10**9, 5 * 10**6
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    RuntimeError,
    EOFError,
    ValueError,
    KeyError,
    ElementTree.ParseError,
)
_FILLED_CELL = r"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]+)(\d+)["'][^>/]*>"""


def read_table(stream: Stream, packets: Packets, options: ReadOptions) -> None:
    readers = {b"PAR1": ("Parquet", _read_parquet), b"PK\x03\x04": ("xlsx", _read_workbook)}
    packets.format, read = readers.get(stream.head[:4], ("CSV", _read_text))
    try:
        read(stream, packets, options)
    except UnicodeError as error:
        raise _not_text(packets.name) from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        cause = _first_line(error)
        if packets.format == "CSV":  # cells are read as text, so only their quotes can be at fault
            cause = f"a quotation mark is stray or missing ({cause.partition(' as dtype')[0]})"
        raise InputError(f"{packets.name} cannot be read as {packets.format}: {cause}") from error


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0][:200]


def read_frame(source: Any, packets: Packets, options: ReadOptions) -> None:
    """Read a Polars or pandas DataFrame, or a dict of columns."""
    if hasattr(source, "reset_index"):  # pandas; its index may be the time
        source = {name: _from_pandas(column) for name, column in source.reset_index().items()}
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
    frame = source.lazy()
    top = frame.head(_HEADER_WITHIN_ROWS).collect()
    _, layout = _header({"": [top.columns, *_as_text(top)]}, options, packets.name)
    packets.check_limits(records=(rows := frame.select(pl.len()).collect().item()))
    frame = frame.select(pl.nth(index).alias(str(index)) for index in layout.used)
    batches = (frame.slice(first, _BATCH_ROWS).collect() for first in range(0, rows, _BATCH_ROWS))
    RowReader(replace(layout, skipped=0), packets, options).read(batches)


def _from_pandas(column: Any) -> Any:
    """Without Polars' own conversion, which needs PyArrow."""
    if column.dtype.kind == "M":
        return column.to_numpy("datetime64[ns]")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy()
    return column.astype(object).where(column.notna(), None).tolist()


def _as_text(frame: pl.DataFrame) -> Rows:
    return [["" if cell is None else str(cell) for cell in row] for row in frame.iter_rows()]


def _not_text(name: str) -> InputError:
    return InputError(
        f"{name} is not a pcap or pcapng capture, nor a table in xlsx, Parquet or text. If it is text in a rare "
        "encoding, such as UTF-16 without a byte-order mark, save it again as UTF-8 (in Excel, 'CSV UTF-8')"
    )


def _splits_names(layout: Layout) -> bool:
    """Whether the spaces that were taken for separators stand within the header's names."""
    header, rows = "".join(layout.names), layout.sample
    other = any(mark in header and all(mark in "".join(row) for row in rows) for mark in ",;|")
    return bool(rows) and (other or max(layout.used) >= max(map(len, rows)))


def _header(readings: Mapping[str, Rows], options: ReadOptions, name: str) -> tuple[str, Layout]:
    """The best header in any reading of a table's first rows, and the key of that reading."""
    found = [(key, layout) for key, rows in readings.items() for layout in find_layouts(rows, options, name)]
    if found := [(key, layout) for key, layout in found if key != " " or not _splits_names(layout)]:
        return max(found, key=lambda each: each[1].rank)
    first_row: Sequence[str] = next((row for rows in readings.values() for row in rows if any(row)), [])
    wanted = f"column {options.time_column!r}" if options.time_column else "time column"
    raise InputError(
        f"{name} is not a pcap or pcapng capture, nor a table with a {wanted}. It starts with "
        f"{listed(first_row)}. Give it the header time_s,bytes,direction, or name the columns with "
        "--time-column, --size-column and --direction-column (by name, or by number from 1)"
    )


def _read_parquet(stream: Stream, packets: Packets, options: ReadOptions) -> None:
    on_disk = packets.path and packets.path.is_file() and not stream.compression
    source = packets.path.resolve() if packets.path and on_disk else io.BytesIO(stream.readall())
    read_frame(pl.scan_parquet(source, glob=False, hive_partitioning=False), packets, options)


def _stray_cells(content: bytes, name: str) -> dict[str, str]:
    """The sheets that cannot be loaded, and why.

    The workbook library sets memory aside for every cell up to the last, and aborts if it cannot.
    """
    strays = {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{name} is a zip archive and not an xlsx workbook. Unpack it first")
        if sum(member.file_size for member in archive.infolist()) > _MAX_WORKBOOK_BYTES:
            raise InputError(f"{name} unpacks to over 2 GB, the limit for a workbook. Save it as CSV")
        for member in archive.infolist():
            tags = pl.Series([archive.read(member).decode("latin-1")]).str.extract_all(_FILLED_CELL)[0]
            letters, rows = tags.str.extract_groups(_FILLED_CELL).struct.unnest()
            column = max(letters.unique(), key=lambda each: (len(each), each), default="")
            width = sum(26.0**place * (ord(letter) % 32) for place, letter in enumerate(column[::-1][:9]))
            height = rows.cast(pl.Float64).to_numpy().max(initial=0)
            if width * height > _MAX_EMPTY_CELLS + 4 * len(tags):
                for sheet in _sheets_in(archive, member.filename):
                    strays[sheet] = (
                        f"a stray cell on sheet {sheet!r}, whose {len(tags):,} filled cells reach column {column} "
                        f"and row {height:,.0f}. Delete what lies outside the table, or save the sheet as CSV"
                    )
    return strays


def _sheets_in(archive: zipfile.ZipFile, member: str) -> list[str]:
    """The names of the sheets that a member holds, or of all if the workbook does not say."""
    links, book = (
        ElementTree.fromstring(archive.read(f"xl/{part}"))
        for part in ("_rels/workbook.xml.rels", "workbook.xml")
    )
    ids = {
        link.get("Id")
        for link in links
        if member.lower().endswith(link.get("Target", "").lower().lstrip("/"))
    }
    sheets = book.findall(".//{*}sheet")
    held = [
        sheet for sheet in sheets if any(key.endswith("}id") and id_ in ids for key, id_ in sheet.items())
    ]
    return [sheet.get("name", "") for sheet in held or sheets]


def _read_workbook(stream: Stream, packets: Packets, options: ReadOptions) -> None:
    import fastexcel

    name, content = packets.name, stream.readall()
    try:
        strays = _stray_cells(content, name)
        book = fastexcel.read_excel(content)
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise InputError(f"{name} has no sheet {options.sheet!r}, only {listed(book.sheet_names)}")
        if unplaced := strays.keys() - book.sheet_names:  # the library spells the name in another way
            raise InputError(f"{name} has {strays[min(unplaced)]}")
        wanted = book.sheet_names if options.sheet is None else [options.sheet]
        frames = {
            sheet: book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for sheet in wanted
            if sheet not in strays
        }
    except InputError:
        raise
    except (*_ZIP_ERRORS, fastexcel.FastExcelError) as error:
        raise InputError(f"{name} is a damaged workbook: {_first_line(error)}") from error
    tops = {sheet: _as_text(frame.head(_HEADER_WITHIN_ROWS)) for sheet, frame in frames.items()}
    ranks = {key: [each.rank for each in find_layouts(top, options, name)] for key, top in tops.items()}
    unread = [strays[sheet] for sheet in wanted if sheet in strays]
    if unread and not any(ranks.values()):
        raise InputError(f"{name} has {unread[0]}")
    sheet, layout = _header(tops, options, name)
    packets.notes += [f"Read sheet {sheet!r}, and passed over another: there is {why}" for why in unread]
    rivals = [key for key in ranks if layout.rank in ranks[key]]
    if len(rivals) > 1:
        raise InputError(f"{name} has packets on sheets {listed(rivals)}. Choose one with --sheet")
    frame = frames[sheet].select(pl.nth(index).alias(str(index)) for index in layout.used)
    # A float since 1970 holds microseconds at best. The shortest text of it is what was typed.
    time = pl.col(str(layout.roles["time"][0]))
    shortest = pl.when(time.str.contains(r"^\d{7,}\.\d{7,}$")).then(time.cast(pl.Float64, strict=False))
    frame = frame.with_columns(shortest.cast(pl.String).fill_null(time))
    RowReader(layout, packets, options).read([frame.slice(layout.skipped)])


def _blocks(stream: Stream, packets: Packets) -> Iterator[str]:
    """The text, in blocks of whole rows."""
    content = io.BufferedReader(stream, _ENCODING_WITHIN_BYTES)
    if not (encoding := chardet.detect(content.peek(), include_encodings=_ENCODINGS)["encoding"]):
        raise _not_text(packets.name)
    # A start in ASCII is that of a UTF-8 file. Escapes keep names apart where a later byte does not fit.
    text, cut_off = io.TextIOWrapper(content, encoding.replace("ascii", "utf-8"), "backslashreplace"), False
    while block := text.read(_BLOCK_CHARACTERS):
        block += text.readline(_BLOCK_CHARACTERS)
        if len(block) == 2 * _BLOCK_CHARACTERS or "\0" in block[:16]:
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


def _unpadded(text: str, separator: str) -> str:
    """Without the spaces that would be taken for separators, or would hide an opening quote."""
    if separator == " ":
        return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    if f'{separator} "' in text[: 2**12] and not text.startswith('"'):
        return re.sub(rf'{re.escape(separator)} +"(?=[^"])', f'{separator}"', text)
    return text


def _cells(line: str, separator: str) -> list[str]:
    """The cells of a row that may be the header."""
    if separator == " ":
        line = re.sub(r"(?<=[A-Za-z]) (?=[(\[]\w+[)\]])", "", line)  # a unit belongs to the name before it
    return next(csv.reader([_unpadded(line, separator)], delimiter=separator), [])


def _read_text(stream: Stream, packets: Packets, options: ReadOptions) -> None:
    blocks = _blocks(stream, packets)
    first = next(blocks, "")
    lines = [line[: 2**14] for line in first.split("\n", _HEADER_WITHIN_ROWS)[:_HEADER_WITHIN_ROWS]]
    filled = [line for line in lines if line.strip()]
    if not options.time_column and all(NUMBER.fullmatch(line) and "," not in line for line in filled):
        options = replace(options, time_column="1")  # a bare list of times
    readings = {
        each: [_cells(line, each) for line in lines]
        for each in [each for each in _SEPARATORS if any(each in line for line in lines)] or ","
    }
    separator, layout = _header(readings, options, packets.name)
    width = len(layout.names)
    separator = separator if width > 1 else "\x1f"  # a lone column has none, whatever its numbers hold
    positions = separator.join(map(str, range(width + 1)))  # one more column, to catch cells that spill over
    batches = (
        pl.read_csv(
            f"{positions}\n{_unpadded(block, separator)}".encode(),
            separator=separator,
            infer_schema=False,
            columns=[*layout.used, width],
            truncate_ragged_lines=True,
        )
        for block in chain(["".join(first.split("\n", layout.skipped)[layout.skipped :])], blocks)
    )
    RowReader(layout, packets, options).read(batches)
