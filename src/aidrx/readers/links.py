"""From the start of a frame to its IP header. Link types are those of tcpdump.org/linktypes.html."""

from aidrx._jit import inline
from aidrx.readers.octets import Bytes, u8, u16, u32
from aidrx.readers.packets import INBOUND, OUTBOUND, RADIO_INTERFACE, VIRTUAL_INTERFACE

# Why a frame has no IP header to give.
NOT_IP, ENCRYPTED, UNKNOWN_LINK, NOT_USER_PDU, NO_IP_IN_TUNNEL = CAUSES = -1, -2, -3, -4, -5

_NULL, _ETHERNET, _WIFI, _LOOP, _SLL, _RADIOTAP, _PPI, _SLL2 = 0, 1, 105, 108, 113, 127, 192, 276
_PKTAP, _PKTAP_AS_USER2 = 258, 149
_GTP_AS_USER9, _EXPORTED_PDU = 156, 252  # srsRAN's older and newer forms, in its lib/pcap
RAW_IP = 101
_RAW_TYPES = (RAW_IP, 12, 14, 228, 229)  # 12 and 14 are DLT_RAW's values on Linux and OpenBSD

_IPV4, _IPV6, _PPPOE = 0x0800, 0x86DD, 0x8864
_VLAN_TYPES, _MPLS_TYPES = (0x8100, 0x88A8, 0x9100), (0x8847, 0x8848)
_SNAP = 0xAAAA0300  # RFC 1042

# Linux's ARPHRD values. Modems are RAWIP, which older Android kernels number 530.
_MODEM_HARDWARE, _TUNNEL_HARDWARE = (519, 530), (0xFFFE, 768, 769, 776, 778, 823)
_DISSECTOR_NAME_TAG = 12  # Wireshark's wsutil/exported_pdu_tlvs.h
_GTP_NAME = int.from_bytes(b"gtp", "little")
_IP_NAMES = tuple(int.from_bytes(name, "little") for name in (b"ip", b"ipv4", b"ipv6"))


class Link:
    """What the link layer says of a packet."""

    link_flag: int
    vantage: int
    source_mac: int
    destination_mac: int
    interface_kind: int
    bare_gtp: bool
    """A GTP-U header comes next, with no IP or UDP header before it."""
    dissector: int
    """The first letters of the protocol that an exported PDU last named, as a little-endian number."""


@inline
def _mac(frame: Bytes, at: int) -> int:
    return u32(frame, at) << 16 | u16(frame, at + 4)


@inline
def _after_ethertype(frame: Bytes, ethertype: int, at: int) -> int:
    while ethertype in _VLAN_TYPES:
        ethertype, at = u16(frame, at + 2), at + 4
    if ethertype <= 1500 and u32(frame, at) == _SNAP:  # IEEE 802.3 has a length in the type's place
        ethertype, at = u16(frame, at + 6), at + 8
    if ethertype in _MPLS_TYPES:
        while at < len(frame) and not u8(frame, at + 2) & 1:  # RFC 3032 2.1: bottom of stack
            at += 4
        return at + 4
    if ethertype == _PPPOE and u16(frame, at + 6) in (0x21, 0x57):
        return at + 8
    return at if ethertype in (_IPV4, _IPV6) else NOT_IP


@inline
def _wifi_payload(frame: Bytes, at: int, link: Link) -> int:
    """IEEE 802.11-2020 9.3.2.1. A station's frames go to the distribution system, so they are outbound."""
    control, flags = u8(frame, at), u8(frame, at + 1)
    if control & 0x4F != 0x08:  # not data, or a subtype that carries none
        return NOT_IP
    if flags & 0x40:
        return ENCRYPTED
    link.interface_kind = RADIO_INTERFACE
    to_ds, from_ds = flags & 1, flags >> 1 & 1
    link.link_flag = 0 if to_ds == from_ds else OUTBOUND if to_ds else INBOUND
    link.vantage += (flags & 0x08) << 24  # a retry is a second sight of the packet
    link.destination_mac = _mac(frame, at + (16 if to_ds else 4))
    link.source_mac = _mac(frame, at + (16 if from_ds else 10))
    payload = at + (30 if to_ds and from_ds else 24)
    if control & 0x80:  # QoS control, then perhaps HT control and an A-MSDU subframe header
        payload += 2 + (4 if flags & 0x80 else 0) + (14 if u8(frame, payload) & 0x80 else 0)
    if u32(frame, payload) != _SNAP:
        payload += 2  # some drivers pad the header to four bytes
    return payload + 8 if u32(frame, payload) == _SNAP else NOT_IP


@inline
def _exported_payload(frame: Bytes, link: Link) -> int:
    """Tags with lengths come first, up to the tag 0. One names the protocol of what follows them."""
    at = link.dissector = 0
    while u16(frame, at):
        length = u16(frame, at + 2)
        if u16(frame, at) == _DISSECTOR_NAME_TAG:
            link.dissector = 0
            for index in range(min(length, 7)):
                link.dissector |= u8(frame, at + 4 + index) << 8 * index
        at += 4 + length
    link.bare_gtp = link.dissector == _GTP_NAME
    return at + 4 if link.bare_gtp or link.dissector in _IP_NAMES else NOT_USER_PDU


@inline
def find_ip(frame: Bytes, link_type: int, link: Link) -> int:
    """Where the IP header should start, or why there is none. It adds what it learns to `link`."""
    at = 0
    if link_type in (_PKTAP, _PKTAP_AS_USER2):
        at, link_type, link.link_flag = u32(frame, 0, False), u32(frame, 8, False), u32(frame, 36, False) & 3
        link.interface_kind = RADIO_INTERFACE  # Apple's devices are no part of a core network
    if link_type == _ETHERNET:
        link.destination_mac, link.source_mac = _mac(frame, at), _mac(frame, at + 6)
        ethertype, at = u16(frame, at + 12), at + 14
    elif link_type in _RAW_TYPES:
        return at
    elif link_type in (_SLL, _SLL2):
        if link_type == _SLL:
            hardware = u16(frame, at + 2)
            ethertype, packet_type, at = u16(frame, at + 14), u16(frame, at), at + 16
        else:
            link.vantage += u32(frame, at + 4) << 28  # the interface's index
            hardware = u16(frame, at + 8)
            ethertype, packet_type, at = u16(frame, at), u8(frame, at + 10), at + 20
        link.link_flag = INBOUND if packet_type == 0 else OUTBOUND if packet_type == 4 else 0
        if hardware in _MODEM_HARDWARE:
            link.interface_kind = RADIO_INTERFACE
        elif hardware in _TUNNEL_HARDWARE:
            link.interface_kind = VIRTUAL_INTERFACE
    elif link_type in (_NULL, _LOOP):
        family = max(u8(frame, at), u8(frame, at + 3))  # in the byte order of the machine that captured
        return at + 4 if family in (2, 10, 24, 28, 30) else NOT_IP
    elif link_type in (_WIFI, _RADIOTAP, _PPI):
        if link_type == _PPI and u32(frame, at + 4, False) != _WIFI:
            return UNKNOWN_LINK
        at = _wifi_payload(frame, at if link_type == _WIFI else at + u16(frame, at + 2, False), link)
        if at < 0:
            return at
        ethertype = u16(frame, at - 2)
    elif link_type == _GTP_AS_USER9:
        link.bare_gtp = True
        return at
    elif link_type == _EXPORTED_PDU:
        return _exported_payload(frame, link)
    else:
        return UNKNOWN_LINK
    return _after_ethertype(frame, ethertype, at)
