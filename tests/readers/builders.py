"""Packets and capture files, put together byte by byte from their specifications."""

import ipaddress
import struct
import zlib

PHONE, PHONE6, SERVER, SERVER6 = "10.0.0.2", "2001:db8:1::2", "198.51.100.7", "2001:db8:2::7"
EPOCH_NS = 1_700_000_000 * 10**9
MS = 10**6
MODEM, WIRED, TUN = 519, 1, 0xFFFE  # Linux's hardware types
FIN, SYN, RST, ACK = 1, 2, 4, 16


def ip(source, destination, protocol, payload, identification=0, fragment=0, hop_limit=64):
    source, destination = ipaddress.ip_address(source), ipaddress.ip_address(destination)
    if source.version == 6:
        head = struct.pack(">IHBB", 6 << 28, len(payload), protocol, hop_limit)
    else:
        head = struct.pack(
            ">BBHHHBBH", 0x45, 0, 20 + len(payload), identification, fragment, hop_limit, protocol, 0
        )
    return head + source.packed + destination.packed + payload


def udp(source, destination, data=20, ports=(5000, 5002), **fields):
    data = bytes(data)
    return ip(source, destination, 17, struct.pack(">HHHH", *ports, 8 + len(data), 0) + data, **fields)


def tcp(source, destination, data=0, *, seq=0, ack=0, flags=ACK, port=50000, ports=None):
    """The phone has `port`, and its peer 443."""
    ports = ports or ((port, 443) if source in (PHONE, PHONE6) else (443, port))
    head = struct.pack(">HHIIBBHHH", *ports, seq % 2**32, ack % 2**32, 0x50, flags, 65535, 0, 0)
    return ip(source, destination, 6, head + bytes(data))


def gtp(inner, source, destination, teid, pdu_type=None):
    """With a `pdu_type`, it has a UDP port extension header and then a PDU session container."""
    more = b"" if pdu_type is None else bytes([0, 0, 0, 0x40, 1, 8, 104, 0x85, 1, pdu_type << 4, 9, 0])
    head = struct.pack(">BBHI", 0x34 if more else 0x30, 255, len(more + inner), teid)
    return udp(source, destination, head + more + inner, (2152, 2152))


def _is_six(packet):
    return packet[0] >> 4 == 6


def _ethertype(packet):
    return b"\x86\xdd" if _is_six(packet) else b"\x08\x00"


def ethernet(packet, up, tags=b"", station=2):
    ends = [bytes([2, 0, 0, 0, 0, 1]), bytes([2, 0, 0, 0, 0, station])]
    return b"".join(ends if up else ends[::-1]) + tags + _ethertype(packet) + packet


def sll(packet, outbound, hardware=MODEM):
    return struct.pack(">HHH8x", 4 * outbound, hardware, 0) + _ethertype(packet) + packet


def sll2(packet, outbound, hardware=MODEM):
    return _ethertype(packet) + struct.pack(">HIHBB8x", 0, hardware % 7, hardware, 4 * outbound, 0) + packet


def exported_pdu(dissector, payload):
    """Link type 252: an address tag, the dissector's name padded as srsRAN does, and the end of the tags."""
    name = dissector + bytes(4 - len(dissector) % 4)
    return struct.pack(">HH4xHH", 20, 4, 12, len(name)) + name + bytes(4) + payload


def with_trailer(packet, uid, app):
    """PCAPdroid's frame in a pcap file."""
    frame = _padded(bytes(12) + _ethertype(packet) + packet) + struct.pack(">Ii20s", 0x01072021, uid, app)
    return frame + struct.pack("<I", zlib.crc32(frame))


def _wifi(packet, up):
    station, access_point, router = (bytes([2, 0, 0, 0, 0, n]) for n in (2, 3, 1))
    ends = access_point + station + router if up else station + access_point + router
    snap = b"\xaa\xaa\x03\0\0\0" + _ethertype(packet)
    return bytes([0x88, 1 if up else 2, 0, 0]) + ends + bytes(4) + snap + packet


def _pktap(packet, up):
    return struct.pack("<III24sI68x", 108, 1, 12, b"pdp_ip0", 2 if up else 1) + packet


def _pppoe(packet, up):
    session = struct.pack(">HBBHHH", 0x8864, 0x11, 0, 1, len(packet) + 2, 0x57 if _is_six(packet) else 0x21)
    return ethernet(packet, up)[:12] + session + packet


