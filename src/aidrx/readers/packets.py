"""What every reader gives: all hosts' packets in file order, before the device is known."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx.errors import InputError
from aidrx.readers.options import MAX_FLOWS, MAX_PACKETS

# Bits of a packet's `kind`.
NUMBERED = 1  # its TCP sequence numbers are known
DATA = 2  # it takes up sequence numbers
OPENS = 4  # SYN
ACCEPTS = 8  # SYN-ACK
ACKS = 16
BARE_ACK = 32
BARE_IF_SMALL = 64  # a table's row that may be TCP without data
CALLED_TCP = 128  # a table's row whose protocol is TCP

# A link's direction flag, as pcapng's epb_flags has it.
INBOUND, OUTBOUND = 1, 2

# What an interface is, where the link header says: a device's own modem or Wi-Fi, or a tunnel's end in software.
RADIO_INTERFACE, VIRTUAL_INTERFACE = 1, 2

TCP, UDP, SCTP = 6, 17, 132
DNS_PORT = 53

# An assumption: a clock is too coarse if it ticks this slowly and this share of packets tie.
COARSE_NS, COARSE_TIES = 10**7, 0.25

COLUMNS = ("time_ns", "size_bytes", "flow", "kind", "sequence_end", "acknowledged", "data_bytes", "digest")


class Flow:
    """One direction of one connection, as seen at one place."""

    source: int
    """Index into `Packets.hosts`, like `destination`."""
    destination: int
    protocol: int
    source_port: int
    destination_port: int
    app: int
    """Index into `Packets.apps`."""
    label: int
    """Index into `Packets.labels`."""
    ue: int
    """Index into `Packets.ues`."""
    vantage: int
    """Differs between the interfaces and hops on which one packet may be seen."""
    link_flag: int
    interface_kind: int
    hop_limit: int
    """The time to live of its first packet; 0 if that is not known."""
    source_mac: int
    destination_mac: int
    tunnel: int
    """Stands for the GTP-U tunnel; 0 outside any."""
    hop_from: int
    """Stands for the address of the node that sends into the tunnel, like `hop_to`."""
    hop_to: int
    packets: int
    opens: int
    """Connections that it begins."""
    asks: int
    """DNS queries that it carries."""
    sent_bytes: int
    """The TCP data that it carries."""
    acknowledged_bytes: int
    """The TCP data of the other direction that its ACKs cover."""


@dataclass(kw_only=True)
class Packets:
    """Columns with one value a packet, the flows that they belong to, and the file's totals."""

    name: str
    path: Path | None = None
    format: str = ""
    time_ns: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    size_bytes: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    flow: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    kind: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))
    sequence_end: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))
    """Like the next three, it is empty for a table."""
    acknowledged: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))
    data_bytes: NDArray[np.uint16] = field(default_factory=lambda: np.empty(0, np.uint16))
    digest: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))
    """A hash of the header fields that a router leaves alone."""
    answers: NDArray[np.int32] | None = None
    """With the next two, given only by a table that states its causes."""
    local: NDArray[np.bool_] | None = None
    clocked: NDArray[np.bool_] | None = None
    states_only_replies: bool = False
    """Its column of causes is for the uplink alone."""

    flows: NDArray[Any] = field(default_factory=lambda: np.empty(0))
    hosts: list[str] = field(default_factory=list)
    apps: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    """A table's protocol names."""
    ues: list[str] = field(default_factory=list)
    """The names in a table's column of UEs."""
    directed: bool = False
    """The file gives directions and no addresses. Host 0 is then the device."""

    records: int = 0
    ip_packets: int = 0
    tunnelled_packets: int = 0
    wire_bytes: int = 0
    first_ns: int = 0
    last_ns: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.time_ns)

    def keep(self, rows: NDArray[Any]) -> None:
        """Keep only `rows`, a mask or an order. Columns are replaced one by one, to spare memory."""
        for name in (*COLUMNS, "local", "clocked"):
            column = getattr(self, name)
            if column is not None and len(column):
                setattr(self, name, column[rows])

    def leave_out(self, causes: Mapping[str, NDArray[np.bool_]]) -> None:
        """Drop the flows that each cause marks, and count their packets under the first that does."""
        kept = np.ones(len(self.flows), np.bool_)
        for cause, flows in causes.items():
            self.left_out += Counter({cause: int(self.flows["packets"][flows & kept].sum())})
            kept &= ~flows
        if not kept.all():
            self.keep(kept[self.flow])
            self.flows, self.flow = self.flows[kept], (np.cumsum(kept, dtype=np.int32) - 1)[self.flow]

    def check_limits(self, *, records: int = 0, flows: int = 0) -> None:
        for count, limit, what in ((records, MAX_PACKETS, "packets"), (flows, MAX_FLOWS, "flows")):
            if count > limit:
                raise InputError(
                    f"{self.name} holds over {limit:,} {what}, the limit. Split or filter it first"
                )


def indexed(names: Iterable[str]) -> tuple[list[str], NDArray[np.int64]]:
    """The distinct names in the order of their first appearance, and each name's place among them."""
    distinct: dict[str, int] = {}
    index = np.array([distinct.setdefault(name, len(distinct)) for name in names], np.int64)
    return list(distinct), index


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
