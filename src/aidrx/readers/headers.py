"""Reading the IP, TCP, UDP and GTP-U headers of frames into columns and flows."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline, kernel
from aidrx.readers import pcapdroid
from aidrx.readers.framing import NO_TIME, Frame
from aidrx.readers.links import CAUSES, NO_IP_IN_TUNNEL, NOT_IP, UNKNOWN_LINK, Link, find_ip
from aidrx.readers.octets import Bytes, ahead, mix, u8, u16, u32
from aidrx.readers.packets import (
    ACCEPTS,
    ACKS,
    BARE_ACK,
    DATA,
    DNS_PORT,
    INBOUND,
    NUMBERED,
    OPENS,
    OUTBOUND,
    SCTP,
    TCP,
    UDP,
    Flow,
)

IPV4_MAPPED = 0xFFFF << 32  # RFC 4291 2.5.5.2: an IPv4 address as the low half of an IPv6 one
_GTP_PORT, _G_PDU, _PDU_SESSION_CONTAINER = 2152, 255, 0x85  # TS 29.281 4.4.2, 6.1 and 5.2.1
_IPV6_OPTIONS, _IPV6_FRAGMENT = (0, 43, 60), 44
_FIN, _SYN, _RST, _ACK = 1, 2, 4, 16
_MAX_ACK_STEP = 2**24  # an assumption: a longer step is that of a new connection on the same ports


class Addresses:
    """A flow's ends, 64 bits at a time."""

    source_high: int
    source_low: int
    destination_high: int
    destination_low: int


class Header:
    ends: Addresses
    protocol: int
    hop_limit: int
    ip_bytes: int
    identification: int
    payload_at: int
    payload_bytes: int
    later_fragment: bool


class KeyedFlow:
    hashed: int
    ends: Addresses
    flow: Flow
    highest_ack: int
    """Plus 1, so that 0 is none."""
    app_name: Annotated[NDArray[np.uint8], pcapdroid.NAME_BYTES]


class Totals:
    """Counts over the whole file, and the scratch records of the packet in hand."""

    packets: int
    flows: int
    ip_packets: int
    tunnelled_packets: int
    wire_bytes: int
    first_ns: int
    last_ns: int
    no_ip: Annotated[NDArray[np.int64], len(CAUSES)]
    """Frames without an IP packet, for each of the causes."""
    unknown_link_type: int
    untimed: int
    impossible_times: int
    link: Link
    header: Header
    tunnel: int
    hop_from: int
    hop_to: int
    app: int
    has_trailer: bool


@inline
def _u64(frame: Bytes, at: int) -> int:
    return u32(frame, at) << 32 | u32(frame, at + 4)


@inline
def _has_ip(frame: Bytes, at: int) -> bool:
    first = u8(frame, at)
    return (0x45 <= first <= 0x4F and at + 20 <= len(frame)) or (first >> 4 == 6 and at + 40 <= len(frame))


@inline
def _read_ip(frame: Bytes, at: int, wire_bytes: int, header: Header) -> None:
    """RFC 791 and RFC 8200. With segmentation offload the length may be 0, and the frame's stands in."""
    ends = header.ends
    if u8(frame, at) >> 4 == 4:
        ends.source_high, ends.source_low = 0, IPV4_MAPPED | u32(frame, at + 12)
        ends.destination_high, ends.destination_low = 0, IPV4_MAPPED | u32(frame, at + 16)
        length, payload, protocol = u16(frame, at + 2), at + 4 * (u8(frame, at) & 15), u8(frame, at + 9)
        header.identification, header.hop_limit = u32(frame, at + 4), u8(frame, at + 8)
        header.later_fragment = header.identification & 0x1FFF != 0
    else:
        ends.source_high, ends.source_low = _u64(frame, at + 8), _u64(frame, at + 16)
        ends.destination_high, ends.destination_low = _u64(frame, at + 24), _u64(frame, at + 32)
        length, payload, protocol = u16(frame, at + 4), at + 40, u8(frame, at + 6)
        length += 40 if length else 0
        header.identification, header.later_fragment, header.hop_limit = 0, False, u8(frame, at + 7)
        while payload < len(frame) and (protocol in _IPV6_OPTIONS or protocol == _IPV6_FRAGMENT):
            step = 8 if protocol == _IPV6_FRAGMENT else 8 + 8 * u8(frame, payload + 1)
            if protocol == _IPV6_FRAGMENT:
                header.identification = _u64(frame, payload)
                header.later_fragment = u16(frame, payload + 2) >> 3 != 0
            protocol, payload = u8(frame, payload), payload + step
            if header.later_fragment:
                break
    header.ip_bytes = length if length else max(wire_bytes - at, 1)
    header.protocol, header.payload_at = protocol, payload
    header.payload_bytes = header.ip_bytes - (payload - at)