# Name: the link type, and how it frames a packet that is uplink or not.
LINKS = {
    "ethernet": (1, ethernet),
    "vlan": (1, lambda p, up: ethernet(p, up, b"\x81\x00\x00\x07")),
    "qinq": (1, lambda p, up: ethernet(p, up, b"\x88\xa8\x00\x07\x81\x00\x00\x08")),
    "mpls": (1, lambda p, up: ethernet(p, up)[:12] + b"\x88\x47\x00\x10\x00\x40\x00\x20\x01\x40" + p),
    "pppoe": (1, _pppoe),
    "sll": (113, sll),
    "sll2": (276, sll2),
    "raw": (101, lambda p, up: p),
    "null": (0, lambda p, up: struct.pack("<I", 30 if _is_six(p) else 2) + p),
    "loop": (108, lambda p, up: struct.pack(">I", 24 if _is_six(p) else 2) + p),
    "pktap": (258, _pktap),
    "wifi": (105, _wifi),
    "radiotap": (127, lambda p, up: struct.pack("<BBHI", 0, 0, 8, 0) + _wifi(p, up)),
}


def pcap(frames, link_type=101, order="<", nanoseconds=True, snap=None):
    """`frames` are (time in ns from the epoch above, bytes)."""
    magic, tick_ns = (0xA1B23C4D, 1) if nanoseconds else (0xA1B2C3D4, 1000)
    parts = [struct.pack(f"{order}IHHiIII", magic, 2, 4, 0, 0, snap or 2**18, link_type)]
    for time_ns, frame in frames:
        seconds, rest = divmod(EPOCH_NS + time_ns, 10**9)
        kept = frame[:snap]
        parts += [struct.pack(f"{order}IIII", seconds, rest // tick_ns, len(kept), len(frame)), kept]
    return b"".join(parts)


def _padded(data):
    return data + bytes(-len(data) % 4)


def block(kind, body, order="<"):
    length = struct.pack(f"{order}I", len(_padded(body)) + 12)
    return struct.pack(f"{order}I", kind) + length + _padded(body) + length


def option(code, value, order="<"):
    return struct.pack(f"{order}HH", code, len(value)) + _padded(value)


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link_type=101, order="<", resolution=9, offset_s=0):
    options = option(9, bytes([resolution]), order) + option(14, struct.pack(f"{order}q", offset_s), order)
    return block(1, struct.pack(f"{order}HHI", link_type, 0, 0) + options + bytes(4), order)


def packet_block(ticks, frame, order="<", interface=0, direction=0, snap=None, comment=b"odd"):
    kept = frame[:snap]
    head = struct.pack(f"{order}IIIII", interface, *divmod(ticks, 2**32), len(kept), len(frame))
    options = option(1, comment, order) + option(2, struct.pack(f"{order}I", direction), order) + bytes(4)
    return block(6, head + _padded(kept) + options, order)


def app_block(uid, package, app, order="<"):
    """PCAPdroid's custom block that names an app."""
    head = struct.pack(f"{order}IHBxiBB", 62652, 1, 1, uid, len(package), len(app))
    return block(0xBAD, head + package + app, order)


def pcapng(frames, link_type=101, order="<", snap=None):
    """Two sections of opposite byte order, each with an idle interface, a time offset and an unknown block."""
    parts, middle = [], len(frames) // 2
    for half, way in ((frames[:middle], order), (frames[middle:], "<" if order == ">" else ">")):
        parts += [section(way), interface(1, way, 6), interface(link_type, way, 9, EPOCH_NS // 10**9)]
        parts += [block(0x80000001, b"local use", way)]
        parts += [packet_block(time_ns, frame, way, interface=1, snap=snap) for time_ns, frame in half]
    return b"".join(parts)


def session(client, server, requests=4, ports=(50000, 443), start_ns=0):
    """A handshake and then requests, 40 ms from a server. Each is (time, packet, whether the client sends it).

    The client sends 2 packets and 2 more a request, of 30 bytes of data. It gets 1, and 1 a request, of 120.
    """
    steps = [(0, True, 0, 0, 0, SYN), (40, False, 0, 0, 1, SYN | ACK), (41, True, 0, 1, 1, ACK)]
    for n in range(requests):
        at, sent, got = 200 + 400 * n, 1 + 30 * n, 1 + 120 * n
        steps += [
            (at, True, 30, sent, got, ACK),
            (at + 40, False, 120, got, sent + 30, ACK),
            (at + 41, True, 0, sent + 30, got + 120, ACK),
        ]
    rows = []
    for ms, up, data, seq, ack, flags in steps:
        way = 1 if up else -1
        packet = tcp(*(client, server)[::way], data, seq=seq, ack=ack, flags=flags, ports=ports[::way])
        rows.append((start_ns + ms * MS, packet, up))
    return rows


def spaced(packets, gap_ns=10 * MS):
    return [(index * gap_ns, packet) for index, packet in enumerate(packets)]
