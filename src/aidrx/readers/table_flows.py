"""A table's flows, and the handshakes and DNS queries among its rows, which have no headers to show them."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aidrx.errors import InputError
from aidrx.readers.evidence import parse_address
from aidrx.readers.packets import ACCEPTS, BARE_IF_SMALL, CALLED_TCP, DNS_PORT, OPENS, Packets, indexed

_PORTS = ("source_port", "destination_port")
KEYS = ("source", "destination", *_PORTS, "protocol", "app", "ue", "cell", "redundancy")
# How Wireshark shows the ends of a frame that is not IP, and the protocol of a packet in GTP-U.
_LINK_ADDRESS = re.compile(
    r"(?i)^([0-9a-f]{2}[:-]){5}[0-9a-f]{2}\b[^:]*$|_[0-9a-f]{2}(:[0-9a-f]{2})+|^(broadcast|n/a|-|)$"
    r"|^(spanning-tree|nearest|lldp|cdp|pvst)"
)
_IN_TUNNEL = "^GTP(?: <|/)(.*?)>?$"
_SYN_EXTRA_BYTES = 4, 24  # the options that a SYN carries and a bare ACK does not
_EXCHANGE_NS, _MAX_NESTED_SHARE = 10**9, 0.05  # assumptions


def describe_flows(packets: Packets, keys: pl.DataFrame, by_rnti: bool) -> None:
    """Fill in `packets.flows` from a row of `keys` for each, and leave out those that are not to be replayed."""
    flows, blank = packets.flows, pl.repeat("", keys.height, eager=True)
    text = {key: keys.get_column(key, default=blank).fill_null("") for key in KEYS}
    for name in _PORTS:
        flows[name] = text[name].str.extract(r"^(\d{1,5})").cast(pl.Int64).fill_null(0).to_numpy()
    to_dns = (flows["destination_port"] == DNS_PORT) & (flows["source_port"] != DNS_PORT)
    flows["asks"] += flows["packets"] * to_dns
    packets.labels, flows["label"] = indexed(text["protocol"].str.replace(_IN_TUNNEL, "$1"))
    if any(text["app"]):
        packets.apps, flows["app"] = indexed(text["app"])
    if any(text["ue"]):
        ues, in_cell = text["ue"].replace("", "unknown"), text["cell"] + "/" + text["ue"]
        reused = by_rnti and in_cell.n_unique() > ues.n_unique()  # an RNTI is unique only in its cell
        packets.ues, flows["ue"] = indexed(in_cell if reused else ues)
    causes = {"not IP": _name_hosts(packets, text["source"], text["destination"])}
    if (tunnelled := text["protocol"].str.contains(_IN_TUNNEL).to_numpy()).any():
        packets.notes.append("Only the rows in GTP-U are read, and their sizes include its headers")
        causes["outside the tunnels"] = ~tunnelled
    if any(text["redundancy"]):
        packets.notes.append("The rows are transport blocks, so their times already hold a scheduler's delay")
        causes["HARQ retransmissions"] = text["redundancy"].is_in(["1", "2", "3"]).to_numpy()
    packets.leave_out(causes)


def _name_hosts(packets: Packets, source: pl.Series, destination: pl.Series) -> NDArray[np.bool_]:
    """It returns which flows are not IP. Host 0 has no name: it is the device in a table of directions."""
    flows = packets.flows
    # tshark lists several addresses for an ICMP error, whose own is the first, and for a tunnel.
    nested = flows["packets"][source.str.contains(",").to_numpy()].sum()
    if nested > _MAX_NESTED_SHARE * packets.records and not packets.directed:
        raise InputError(
            f"{packets.name} has several addresses in many cells, as tshark gives for a tunnel. Give the "
            "capture itself, or export the inner addresses with `-E occurrence=l`"
        )
    names, ends = indexed(["", *source, *destination])
    packets.hosts, host_of = (
        (names, np.arange(len(names))) if packets.directed else indexed(map(_host, names))
    )
    flows["source"], flows["destination"] = host_of[ends[1:]].reshape(2, -1)
    nameless: NDArray[np.bool_] = (flows["source"] == 0) | (flows["destination"] == 0)
    return nameless & (not packets.directed)


def _host(cell: str) -> str:
    return str(parse_address(cell.partition(",")[0]) or ("" if _LINK_ADDRESS.search(cell) else cell))


def with_signs(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `kind` and `asks`: from Wireshark's Info column, or else from the pattern of sizes."""
    if "protocol" not in rows.columns:
        return rows.with_columns(kind=pl.lit(BARE_IF_SMALL, pl.UInt8), asks=False)
    protocol = pl.col("protocol").str.to_uppercase().fill_null("")
    tcp, dns = (protocol.is_in([name, f"GTP <{name}>", f"GTP/{name}"]) for name in ("TCP", "DNS"))
    rows = rows.with_columns(tcp=tcp | (protocol == "6"), dns=dns)
    if "info" in rows.columns and rows["info"].count():
        info = pl.col("info")
        opens, accepts = info.str.contains(r"\[SYN(, EC[EN]|, CWR)*\]"), info.str.contains(r"\[SYN, ACK")
        asks = pl.col("dns") & info.str.contains("^Standard query 0x")
    else:
        opens, accepts, asks = (pl.col("row").is_in(found.implode()) for found in _patterns(rows))
    other = pl.col("tcp") * pl.lit(CALLED_TCP | BARE_IF_SMALL, pl.UInt8)
    kind = pl.when(opens).then(OPENS).when(accepts).then(ACCEPTS).otherwise(other)
    return rows.with_columns(kind=kind.cast(pl.UInt8), asks=asks.fill_null(False))


def _patterns(rows: pl.DataFrame) -> tuple[pl.Series, pl.Series, pl.Series]:
    """The rows that open connections, accept them and ask DNS, where only protocols and sizes are known.

    A handshake is three small TCP packets, there and back and there, of which the last is the smallest.
    A query starts an exchange of DNS packets, and its answers are larger. Rows from one side alone show nothing.
    """
    source, size, time = pl.col("source").fill_null(""), pl.col("size"), pl.col("time_ns")
    ends = pl.col("source", "destination").fill_null("")
    talk = [pl.min_horizontal(ends).alias("low"), pl.max_horizontal(ends).alias("high")]
    rows = rows.with_columns(talk=pl.struct(*talk, pl.col("^(app|ue|protocol)$")).hash())
    segments = rows.filter("tcp").sort("talk", maintain_order=True)
    bare = size.shift(-2)
    handshakes = segments.with_columns(answer=pl.col("row").shift(-1)).filter(
        pl.col("talk") == pl.col("talk").shift(-2),
        source != source.shift(-1),
        source == source.shift(-2),
        (size - bare).is_between(*_SYN_EXTRA_BYTES),
        (size.shift(-1) - bare).is_between(*_SYN_EXTRA_BYTES),
        bare <= size.min().over("protocol") + _SYN_EXTRA_BYTES[1],
        time.shift(-2) - time < _EXCHANGE_NS,
    )
    starts, first = (time.diff() > _EXCHANGE_NS).fill_null(True), source == source.first()
    lookups = rows.filter("dns").with_columns(exchange=starts.cum_sum().over("talk"))
    answered = size.filter(~first).mean() > size.filter(first).mean()
    queries = lookups.filter(starts.over("talk") & answered.over("talk", "exchange"))
    return handshakes["row"], handshakes["answer"], queries["row"]
