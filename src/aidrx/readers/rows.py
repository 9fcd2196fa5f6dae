"""Turning a table's rows into packets and flows."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aidrx._records import records
from aidrx.errors import InputError
from aidrx.readers.columns import DOWN, UP, Layout, is_end, listed, plain_name
from aidrx.readers.evidence import parse_address
from aidrx.readers.options import ReadOptions
from aidrx.readers.packets import ACCEPTS, BARE_IF_SMALL, CALLED_TCP, DNS_PORT, OPENS, Flow, Packets, counted
from aidrx.readers.times import TimeColumn, is_time_like
from aidrx.trace import NO_REPLY

ASSUMED_BYTES = 1000
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")
# How Wireshark shows the ends of a frame that is not IP.
_LINK_ADDRESS = (
    r"(?i)^([0-9a-f]{2}[:-]){5}[0-9a-f]{2}\b[^:]*$|_[0-9a-f]{2}(:[0-9a-f]{2})+|^(broadcast|n/a|-)$"
    r"|^(spanning-tree|nearest|lldp|cdp|pvst)"
)
_KEYS = ("source", "destination", "source_port", "destination_port", "protocol", "app")
_SYN_EXTRA_BYTES = 4, 24  # the options that a SYN carries and a bare ACK does not
_EXCHANGE_NS, _LATE_ANSWER_NS = 10**9, 2 * 10**9
_MAX_OTHER_ROWS, _MAX_NESTED_SHARE = 1000, 0.05


class RowReader:
    """Takes batches whose columns are named by their position in the header."""

    def __init__(
        self, layout: Layout, packets: Packets, options: ReadOptions, first_row: int, unit: str
    ) -> None:
        self.layout, self.packets, self.next_row, self.unit = layout, packets, first_row, unit
        self.times = TimeColumn(layout, options, packets.name, packets.notes)
        roles = layout.roles
        self.addressed = "source" in roles and "destination" in roles
        # Addresses say more than a direction column does, but the user may have made that column on purpose.
        packets.directed = not self.addressed or ("direction" in roles and not options.device)
        self.columns: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self.flows: dict[tuple[Any, ...], int] = {}
        self.tallies: list[NDArray[np.int64]] = []
        self.skipped = 0
        if "direction" not in roles and not self.addressed:
            if "source" in roles or "destination" in roles:
                raise InputError(
                    f"{packets.name} has only one column of addresses among {listed(layout.names)}. "
                    "Name both with --source-column and --destination-column"
                )
            packets.notes.append(
                "The table has no directions or addresses, so every packet is taken as downlink; "
                "--direction-column names such a column"
            )
        if "size" not in roles:
            packets.notes.append(
                f"The table has no sizes, so every packet is taken as {ASSUMED_BYTES:,} bytes; "
                "--size-column names such a column"
            )

    def add(self, batch: pl.DataFrame) -> None:
        roles = self.layout.roles
        cells = {
            role: pl.coalesce(_tidy(batch[str(index)], role) for index in found)
            for role, found in roles.items()
        }
        if (spill := str(len(self.layout.names))) in batch.columns and "info" not in roles:
            cells["spill"] = _tidy(batch[spill], "spill")
        rows = batch.select(**cells).with_row_index("row", self.next_row)
        self.next_row += batch.height
        rows = self._timed(rows)
        if rows.is_empty():
            return
        if "spill" in rows.columns and rows["spill"].count():
            row = rows.filter(pl.col("spill").is_not_null())["row"][0]
            raise InputError(
                f"{self.packets.name}, line {row:,}: there are more cells than the header has names. "
                "A number with a comma in it must be quoted"
            )
        rows = rows.with_columns(size=self._sizes(rows))
        self.packets.records += rows.height
        self.packets.wire_bytes += int(rows["size"].cast(pl.Int64).sum())
        rows = self._with_ends(rows)
        self._store(_with_signs(rows.with_columns(flow=self._flow_of(rows))))
        self.packets.check_limits(records=self.packets.records, flows=len(self.flows))

    def _refusal(self, rows: pl.DataFrame, role: str, index: int, cause: str) -> InputError:
        value = rows[role][index]
        shown = "is empty" if value is None else f"has {str(value)[:60]!r}"
        column = self.layout.name(role) or self.layout.roles[role][0] + 1
        return InputError(
            f"{self.packets.name}, {self.unit} {rows['row'][index]:,}: column {column!r} {shown}: {cause}"
        )

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows that are packets. Blank rows, comments, totals and repeated headers are passed over."""
        dates = rows.get_column("date", default=None)
        times = self.times.convert(rows["time"], dates, lambda at, why: self._refusal(rows, "time", at, why))
        rows = rows.with_columns(time_ns=times)
        ends: list[str] = [role for role in ("direction", "source", "destination") if role in rows.columns]
        if times.null_count():
            others = rows.filter(
                pl.col("time_ns").is_null(), pl.any_horizontal(pl.exclude("row").is_not_null())
            )
            for index, row in enumerate(others.iter_rows(named=True)):
                if str(row["time"]) == self.layout.name("time") or str(row["time"]).startswith("# "):
                    continue
                if (
                    is_time_like(row["time"])
                    or any(is_end(row[role]) for role in ends)
                    or index >= _MAX_OTHER_ROWS
                ):
                    raise self._refusal(others, "time", index, "that is not a time. Mend or delete the row")
            self.skipped += others.height
            rows = rows.drop_nulls("time_ns")
        if "number" in rows.columns and rows["number"].dtype == pl.String:  # a total may have a sum of times
            total = pl.all_horizontal(
                pl.col("number").str.contains(r"^\D+$"), *(pl.col(e).is_null() for e in ends)
            )
            kept = rows.filter(~total.fill_null(False))
            self.skipped += rows.height - kept.height
            rows = kept
        return rows

    def _sizes(self, rows: pl.DataFrame) -> pl.Series | pl.Expr:
        if "size" not in rows.columns:
            return pl.lit(ASSUMED_BYTES, pl.Int32)
        cells = rows["size"]
        if cells.dtype == pl.String:
            whole = cells.cast(pl.Int32, strict=False)
            if not whole.null_count():
                cells = whole
            else:  # a size is whole, so a mark before three digits sets off thousands
                cells = cells.str.replace(r"(?i)\s*(b|bytes?)$", "")
                grouped = cells.str.contains("^[1-9]\\d{0,2}([.,'\u2019\\s]\\d{3})+$").fill_null(False)
                if cells.str.contains(r"^\d+[.,]000$").all():
                    grouped = grouped & False
                cells = cells.str.replace_all(r"\D", "").zip_with(grouped, cells)
                cells = cells.str.replace_all("[.,'\u2019\\s](\\d{3}[.,])", "$1").str.replace(
                    ",", ".", literal=True
                )
        sizes = cells.cast(pl.Float64, strict=False)
        bad = ~((sizes >= 1) & (sizes < 2**31) & (sizes == sizes.round())).fill_null(False)
        if bad.any():
            raise self._refusal(
                rows, "size", bad.arg_true()[0], "a size must be a whole number of bytes, 1 or more"
            )
        return sizes.cast(pl.Int32)

    def _with_ends(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With directions, the source becomes whether the packet is uplink, and the destination its peer."""
        if not self.packets.directed:
            return rows
        uplink = (
            self._uplink(rows) if "direction" in rows.columns else pl.Series(np.zeros(rows.height, np.bool_))
        )
        peer = pl.when(uplink).then("destination").otherwise("source") if self.addressed else pl.lit("")
        return rows.with_columns(source=uplink, destination=peer)

    def _uplink(self, rows: pl.DataFrame) -> pl.Series:
        up, down, name = [*UP], [*DOWN], plain_name(self.layout.name("direction"))
        if name.endswith(("uplink", "downlink")):
            up += _YES if name.endswith("uplink") else _NO
            down += _NO if name.endswith("uplink") else _YES
        cells = rows["direction"].cast(pl.String)
        words = cells.unique().to_list()
        unknown = [word for word in words if str(word).lower() not in (*up, *down)]
        if unknown:
            index = (cells.is_in(unknown) | cells.is_null()).arg_true()[0]
            cause = "a direction must be dl or ul. For 1 and 0, name the column 'uplink' or 'downlink'"
            raise self._refusal(rows, "direction", index, cause)
        return cells.is_in([word for word in words if word.lower() in up])

    def _flow_of(self, rows: pl.DataFrame) -> pl.Series:
        keys = rows.select(pl.col(key) if key in rows.columns else pl.lit(None).alias(key) for key in _KEYS)
        varying = [key for key in _KEYS if key in rows.columns]
        distinct = keys.unique(varying, maintain_order=True)
        numbers = [self.flows.setdefault(key, len(self.flows)) for key in distinct.iter_rows()]
        lookup = distinct.select(*varying, flow=pl.Series(numbers, dtype=pl.Int32))
        return keys.join(lookup, on=varying, how="left", nulls_equal=True, maintain_order="left")["flow"]

    def _store(self, rows: pl.DataFrame) -> None:
        flow = rows["flow"].to_numpy()
        signs = (None, (rows["kind"].to_numpy() & OPENS) != 0, rows["asks"].to_numpy())
        self.tallies.append(
            np.stack([np.bincount(flow, sign, len(self.flows)) for sign in signs]).astype(np.int64)
        )
        kept = {
            "time_ns": rows["time_ns"],
            "size_bytes": rows["size"],
            "flow": rows["flow"],
            "kind": rows["kind"],
        }
        if "number" in rows.columns:
            kept["number"] = rows["number"].cast(pl.Int32, strict=False).fill_null(-1)
        if "answers" in rows.columns:
            kept["answers"] = rows["answers"].cast(pl.Int32, strict=False).fill_null(NO_REPLY)
        if "local" in rows.columns:
            kept["local"] = rows["local"].cast(pl.String).str.to_lowercase().is_in(_YES).fill_null(False)
        for name, column in kept.items():
            self.columns[name].append(column.to_numpy(writable=True))

    def finish(self) -> None:
        packets = self.packets
        if not packets.records:
            raise InputError(f"{packets.name} has a header but no row with a time in it")
        if self.skipped:
            packets.notes.append(
                f"Passed over {counted(self.skipped, 'row')} with no packet, such as a total or a comment"
            )
        numbers = np.concatenate(self.columns.pop("number")) if "number" in self.columns else None
        for name in list(self.columns):
            setattr(packets, name, np.concatenate(self.columns.pop(name)))
        self.times.finish(
            packets.time_ns, None if numbers is None or numbers.min() < 0 else numbers, packets.directed
        )
        packets.first_ns, packets.last_ns = int(packets.time_ns.min()), int(packets.time_ns.max())
        self._describe_flows()
        packets.ip_packets = len(packets)
        if packets.answers is not None:
            self._check_answers(packets.answers)

    def _check_answers(self, answers: NDArray[np.int32]) -> None:
        packets = self.packets
        if not packets.directed:
            packets.answers = None
            return
        uplink, replies = (packets.flows["source"] == 0)[packets.flow], np.flatnonzero(answers != NO_REPLY)
        causes = answers[replies]
        if ((causes < 0) | (causes >= replies) | ~uplink[replies]).any() or uplink[causes].any():
            raise InputError(
                f"{packets.name}: column {self.layout.name('answers')!r} must link an uplink row to an earlier "
                "downlink row, counted from 0. If rows were removed, remove the column too"
            )

    def _describe_flows(self) -> None:
        packets = self.packets
        flows: NDArray[Any] = records(Flow, len(self.flows))
        for tally in self.tallies:
            for name, counts in zip(("packets", "opens", "asks"), tally, strict=True):
                flows[name][: len(counts)] += counts
        keys = dict(zip(_KEYS, zip(*self.flows, strict=True), strict=True))
        for name in ("source_port", "destination_port"):
            ports = pl.Series([str(port) for port in keys[name]]).str.extract(r"^(\d{1,5})")
            flows[name] = ports.cast(pl.Int64).fill_null(0).to_numpy()
        flows["asks"] += (
            flows["packets"] * (flows["destination_port"] == DNS_PORT) * (flows["source_port"] != DNS_PORT)
        )
        packets.labels, flows["label"] = _indexed([str(name or "") for name in keys["protocol"]])
        if any(keys["app"]):
            packets.apps, flows["app"] = _indexed([str(name or "") for name in keys["app"]])
        if packets.directed:
            peers, peer = _indexed([str(name or "") for name in keys["destination"]])
            packets.hosts = ["", *peers]
            flows["source"] = np.where(keys["source"], 0, peer + 1)
            flows["destination"] = np.where(keys["source"], peer + 1, 0)
            packets.flows = flows
            return
        names, ends = _indexed([str(name or "") for name in (*keys["source"], *keys["destination"])])
        not_ip = pl.Series(names, dtype=pl.String).str.contains(_LINK_ADDRESS).to_list()
        # tshark lists several addresses for an ICMP error, whose own is the first, and for a tunnel.
        nested = np.array(["," in name for name in names])[ends[: len(flows)]]
        if flows["packets"][nested].sum() > _MAX_NESTED_SHARE * packets.records:
            raise InputError(
                f"{packets.name} has several addresses in many cells, as tshark gives for a tunnel. Give the "
                "capture itself, or export the inner addresses with `-E occurrence=l`"
            )
        addresses = [parse_address(name.partition(",")[0]) for name in names]
        hosts = [
            str(address or ("" if bad else name))
            for name, address, bad in zip(names, addresses, not_ip, strict=True)
        ]
        packets.hosts, host_of = _indexed(hosts)
        flows["source"], flows["destination"] = host_of[ends].reshape(2, -1)
        is_ip = np.logical_and(*np.array([bool(host) for host in hosts])[ends].reshape(2, -1))
        packets.flows = flows[is_ip]
        if not is_ip.all():
            packets.keep(is_ip[packets.flow])
            packets.flow = (np.cumsum(is_ip, dtype=np.int32) - 1)[packets.flow]
            packets.left_out["not IP"] = packets.records - len(packets)


def _indexed(names: list[str]) -> tuple[list[str], NDArray[np.int64]]:
    distinct: dict[str, int] = {}
    index = np.array([distinct.setdefault(name, len(distinct)) for name in names], np.int64)
    return list(distinct), index


def _tidy(column: pl.Series, role: str) -> pl.Expr:
    """Text without the spaces round it, and null for an empty cell. Numbers and times stay as they are."""
    cell = pl.col(column.name)
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return cell.cast(pl.String) if role in ("source", "destination", "protocol", "info") else cell
    text = cell.cast(pl.String).str.strip_chars()
    return pl.when(text != "").then(text)


def _with_signs(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `kind` and `asks`: from Wireshark's Info column, or else from the pattern of sizes."""
    if "protocol" not in rows.columns:
        return rows.with_columns(kind=pl.lit(BARE_IF_SMALL, pl.UInt8), asks=False)
    protocol = pl.col("protocol").str.to_uppercase().fill_null("")
    rows = rows.with_columns(tcp=protocol.is_in(["TCP", "6"]), dns=protocol == "DNS")
    tcp, dns = pl.col("tcp"), pl.col("dns")
    if "info" in rows.columns and rows["info"].count():
        info = pl.col("info")
        opens, accepts = info.str.contains(r"\[SYN(, EC[EN]|, CWR)*\]"), info.str.contains(r"\[SYN, ACK")
        asks = dns & info.str.contains("^Standard query 0x")
    else:
        opens, accepts, asks = _patterns(rows)
    kind = (
        pl.when(opens)
        .then(OPENS)
        .when(accepts)
        .then(ACCEPTS)
        .when(tcp)
        .then(CALLED_TCP | BARE_IF_SMALL)
        .otherwise(0)
    )
    return rows.with_columns(kind=kind.cast(pl.UInt8), asks=asks.fill_null(False))


def _patterns(rows: pl.DataFrame) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    """Handshakes and DNS queries, where only protocols and sizes are known.

    A handshake is three small TCP packets, there and back and there, of which the last is the smallest.
    A query starts an exchange of DNS packets, and the answers, if any, are larger.
    """
    source, size, time = pl.col("source"), pl.col("size"), pl.col("time_ns")
    ends = pl.col("source", "destination").cast(pl.String)
    talk = [pl.min_horizontal(ends).alias("low"), pl.max_horizontal(ends).alias("high")]
    if rows["source"].dtype == pl.Boolean:
        talk = [pl.col("destination").alias("low")]
    talk += [pl.col("app")] if "app" in rows.columns else []
    indexed = rows.with_row_index("at").with_columns(talk=pl.struct(talk).hash())
    segments = indexed.filter("tcp").sort("talk", maintain_order=True)
    bare = size.shift(-2)
    handshakes = segments.select(
        "at",
        answer=pl.col("at").shift(-1),
        found=pl.all_horizontal(
            pl.col("talk") == pl.col("talk").shift(-2),
            source != source.shift(-1),
            source == source.shift(-2),
            (size - bare).is_between(*_SYN_EXTRA_BYTES),
            (size.shift(-1) - bare).is_between(*_SYN_EXTRA_BYTES),
            bare <= size.min() + _SYN_EXTRA_BYTES[1],
            time.shift(-2) - time < _EXCHANGE_NS,
        ),
    ).filter("found")
    starts = (time.diff() > _EXCHANGE_NS).fill_null(True)
    lookups = indexed.filter("dns").with_columns(exchange=starts.cum_sum().over("talk"))
    first = source == source.first()
    answered = size.filter(~first).mean() > size.filter(first).mean()
    settled = time.first() > rows["time_ns"][0] + _LATE_ANSWER_NS  # else its query may precede the table
    queries = lookups.group_by("talk", "exchange").agg(
        pl.col("at").first(), found=answered.fill_null(settled)
    )
    queries = queries.filter("found")
    marks = [np.zeros(rows.height, np.bool_) for _ in range(3)]
    for mark, at in zip(marks, (handshakes["at"], handshakes["answer"], queries["at"]), strict=True):
        mark[at.to_numpy()] = True
    return pl.lit(pl.Series(marks[0])), pl.lit(pl.Series(marks[1])), pl.lit(pl.Series(marks[2]))
