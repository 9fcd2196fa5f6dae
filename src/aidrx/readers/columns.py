"""Telling what a table's columns hold, from their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from aidrx.errors import InputError
from aidrx.readers.evidence import parse_address
from aidrx.readers.options import ReadOptions

_UNITS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millis millisecond milliseconds",
    "us": "us usec micros microsecond microseconds",
    "ns": "ns nsec nanos nanosecond nanoseconds",
}
_UNIT_OF = {word: unit for unit, words in _UNITS.items() for word in words.split()}

# Names in order of preference, in lower case and without punctuation: ours, Wireshark's, tshark's, others'.
_NAMES = {
    "time": "time frametimeepoch frametimerelative wscoltime wscolclstime timestamp ts t epoch epochtime "
    "timeepoch reltime relativetime timerelative arrival arrivaltime packettime datetime utctime "
    "absolutetime frametimeutc frametime unixtime elapsed elapsedtime",
    "gaps": "frametimedeltadisplayed frametimedelta deltatime timedelta delta gap iat interarrival "
    "interarrivaltime",
    "date": "date",
    "size": "bytes sizebytes length framelen wscollength wscolpacketlength size len packetsize packetlength "
    "pktsize pktlen lengthbytes packetbytes packetsizebytes packetlengthbytes sizeb framelength iplen",
    "direction": "direction dir link uplink isuplink downlink isdownlink",
    "source": "source src ipsrc ipv6src wscolsource wscoldefsrc srcip sourceip srcaddr sourceaddress "
    "ipsource from",
    "destination": "destination dst ipdst ipv6dst wscoldestination wscoldefdst dstip destinationip dstaddr "
    "dest destip destinationaddress ipdestination to",
    "source_port": "sourceport srcport sport tcpsrcport udpsrcport",
    "destination_port": "destinationport dstport dport destport tcpdstport udpdstport",
    "protocol": "protocol wscolprotocol proto ipproto",
    "info": "info wscolinfo",
    "app": "appname app application flow",
    "number": "no framenumber wscolno",
    "answers": "answersrow",
    "local": "localack",
}
# tshark fills one of these columns and leaves the other empty.
_ALTERNATIVES = re.compile(r"ip(v6)?(src|dst)|(tcp|udp)(src|dst)port")
UP = ("ul", "up", "uplink", "upload", "upstream", "u", "out", "outbound", "outgoing", "sent", "tx")
DOWN = (
    "dl",
    "down",
    "downlink",
    "download",
    "downstream",
    "d",
    "in",
    "inbound",
    "incoming",
    "received",
    "rx",
)
_FLAGGED = ("time", "size", "direction", "source", "destination")


@dataclass(frozen=True, kw_only=True)
class Layout:
    names: Sequence[str]
    roles: dict[str, list[int]]
    """For each role that is filled, its columns. The first that has a value in a row counts."""
    time_unit: str | None
    gaps: bool

    def name(self, role: str) -> str:
        return self.names[self.roles[role][0]].strip()

    def check_unused(self, sample: Sequence[Sequence[object]], table: str) -> None:
        """Refuse to take every packet for downlink if a column of unknown name seems to say otherwise."""
        if "direction" in self.roles or {"source", "destination"} <= self.roles.keys():
            return
        for index, name in enumerate(self.names):
            cells = [row[index] for row in sample if index < len(row)]
            if cells and all(map(is_end, cells)):
                raise InputError(
                    f"{table}: column {name or index + 1!r} seems to hold directions or addresses. Name it with "
                    "--direction-column, or name --source-column and --destination-column"
                )


def is_end(cell: object) -> bool:
    """Whether a cell holds a direction or an address."""
    text = str(cell).strip().lower()
    return text in (*UP, *DOWN) or parse_address(text) is not None


def plain_name(name: str) -> str:
    return "".join(_words(name))


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", re.sub("[\u00b5\u03bc]", "u", spaced).lower())


def _without_unit(name: str) -> tuple[str, str | None]:
    """
    >>> _without_unit("Time (ms)"), _without_unit("time in seconds"), _without_unit("ts")
    (('time', 'ms'), ('time', 's'), ('ts', None))
    """
    words = _words(name)
    if not words or words[-1] not in _UNIT_OF:
        return "".join(words), None
    stem = "".join(word for word in words[:-1] if word != "in")
    return stem or ("time" if len(words[-1]) > 2 else words[-1]), _UNIT_OF[words[-1]]


def find_layout(names: Sequence[str], options: ReadOptions, table: str) -> Layout | None:
    """The layout, if `names` is a header with a time column."""
    plain, stems = [plain_name(name) for name in names], [_without_unit(name)[0] for name in names]
    roles = {}
    for role, known in _NAMES.items():
        keys = stems if role in ("time", "gaps") else plain
        found = [index for word in known.split() for index, key in enumerate(keys) if key == word]
        if found:
            roles[role] = found[:1] + [i for i in found[1:] if _ALTERNATIVES.fullmatch(plain[i])]
    gaps = "time" not in roles and "gaps" in roles
    if gaps:
        roles["time"] = roles["gaps"]
    missing = []
    for role in _FLAGGED:
        if (wanted := getattr(options, f"{role}_column")) is not None:
            index = _named(str(wanted), names)
            roles = {other: found for other, found in roles.items() if found != index or other == "gaps"}
            roles[role] = index
            missing += [] if index else [f"--{role}-column {wanted}"]
    if not roles.get("time"):
        return None
    if missing:
        raise InputError(f"{table} has no column for {missing[0]}. Its columns are {listed(names)}")
    gaps = roles.pop("gaps", None) == roles["time"]
    if options.source_column and not options.direction_column:
        roles.pop("direction", None)
    unit = options.time_unit or _without_unit(names[roles["time"][0]])[1]
    return Layout(
        names=names, roles=roles, time_unit=unit, gaps=options.times == "gaps" if options.times else gaps
    )


def _named(wanted: str, names: Sequence[str]) -> list[int]:
    """A column by its name, or by its number from 1."""
    found = [i for i, name in enumerate(names) if name.strip() == wanted.strip()]
    found = found or [i for i, name in enumerate(names) if plain_name(name) == plain_name(wanted) != ""]
    return found[:1] or ([int(wanted) - 1] if wanted.isdecimal() and 1 <= int(wanted) <= len(names) else [])


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:30]) for name in names[:12]) + (", ..." if len(names) > 12 else "")
