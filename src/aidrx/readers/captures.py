"""Reading a pcap or pcapng stream, a window at a time, so that memory follows packets and not bytes."""

import socket
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx._records import record, records
from aidrx.errors import InputError
from aidrx.readers import framing, headers, links, pcapdroid
from aidrx.readers.octets import Bytes
from aidrx.readers.packets import COLUMNS, Packets, counted, indexed
from aidrx.readers.signalling import WHERE_TO_CAPTURE, refuse_signalling
from aidrx.readers.streams import Stream

# Magic number: ticks in a second, and the bytes in a record's header. The last is Kuznetzov's variant.
_PCAP_MAGIC = {0xA1B2C3D4: (10**6, 16), 0xA1B23C4D: (10**9, 16), 0xA1B2CD34: (10**6, 24)}
_PCAP_HEADER_BYTES = 24
_IF_TSRESOL, _IF_TSOFFSET = 9, 14
_MAX_DESCRIPTIONS = 100_000
_BATCH_FRAMES, _MAX_EXPECTED_ROWS = 2**13, 2**22
_LINK_NAMES = {
    9: "PPP",
    187: "Bluetooth",
    189: "USB",
    201: "Bluetooth",
    220: "USB",
    227: "CAN",
    239: "NFLOG",
    249: "USB",
}
# The user-defined link types under which srsRAN and OAI save MAC, RLC, NAS, NGAP and the like.
_SIGNALLING_LINKS = range(147, 158)


def is_capture(head: bytes) -> bool:
    magic = {int.from_bytes(head[:4], "little"), int.from_bytes(head[:4], "big")}
    return not magic.isdisjoint({framing.SECTION_BLOCK, *_PCAP_MAGIC}) and len(head) >= 4


def read_capture(stream: Stream, packets: Packets) -> None:
    """Fill `packets` with the capture's timed IP packets, and count the rest."""
    _CaptureReader(stream, packets).read()


def check_usable(packets: Packets) -> None:
    """Refuse a capture that has nothing to simulate, and name the cause."""
    if not packets.records:
        raise InputError(". ".join([f"{packets.name} holds no packets", *packets.notes]))
    if not len(packets):
        causes = "; ".join(f"{count:,} {cause}" for cause, count in packets.left_out.most_common())
        lacks = "usable times" if packets.ip_packets else "IP packets that can be read"
        raise InputError(
            f"{packets.name} has no {lacks}. Of its {counted(packets.records, 'record')}: {causes}"
        )
    if len(packets) > 1 and packets.first_ns == packets.last_ns:
        raise InputError(f"{packets.name} has no usable times: all its packets have the same timestamp")
    refuse_signalling(packets)


def _unknown_link(link_type: int) -> str:
    if link_type in _SIGNALLING_LINKS:
        return (
            f"of link type {link_type}, under which srsRAN and OAI save signalling and radio frames "
            f"({WHERE_TO_CAPTURE})"
        )
    name = f" ({_LINK_NAMES[link_type]})" if link_type in _LINK_NAMES else ""
    return f"of link type {link_type}{name}, which is not supported"


