"""Finding a table's header, and telling from its names what the columns hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aidrx.errors import InputError
from aidrx.readers.evidence import parse_address
from aidrx.readers.options import ReadOptions

Rows = Sequence[Sequence[str]]
NUMBER = re.compile(r"\s*[-+]?[\d.,:]+(e[-+]?\d+)?\s*", re.IGNORECASE)
UP = ["ul", "up", "uplink", "upload", "upstream", "u"]
DOWN = ["dl", "down", "downlink", "download", "downstream", "d"]
SENT = ["tx", "sent", "send", "out", "outbound", "outgoing"]
RECEIVED = ["rx", "received", "recv", "in", "inbound", "incoming"]

_TIME_UNITS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millis millisecond milliseconds",
    "us": "us usec micros microsecond microseconds",
    "ns": "ns nsec nanos nanosecond nanoseconds",
}
_TIME_UNIT_OF = {word: unit for unit, words in _TIME_UNITS.items() for word in words.split()}
_OTHER_TIME_UNITS = "min mins minute minutes h hr hrs hour hours day days slot slots tti ticks ps"
_PREFIXES = {"": 1, "k": 1e3, "kilo": 1e3, "ki": 2**10, "m": 1e6, "mega": 1e6, "mi": 2**20}
_BITS_IN = {"b": 8, "byte": 8, "bytes": 8, "octets": 8, "bit": 1, "bits": 1}
_BYTES_IN = {p + unit: _PREFIXES[p] * _BITS_IN[unit] / 8 for p in _PREFIXES for unit in _BITS_IN}
# Names in order of preference, in lower case and without punctuation or unit: ours, Wireshark's, ns-3's, others'.
_NAMES = {
    "time": "time frametimeepoch frametimerelative wscoltime wscolclstime timestamp ts t epoch epochtime "
    "timeepoch reltime relativetime timerelative arrival arrivaltime packettime datetime utctime "
    "absolutetime frametimeutc frametime unixtime elapsed elapsedtime simtime",
    "gaps": "frametimedeltadisplayed frametimedelta deltatime timedelta delta gap iat interarrival interarrivaltime",
    "date": "date",
    "size": "bytes length framelen wscollength wscolpacketlength size len packetsize packetlength pktsize pktlen "
    "packetbytes framelength framesize iplen pdusize tbsize sizetb1 tbs",
    "direction": "direction dir link uplink isuplink downlink isdownlink dlul uldl txrx rxtx",
    "source": "source src ipsrc ipv6src wscolsource wscoldefsrc srcip sourceip srcaddr sourceaddress ipsource from",
    "destination": "destination dst ipdst ipv6dst wscoldestination wscoldefdst dstip destinationip dstaddr "
    "dest destip destinationaddress ipdestination to",
    "source_port": "sourceport srcport sport tcpsrcport udpsrcport",
    "destination_port": "destinationport dstport dport destport tcpdstport udpdstport",
    "protocol": "protocol wscolprotocol proto ipproto",
    "info": "info wscolinfo",
    "app": "appname app application flow",
    "cell": "cellid cell pci",
    "redundancy": "rv",
    "number": "no framenumber wscolno",
    "answers": "causerow answersrow",
    "local": "localack",
    "clocked": "clockedbyack",
}
_LABEL = "(?:id|identity|identifier|name|label|index|idx|no|nr|num|number|ip(?:v[46])?|(?:ip)?addr(?:ess)?)"
# Columns that tell UEs apart, in order of preference.
_UE_NAME = re.compile(
    f"(?P<identity>imsi|supi|msisdn|gpsi|iccid|imei|imeisv|suci|guti|[ms]?tmsi){_LABEL}?"
    f"|(?P<label>ue(?:(?:ng|s1|f1|e1|x2|xn)ap)?{_LABEL})|(ue)"
    f"|(subscriber|phone|handset|terminal|user){_LABEL}?|(deviceid|device)|(?P<rnti>c?rnti){_LABEL}?"
    f"|(device{_LABEL}|nodeid)"
)
_PREFIXED = "identity", "label", "rnti"  # these may follow other words, as in `ran_ue_ngap_id`
# tshark fills one of these columns and leaves the other empty.
_ALTERNATIVES = re.compile(r"ip(v6)?(src|dst)|(tcp|udp)(src|dst)port")
_PACKET_COUNT = re.compile(
    r"(tot|total|num|n)?(fwd|bwd|backward|orig|resp|in|out|tx|rx|s|d|src|dst)?"
    r"(packets|pkts|pdus|packetcount)(sent|rcvd|received|toserver|toclient)?"
)
_FLAGGED = ("time", "size", "direction", "source", "destination", "ue")


@dataclass(frozen=True, kw_only=True)
class Layout:
    names: Sequence[str]
    roles: dict[str, list[int]]
    """For each role that is filled, its columns. The first that has a value in a row counts."""
    gaps: bool
    skipped: int
    """The rows before the data."""
    sample: Rows

    def name(self, role: str) -> str:
        return self.names[self.roles[role][0]].strip() if self.roles.get(role) else ""

    def label(self, role: str) -> str:
        return f"column {self.name(role) or self.roles[role][0] + 1!r}"

    def cells(self, index: int) -> list[str]:
        return [row[index].strip().lower() for row in self.sample if index < len(row) and row[index].strip()]

    @property
    def rank(self) -> tuple[int, bool]:
        """The row that names the most columns is the header, so a title or a comment is passed over."""
        return sum(map(bool, self.roles.values())), len(self.names) > 1 and not self.names[0].startswith("#")

    @property
    def used(self) -> list[int]:
        return sorted({index for found in self.roles.values() for index in found})

    @property
    def addressed(self) -> bool:
        return "source" in self.roles and "destination" in self.roles

    @property
    def from_wireshark(self) -> bool:
        return self.name("time").startswith(("frame.", "_ws.")) or {"Time", "Source"} <= {*self.names}

    @property
    def time_unit(self) -> str | None:
        if {"layer", "ndi"} <= {*self.names}:  # ns-3's PHY statistics for LTE
            return "ms"
        return _TIME_UNIT_OF.get(_split_unit(self.name("time"))[1])

    @property
    def unknown_time_unit(self) -> str:
        return _split_unknown_unit(self.name("time"))[1]

    @property
    def unit_bytes(self) -> float:
        return _BYTES_IN.get(_split_unit(self.name("size"))[1], 1)


def is_end(cell: object) -> bool:
    """Whether a cell holds a direction or an address."""
    text = str(cell).strip().lower()
    return text in (*UP, *DOWN, *SENT, *RECEIVED) or parse_address(text) is not None


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", re.sub("[\u00b5\u03bc]", "u", spaced).lower())


def plain_name(name: str) -> str:
    return "".join(_words(name))


def _split_unit(name: str) -> tuple[str, str]:
    """
    >>> _split_unit("Time (ms)"), _split_unit("length in bits"), _split_unit("ts")
    (('time', 'ms'), ('length', 'bits'), ('ts', ''))
    """
    *rest, last = _words(name) or [""]
    if last not in _TIME_UNIT_OF and last not in _BYTES_IN:
        return "".join(rest) + last, ""
    alone = last if len(last) < 2 + (last in _TIME_UNIT_OF) else "time" if last in _TIME_UNIT_OF else "bytes"
    return "".join(word for word in rest if word != "in") or alone, last


def _split_unknown_unit(name: str) -> tuple[str, str]:
    """
    >>> _split_unknown_unit("Time [jiffies]"), _split_unknown_unit("time_min"), _split_unknown_unit("Time (ms)")
    (('time', 'jiffies'), ('time', 'min'), ('time', ''))
    """
    stem, unit = _split_unit(name)
    if unit or stem in _NAMES["time"].split():
        return stem, ""
    if bracketed := re.fullmatch(r"([^(\[]+)[(\[](.+)[)\]]", name.strip()):
        return plain_name(bracketed[1]), bracketed[2]
    *rest, last = _words(name) or [""]
    return ("".join(rest), last) if last in _OTHER_TIME_UNITS.split() else (stem, "")


def _roles(names: Sequence[str], options: ReadOptions) -> dict[str, list[int]]:
    """A role that the user names and the header lacks has no columns."""
    places: dict[str, int] = {}
    for index, name in enumerate(names):
        stem, unit = _split_unit(name)
        fits = _NAMES["size"] if unit in _BYTES_IN else f"{_NAMES['time']} {_NAMES['gaps']}"
        places.setdefault(stem if stem in fits.split() else plain_name(name), index)
    roles = {}
    for role, known in _NAMES.items():
        if found := [word for word in known.split() if word in places]:
            roles[role] = [places[word] for word in (found[0], *filter(_ALTERNATIVES.fullmatch, found[1:]))]
    if ues := _ue_columns(names):
        roles["ue"] = ues[:1]
    if "gaps" in roles:
        roles.setdefault("time", roles["gaps"])
    for index, name in enumerate(names if "time" not in roles else ()):
        if _split_unknown_unit(name)[0] in _NAMES["time"].split():
            roles.setdefault("time", [index])
    if options.source_column:
        roles.pop("direction", None)
    for role in _FLAGGED:
        if (wanted := getattr(options, f"{role}_column")) is not None:
            columns = _named(str(wanted), names)
            roles = {other: found for other, found in roles.items() if found != columns or other == "gaps"}
            roles[role] = columns
    return roles


def _ue_columns(names: Sequence[str]) -> list[int]:
    found = []
    for index, words in enumerate(map(_words, names)):
        for at in range(max(len(words) - 4, 0), len(words)):
            if (match := _UE_NAME.fullmatch("".join(words[at:]))) and (
                at == 0 or match.lastgroup in _PREFIXED
            ):
                found.append((match.lastindex, index))
    return [index for _, index in sorted(found)]


def _named(wanted: str, names: Sequence[str]) -> list[int]:
    """A column by its name, or by its number from 1."""
    found = [i for i, name in enumerate(names) if name.strip() == wanted.strip()]
    found = found or [i for i, name in enumerate(names) if plain_name(name) == plain_name(wanted) != ""]
    return found[:1] or ([int(wanted) - 1] if wanted.isdecimal() and 1 <= int(wanted) <= len(names) else [])


def find_layouts(rows: Rows, options: ReadOptions, table: str) -> Iterator[Layout]:
    """A layout for each of a table's first rows that could be its header."""
    by_number = str(options.time_column).isdecimal()
    for number, names in enumerate(rows):
        is_data = any(map(NUMBER.fullmatch, names))
        if not any(names) or (is_data and number and not by_number):
            continue
        headless = is_data and by_number
        skipped = number + (not headless)
        below = [row for row in rows[skipped:] if any(row)]
        if names[0] in ("#", "%", "#fields") and below and len(below[0]) < len(names):
            names = names[1:]  # a comment mark, and no column
        names = [""] * len(names) if headless else names
        _refuse_flow_log(names, below, table)
        if (roles := _roles(names, options)).get("time"):
            gaps = roles.pop("gaps", None) == roles["time"]
            gaps = options.times == "gaps" if options.times else gaps
            yield Layout(names=names, roles=roles, gaps=gaps, skipped=skipped, sample=below[:5])


def _refuse_flow_log(names: Sequence[str], rows: Rows, table: str) -> None:
    columns = [index for index, name in enumerate(names) if _PACKET_COUNT.fullmatch(plain_name(name))]
    counts = [[int(row[i]) for i in columns if i < len(row) and row[i].strip().isdecimal()] for row in rows]
    counted = [sum(row) for row in counts if row]
    if 2 * len(counted) > len(rows) and sum(counted) > len(counted):
        raise InputError(
            f"{table} is a flow log: its rows are connections or intervals, not packets (its first {len(counted)} "
            f"rows count {sum(counted)} packets in {listed([names[i] for i in columns])}). DRX needs the time of "
            "each packet: save a pcap file instead"
        )


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:30]) for name in names[:12]) + (", ..." if len(names) > 12 else "")
