"""Turning a table's rows into packets and flows."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aidrx._records import records
from aidrx.errors import InputError
from aidrx.readers.columns import DOWN, RECEIVED, SENT, UP, Layout, is_end, listed, plain_name
from aidrx.readers.options import ReadOptions
from aidrx.readers.packets import OPENS, Flow, Packets, counted
from aidrx.readers.table_flows import KEYS, describe_flows, with_signs
from aidrx.readers.times import TimeColumn, is_time_like
from aidrx.trace import NO_REPLY, links_back

ASSUMED_BYTES = 1000
_YES, _NO = ["1", "1.0", "true", "yes"], ["0", "0.0", "false", "no"]
_MAX_OTHER_ROWS = 1000


class RowReader:
    """Fills `packets` from batches whose columns are named by their position in the header."""

    def __init__(self, layout: Layout, packets: Packets, options: ReadOptions) -> None:
        self.layout, self.packets, self.options, self.next_row = layout, packets, options, layout.skipped + 1
        roles, name = layout.roles, packets.name
        if missing := [role for role in roles if not roles[role]]:
            flag = f"--{missing[0]}-column {getattr(options, f'{missing[0]}_column')}"
            raise InputError(f"{name} has no column for {flag}. Its columns are {listed(layout.names)}")
        self.times = TimeColumn(layout, options, name, packets.notes)
        self.columns: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self.flows = pl.DataFrame()
        self.skipped = 0
        # Addresses say more than a direction column does, but the user may have made that column on purpose.
        ways = layout.cells(roles["direction"][0]) if "direction" in roles else []
        plain = "direction" in roles and (options.seen_from or {*SENT, *RECEIVED}.isdisjoint(ways))
        packets.directed = not layout.addressed or bool(plain and ("ue" in roles or not options.device))
        # ns-3 writes a file for each direction, under the same header.
        self.all_uplink = "ue" in roles and bool(re.search(r"(\b|_|Nr)Ul[A-Z]", name))
        if "direction" not in roles and not layout.addressed:
            for index, column in enumerate(layout.names):
                if (cells := layout.cells(index)) and all(map(is_end, cells)) and [index] != roles.get("ue"):
                    raise InputError(
                        f"{name}: column {column or index + 1!r} seems to hold directions or addresses. Name it "
                        "with --direction-column, or name both --source-column and --destination-column"
                    )
            way = "uplink, as the file's name says" if self.all_uplink else "downlink"
            self._note_absent("directions or addresses", way, "direction")
        if "size" not in roles:
            self._note_absent("sizes", f"{ASSUMED_BYTES:,} bytes", "size")
        elif re.search(r"[KkMm]b\W*$", layout.name("size")) and layout.unit_bytes > 1:
            packets.notes.append(f"In {layout.label('size')}, 'b' is read as bytes; for bits, write 'bit'")

    def _note_absent(self, what: str, taken: str, role: str) -> None:
        fix = f"--{role}-column names such a column"
        self.packets.notes.append(f"The table has no {what}, so every packet is taken as {taken}; {fix}")

    def read(self, batches: Iterable[pl.DataFrame]) -> None:
        for batch in batches:
            self._add(batch)
        self._finish()

    def _add(self, batch: pl.DataFrame) -> None:
        layout, packets = self.layout, self.packets
        found = {role: [_tidy(batch[str(i)], role) for i in each] for role, each in layout.roles.items()}
        cells = {role: pl.coalesce(each) for role, each in found.items()}
        if (spill := str(len(layout.names))) in batch.columns and "info" not in cells:
            cells["spill"] = _tidy(batch[spill], "spill")
        rows = self._timed(batch.select(**cells).with_row_index("row", self.next_row))
        self.next_row += batch.height
        if rows.is_empty():
            return
        if "spill" in cells and rows["spill"].count():
            cause = "there are more cells than the header has names. A cell with a comma in it must be quoted"
            raise self._refusal(rows.drop_nulls("spill"), "", 0, cause)
        rows = rows.with_columns(size=self._sizes(rows) if "size" in cells else ASSUMED_BYTES)
        if packets.directed:
            uplink = self._uplink(rows) if "direction" in cells else pl.lit(self.all_uplink)
            peer = pl.when(uplink).then("destination").otherwise("source") if layout.addressed else None
            peer = pl.coalesce(peer, pl.lit("peer"))
            rows = rows.with_columns(
                source=pl.when(~uplink).then(peer), destination=pl.when(uplink).then(peer)
            )
        rows = with_signs(rows.with_columns(flow=self._flow_of(rows)))
        kept = {name: rows[name] for name in ("time_ns", "flow", "kind")}
        kept |= {"size_bytes": rows["size"], "asks": rows["flow"].filter(rows["asks"])}
        for name in cells.keys() & {"number", "answers"}:
            kept[name] = rows[name].cast(pl.Int32, strict=False).fill_null(NO_REPLY)
        for name in cells.keys() & {"local", "clocked"}:
            kept[name] = rows[name].cast(pl.String).str.to_lowercase().is_in(_YES).fill_null(False)
        for name, column in kept.items():
            self.columns[name].append(column.to_numpy(writable=True))
        packets.records += rows.height
        packets.check_limits(records=packets.records, flows=len(self.flows))

    def _refusal(self, rows: pl.DataFrame, role: str, index: int, cause: str) -> InputError:
        where = f"{'line' if self.packets.format == 'CSV' else 'row'} {rows['row'][index]:,}"
        if role:
            shown = "is empty" if (value := rows[role][index]) is None else f"has {str(value)[:60]!r}"
            where += f": {self.layout.label(role)} {shown}"
        shifted = not role or is_end(value)  # as by an ICMP error, which has two of each address
        if shifted and "ip.src" in self.layout.names:
            cause += ". Run tshark with `-E quote=d` or `-E occurrence=f`"
        return InputError(f"{self.packets.name}, {where}: {cause}")

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows that are packets. Blank rows, comments, totals and repeated headers are passed over."""
        dates = rows.get_column("date", default=None)
        times = self.times.convert(rows["time"], dates, lambda at, why: self._refusal(rows, "time", at, why))
        ends: list[str] = [role for role in ("direction", "source", "destination") if role in rows.columns]
        others = rows.filter(times.is_null(), pl.any_horizontal(pl.exclude("row").is_not_null()))
        for index, row in enumerate(others.iter_rows(named=True)):
            if str(row["time"]) == self.layout.name("time") or str(row["time"]).startswith("# "):
                continue
            is_packet = is_time_like(row["time"]) or any(is_end(row[role]) for role in ends)
            if is_packet or index >= _MAX_OTHER_ROWS:
                raise self._refusal(others, "time", index, "that is not a time. Mend or delete the row")
        kept = rows.with_columns(time_ns=times).drop_nulls("time_ns")
        if rows.schema.get("number") == pl.String:  # a total may have a sum of times
            labelled = pl.col("number").str.contains(r"^\D+$").fill_null(False)
            kept = kept.remove(labelled, *(pl.col(end).is_null() for end in ends))
        self.skipped += others.height + times.count() - kept.height
        return kept

    def _sizes(self, rows: pl.DataFrame) -> pl.Series:
        cells, unit_bytes = rows["size"], self.layout.unit_bytes
        if cells.dtype == pl.String and cells.cast(pl.Int32, strict=False).null_count():
            cells, mark = cells.str.replace(r"(?i)\s*(b|bytes?)$", ""), self.times.mark or "."
            # Bytes and bits are whole, so a mark before three digits sets off thousands, unless all end as 60.000 does.
            padded = cells.str.ends_with(f"{mark}000").all() and cells.str.contains(r"^[1-9]\d").any()
            marks = "'\u2019\\s" + (".,".replace(mark, "") if unit_bytes > 1 or padded else ".,")
            grouped = cells.str.contains(rf"^[1-9]\d{{0,2}}([{marks}]\d{{3}})+([.,]\d*)?$").fill_null(False)
            joined = cells.str.replace_all(rf"[{marks}](\d{{3}})", "$1")
            cells = joined.zip_with(grouped, cells).str.replace(",", ".", literal=True)
        sizes = cells.cast(pl.Float64, strict=False)
        sizes = sizes if unit_bytes == 1 else (sizes * unit_bytes).round(6).ceil()
        if (bad := ~(sizes.is_between(1, 2**31 - 1) & (sizes == sizes.round())).fill_null(False)).any():
            cause = "a size must be a whole number of bytes, 1 or more"
            raise self._refusal(rows, "size", bad.arg_true()[0], cause)
        return sizes.cast(pl.Int32)

    def _uplink(self, rows: pl.DataFrame) -> pl.Expr:
        name, seen_from = plain_name(self.layout.name("direction")), self.options.seen_from
        meaning = dict.fromkeys(UP, True) | dict.fromkeys(DOWN, False)
        if name.endswith(("uplink", "downlink")):
            meaning |= {word: (word in _YES) == name.endswith("uplink") for word in _YES + _NO}
        if seen_from:
            meaning |= {word: (word in SENT) == (seen_from == "device") for word in SENT + RECEIVED}
        cells = rows["direction"]
        words = cells.unique(maintain_order=True).to_list()
        for word in words:
            if str(word).lower() not in meaning:
                cause = "a direction must be dl or ul. For 1 and 0, name the column 'uplink' or 'downlink'"
                if str(word).lower() in SENT + RECEIVED:
                    cause = "that depends on who logged it. Give --seen-from device or --seen-from network"
                raise self._refusal(rows, "direction", cells.eq_missing(word).arg_true()[0], cause)
        return pl.col("direction").is_in([word for word in words if meaning[word.lower()]])

    def _flow_of(self, rows: pl.DataFrame) -> pl.Series:
        keys = rows.select(key for key in KEYS if key in rows.columns)
        self.flows = pl.concat([self.flows, keys], how="diagonal").unique(maintain_order=True)
        numbered = self.flows.with_columns(flow=pl.int_range(pl.len(), dtype=pl.Int32))
        return keys.join(numbered, on=keys.columns, how="left", nulls_equal=True, maintain_order="left")[
            "flow"
        ]

    def _finish(self) -> None:
        packets = self.packets
        if not packets.records:
            raise InputError(f"{packets.name} has a header but no row with a time in it")
        if self.skipped:
            others = counted(self.skipped, "row")
            packets.notes.append(f"Passed over {others} with no packet, such as a total or a comment")
        numbers, asks = (np.concatenate(self.columns.pop(name, [[-1]])) for name in ("number", "asks"))
        for name in list(self.columns):
            setattr(packets, name, np.concatenate(self.columns.pop(name)))
        self.times.finish(packets.time_ns, None if numbers.min() < 0 else numbers, packets.directed)
        packets.first_ns, packets.last_ns = int(packets.time_ns.min()), int(packets.time_ns.max())
        packets.wire_bytes = int(packets.size_bytes.sum(dtype=np.int64))
        packets.flows = records(Flow, len(self.flows))
        opens = packets.flow[packets.kind & OPENS != 0]
        for name, of_row in (("packets", packets.flow), ("opens", opens), ("asks", asks)):
            np.add.at(packets.flows[name], of_row, 1)
        describe_flows(packets, self.flows, by_rnti="rnti" in self.layout.name("ue").lower())
        packets.ip_packets = packets.records - packets.left_out["not IP"]
        if not packets.directed or packets.ues or len(packets) < packets.records:
            packets.answers = None
        elif (answers := packets.answers) is not None:
            packets.states_only_replies = "answers" in self.layout.name("answers").lower()
            if not links_back(answers, (packets.flows["source"] == 0)[packets.flow]):
                raise InputError(
                    f"{packets.name}: {self.layout.label('answers')} must link a row to an earlier row of the "
                    "other direction, counted from 0. If rows were removed, remove the column too"
                )


def _tidy(column: pl.Series, role: str) -> pl.Expr:
    """Text without the spaces round it, and null for an empty cell. Numbers and times stay so where they are used."""
    cell = pl.col(column.name)
    is_text = role in (*KEYS, "info", "direction")
    if not is_text and (column.dtype.is_numeric() or column.dtype.is_temporal()):
        return cell
    text = cell.cast(pl.String).str.strip_chars()
    return pl.when(text != "").then(text)