class _CaptureReader:
    def __init__(self, stream: Stream, packets: Packets) -> None:
        self.stream, self.packets = stream, packets
        self.cursor = record(framing.Cursor)
        self.totals = record(headers.Totals, first_ns=2**63 - 1)
        self.interfaces: NDArray[Any] = records(framing.Interface, 1)
        self.frames = records(framing.Frame, _BATCH_FRAMES)
        self.flows: NDArray[Any] = records(headers.KeyedFlow, 256)
        self.slots = np.zeros(4 * len(self.flows), np.int32)
        self.app_names: dict[int, bytes] = {}
        self.descriptions = 0
        self.passed = 0
        """Bytes of the file that lie before the window."""

    def read(self) -> None:
        pcapng = int.from_bytes(self.stream.head[:4]) == framing.SECTION_BLOCK
        self.packets.format = "pcapng" if pcapng else "pcap"
        if not pcapng:
            self._read_pcap_header()
        walk = framing.walk_pcapng if pcapng else framing.walk_pcap
        unread = 0
        while len(data := self.stream.window(self.passed)) > unread:
            self._take(data, walk)
            self.passed, self.cursor.at, unread = self.passed + self.cursor.at, 0, len(data) - self.cursor.at
        if unread or self.stream.cut_off:
            whole = counted(self.packets.records, "whole record")
            self.packets.notes.append(f"The file is cut off; it was read up to the cut ({whole})")
        self._finish()

    def _read_pcap_header(self) -> None:
        head = self.stream.head
        if len(head) < _PCAP_HEADER_BYTES:
            raise InputError(f"{self.packets.name} is cut off inside its pcap header")
        self.cursor.big_endian = head[0] == 0xA1
        magic, major, link_type = struct.unpack_from(f"{self._order}IH14xI", head)
        if major != 2:
            raise InputError(f"{self.packets.name} has pcap version {major}; only version 2 is known")
        ticks_per_second, self.cursor.header_bytes = _PCAP_MAGIC[magic]
        self.interfaces[0] = link_type & 0xFFFF, ticks_per_second, 0  # the upper bits describe the FCS
        self.cursor.at = _PCAP_HEADER_BYTES

    @property
    def _order(self) -> str:
        return ">" if self.cursor.big_endian else "<"

    def _take(self, data: Bytes, walk: Any) -> None:
        """Read all the whole records in `data`."""
        while True:
            status = walk(data, self.cursor, self.interfaces, self.frames)
            self._decode(data, self.frames[: self.cursor.frames])
            if status == framing.NEEDS_BYTES:
                return
            if status == framing.DAMAGED:
                raise self._damaged("a record's length or interface is impossible")
            if status == framing.AT_DESCRIPTION:
                self._read_description(data[self.cursor.at :])

    def _damaged(self, cause: str) -> InputError:
        fix = (
            f". `editcap -r IN OUT 1-{self.packets.records}` keeps what comes before"
            if self.packets.records
            else ""
        )
        return InputError(
            f"{self.packets.name} is damaged at byte {self.passed + self.cursor.at:,}, "
            f"after {counted(self.packets.records, 'packet')}: {cause}{fix}"
        )

    def _read_description(self, data: Bytes) -> None:
        block, length = struct.unpack_from(f"{self._order}II", data.data)
        body = data[8 : length - 4].tobytes()
        self.descriptions += 1
        if self.descriptions > _MAX_DESCRIPTIONS:
            raise self._damaged(f"it has more than {_MAX_DESCRIPTIONS:,} sections and interfaces")
        if block == framing.CUSTOM_BLOCK:
            self.app_names |= pcapdroid.names_in_block(body, self._order)
        elif len(body) < 8:
            raise self._damaged("a section header or interface description is too short")
        elif block == framing.SECTION_BLOCK:
            if (major := struct.unpack_from(f"{self._order}H", body, 4)[0]) != 1:
                raise InputError(f"{self.packets.name} has pcapng version {major}; only version 1 is known")
            self.cursor.interfaces = 0
        else:
            if self.cursor.interfaces == len(self.interfaces):
                self.interfaces = np.concatenate(
                    [self.interfaces, self.interfaces], dtype=self.interfaces.dtype
                )
            self.interfaces[self.cursor.interfaces] = self._interface(body)
            self.cursor.interfaces += 1
        self.cursor.at += length

    def _interface(self, body: bytes) -> tuple[int, int, int]:
        ticks_per_second, offset_s, at = 10**6, 0, 8
        while at + 4 <= len(body):
            code, length = struct.unpack_from(f"{self._order}HH", body, at)
            value = body[at + 4 : at + 4 + length]
            if code == 0:
                break
            if code == _IF_TSRESOL and len(value) == 1:
                ticks_per_second = (2 if value[0] & 0x80 else 10) ** (value[0] & 0x7F)
            elif code == _IF_TSOFFSET and len(value) == 8:
                (offset_s,) = struct.unpack(f"{self._order}q", value)
            at += 4 + (length + 3 & -4)
        if ticks_per_second >= 2**63 or abs(offset_s) > framing.MAX_SECONDS:
            raise self._damaged("an interface's time resolution or offset is impossible")
        return struct.unpack_from(f"{self._order}H", body)[0], ticks_per_second, offset_s

    def _decode(self, data: Bytes, frames: NDArray[Any]) -> None:
        packets, totals = self.packets, self.totals
        packets.records += len(frames)
        if len(frames) and not len(packets):  # growing is slow while the columns are small
            expected = min(
                self.stream.size * len(frames) // (self.passed + self.cursor.at), _MAX_EXPECTED_ROWS
            )
            for name in COLUMNS:
                setattr(packets, name, np.empty(expected + expected // 8, getattr(packets, name).dtype))
        if (needed := totals.packets + len(frames)) > len(packets):
            self._resize(needed + needed // 8)
        while len(frames):
            columns = (getattr(packets, name) for name in COLUMNS)
            frames = frames[headers.decode(data, frames, totals, self.flows, self.slots, *columns) :]
            packets.check_limits(records=packets.records, flows=totals.flows + bool(len(frames)))
            if len(frames):
                self.flows.resize(2 * len(self.flows), refcheck=False)
                self.slots = np.zeros(4 * len(self.flows), np.int32)
                headers.fill_slots(self.flows[: totals.flows], self.slots)

    def _resize(self, rows: int) -> None:
        for name in COLUMNS:
            getattr(self.packets, name).resize(rows, refcheck=False)  # in place: no second copy

    def _finish(self) -> None:
        packets, totals = self.packets, self.totals
        self._resize(totals.packets)
        for name in ("ip_packets", "tunnelled_packets", "wire_bytes", "first_ns", "last_ns"):
            setattr(packets, name, int(getattr(totals, name)))
        no_ip = dict(zip(links.CAUSES, totals.no_ip, strict=True))
        dissector = int(totals.link.dissector).to_bytes(8, "little").decode(errors="ignore").strip("\0")
        unreadable = {
            "encrypted 802.11 (decrypt it first, as with airdecap-ng)": no_ip[links.ENCRYPTED],
            _unknown_link(totals.unknown_link_type): no_ip[links.UNKNOWN_LINK],
            f"exported PDUs such as {dissector!r}, which hold signalling or radio frames "
            f"({WHERE_TO_CAPTURE})": no_ip[links.NOT_USER_PDU],
            "without a timestamp (pcapng simple packet blocks)": totals.untimed,
            "with an impossible timestamp": totals.impossible_times,
        }
        ordinary = {
            "not IP, or cut before the addresses": no_ip[links.NOT_IP],
            "GTP-U with no IP packet inside, as in an echo or on F1-U (N3 has the IP packets)": no_ip[
                links.NO_IP_IN_TUNNEL
            ],
        }
        for cause, count in (ordinary | unreadable).items():
            if count:
                packets.left_out[cause] = int(count)
            if count and cause in unreadable:
                packets.notes.append(f"Left out {count:,} of {counted(packets.records, 'record')}: {cause}")
        keyed = self.flows[: totals.flows]
        self._name_hosts(keyed)
        if keyed["flow"]["app"].any():
            self._name_apps(keyed)

    def _name_apps(self, keyed: NDArray[Any]) -> None:
        apps, first, of_flow = np.unique(keyed["flow"]["app"], return_index=True, return_inverse=True)
        names = [
            pcapdroid.app_name(app, self.app_names.get(app) or in_trailer.tobytes())
            for app, in_trailer in zip(apps.tolist(), keyed["app_name"][first], strict=True)
        ]
        self.packets.apps, of_app = indexed(names)
        self.packets.flows["app"] = of_app[of_flow]

    def _name_hosts(self, keyed: NDArray[Any]) -> None:
        words = np.stack([keyed["ends"][name] for name in headers.Addresses.__annotations__], axis=1)
        addresses, index = np.unique(words.astype(">i8").view("V16").ravel(), return_inverse=True)
        mapped = bytes(10) + b"\xff\xff"
        self.packets.hosts = [
            socket.inet_ntoa(raw[12:]) if raw.startswith(mapped) else socket.inet_ntop(socket.AF_INET6, raw)
            for raw in addresses.tolist()
        ]
        self.packets.flows = keyed["flow"]
        self.packets.flows["source"], self.packets.flows["destination"] = index[0::2], index[1::2]