@inline
def _enter_tunnel(frame: Bytes, gtp: int, hop_from: int, hop_to: int, totals: Totals) -> int:
    """Where the user's packet starts, if a GTP-U header at `gtp` is that of data (TS 29.281 5); else 0."""
    flags = u8(frame, gtp)
    if flags >> 4 != 3 or u8(frame, gtp + 1) != _G_PDU:
        return 0
    at, link_flag = gtp + (12 if flags & 7 else 8), 0
    while flags & 4 and u8(frame, at - 1) and u8(frame, at):
        if u8(frame, at - 1) == _PDU_SESSION_CONTAINER:  # TS 38.415 5.5.3.1: PDU type 0 is downlink
            link_flag = OUTBOUND if u8(frame, at + 1) >> 4 == 1 else INBOUND
        at += 4 * u8(frame, at)
    if not _has_ip(frame, at):
        return 0
    totals.tunnelled_packets += 1
    totals.hop_from, totals.hop_to = hop_from, hop_to
    totals.tunnel = mix(mix(0, hop_to), u32(frame, gtp + 4)) | 1
    link = totals.link
    link.vantage = mix(mix(link.vantage + (link.link_flag << 20), hop_from), totals.tunnel)
    link.link_flag, link.source_mac, link.destination_mac = link_flag, 0, 0
    return at


@inline
def _inner_packet(frame: Bytes, totals: Totals) -> int:
    """Where the user's packet starts, if the IP header in hand is that of a GTP-U tunnel; else 0.

    The first fragment of an outer packet holds the inner header, which is all that is needed.
    """
    header, udp, ends = totals.header, totals.header.payload_at, totals.header.ends
    if (
        header.protocol != UDP
        or header.later_fragment
        or _GTP_PORT not in (u16(frame, udp), u16(frame, udp + 2))
    ):
        return 0
    hop_from = ends.source_high * 31 + ends.source_low
    return _enter_tunnel(frame, udp + 8, hop_from, ends.destination_high * 31 + ends.destination_low, totals)


@inline
def _read_frame(data: Bytes, frame: Frame, totals: Totals) -> bool:
    """Leave the innermost IP header in `totals`, or count why the frame is of no use."""
    link = totals.link
    link.link_flag, link.vantage, link.source_mac, link.destination_mac = (
        frame.link_flag,
        frame.interface,
        0,
        0,
    )
    totals.tunnel = totals.hop_from = totals.hop_to = link.interface_kind = 0
    link.bare_gtp, totals.app = False, frame.app
    totals.wire_bytes += frame.wire_bytes
    if frame.time_ns >= 0:
        totals.first_ns = min(totals.first_ns, frame.time_ns)
        totals.last_ns = max(totals.last_ns, frame.time_ns)
    at = find_ip(data, frame.link_type, link)
    if link.bare_gtp:
        at = _enter_tunnel(data, at, 0, 0, totals) or NO_IP_IN_TUNNEL
    if not _has_ip(data, at):
        totals.no_ip[NOT_IP - min(at, NOT_IP)] += 1
        if at == UNKNOWN_LINK:
            totals.unknown_link_type = frame.link_type
        return False
    totals.ip_packets += 1
    while True:
        _read_ip(data, at, frame.wire_bytes, totals.header)
        inner = 0 if totals.tunnel else _inner_packet(data, totals)
        if not inner:
            break
        at = inner
    surplus_bytes = frame.wire_bytes - at - totals.header.ip_bytes
    totals.has_trailer = pcapdroid.is_trailer(surplus_bytes) and not link.source_mac | link.destination_mac
    if totals.has_trailer:
        totals.app = pcapdroid.app_in_trailer(data)
    if frame.time_ns == NO_TIME:
        totals.untimed += 1
    elif frame.time_ns < 0:
        totals.impossible_times += 1
    return frame.time_ns >= 0


@inline
def _flow_index(
    frame: Bytes, totals: Totals, ports: int, flows: NDArray[Any], slots: NDArray[np.int32]
) -> int:
    """Find or add the flow of the packet in hand. `slots` is an open hash table of indices plus 1."""
    ends, link, protocol = totals.header.ends, totals.link, totals.header.protocol
    vantage = link.vantage + (link.link_flag << 20)
    hashed = mix(mix(ends.source_low, ports << 8 | protocol), ends.source_high + vantage)
    hashed = mix(mix(hashed, ends.destination_low), ends.destination_high + totals.app)
    slot = hashed & (len(slots) - 1)
    while slots[slot]:
        known = flows[slots[slot] - 1]
        if (
            known.hashed == hashed
            and known.ends.source_low == ends.source_low
            and known.ends.destination_low == ends.destination_low
        ):
            return int(slots[slot] - 1)
        slot = (slot + 1) & (len(slots) - 1)
    added = flows[totals.flows]
    totals.flows += 1
    slots[slot], added.hashed = totals.flows, hashed
    added.ends.source_high, added.ends.source_low = ends.source_high, ends.source_low
    added.ends.destination_high, added.ends.destination_low = ends.destination_high, ends.destination_low
    flow = added.flow
    flow.protocol, flow.source_port, flow.destination_port = protocol, ports >> 16, ports & 0xFFFF
    flow.vantage, flow.link_flag, flow.interface_kind = vantage, link.link_flag, link.interface_kind
    flow.hop_limit, flow.app = totals.header.hop_limit, totals.app
    if totals.has_trailer and totals.app:
        pcapdroid.copy_trailer_name(frame, added.app_name)
    flow.source_mac, flow.destination_mac = link.source_mac, link.destination_mac
    flow.tunnel, flow.hop_from, flow.hop_to = totals.tunnel, totals.hop_from, totals.hop_to
    return totals.flows - 1


@inline
def _count_acknowledged(keyed: KeyedFlow, number: int, flags: int) -> None:
    step = ahead(number, keyed.highest_ack - 1)
    if not flags & _ACK:
        keyed.highest_ack = 0
    elif flags & _SYN or not keyed.highest_ack or abs(step) > _MAX_ACK_STEP:
        keyed.highest_ack = number + 1
    elif step > 0:
        keyed.highest_ack = number + 1
        keyed.flow.acknowledged_bytes += step


@kernel
def fill_slots(flows: NDArray[Any], slots: NDArray[np.int32]) -> None:
    for index in range(len(flows)):
        slot = flows[index].hashed & (len(slots) - 1)
        while slots[slot]:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = index + 1


@kernel
def decode(
    data: Bytes,
    frames: NDArray[Any],
    totals: Totals,
    flows: NDArray[Any],
    slots: NDArray[np.int32],
    time_ns: NDArray[np.int64],
    size_bytes: NDArray[np.int32],
    flow_of: NDArray[np.int32],
    kinds: NDArray[np.uint8],
    sequence_end: NDArray[np.uint32],
    acknowledged: NDArray[np.uint32],
    data_bytes: NDArray[np.uint16],
    digest: NDArray[np.uint32],
) -> int:
    """Append the frames' IP packets to the columns. It returns how many it took before `flows` was full."""
    header = totals.header
    for position in range(len(frames)):
        if totals.flows == len(flows):
            return position
        frame = frames[position]
        octets = data[frame.start : frame.end]
        if not _read_frame(octets, frame, totals):
            continue
        payload = octets[header.payload_at : header.payload_at + max(header.payload_bytes, 0)]
        has_ports = header.protocol in (TCP, UDP, SCTP) and not header.later_fragment
        ports, sequence, acknowledgement = u32(payload, 0), u32(payload, 4), u32(payload, 8)
        index = _flow_index(octets, totals, ports if has_ports else 0, flows, slots)
        flow, row, kind, length = flows[index].flow, totals.packets, 0, 0
        if has_ports and header.protocol == TCP and len(payload) >= 14:  # RFC 9293 3.1
            flags = u8(payload, 13)
            length = max(header.payload_bytes - 4 * (u8(payload, 12) >> 4), 0)
            length += (flags & _FIN) + (flags & _SYN) // _SYN
            kind = NUMBERED | (ACKS if flags & _ACK else 0)
            kind |= 0 if flags & _RST else DATA if length else BARE_ACK
            if flags & _SYN:
                kind |= ACCEPTS if flags & _ACK else OPENS
            flow.sent_bytes += length
            _count_acknowledged(flows[index], acknowledgement, flags)
        flow.packets += 1
        flow.opens += kind & OPENS != 0
        # RFC 1035 4.1.1: a query's QR bit is 0. It tells apart two ends that both use port 53.
        flow.asks += flow.destination_port == DNS_PORT and (
            flow.source_port != DNS_PORT or u8(payload, 10) < 128
        )
        time_ns[row], flow_of[row], kinds[row] = frame.time_ns, index, kind
        size_bytes[row] = (
            header.ip_bytes if totals.tunnel or totals.has_trailer else frame.wire_bytes or len(octets)
        )
        sequence_end[row], acknowledged[row] = sequence + length, acknowledgement
        data_bytes[row] = min(length, 0xFFFF)
        fields = mix(header.identification, header.ip_bytes << 32 | ports)
        digest[row] = mix(mix(fields, sequence << 32 | acknowledgement), _u64(payload, 12))
        totals.packets += 1
    return len(frames)
