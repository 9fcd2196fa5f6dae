"""The app names that PCAPdroid adds to a capture. The layouts are those of its `pcap_dump.h`.

In a pcap file each packet has a made-up Ethernet header, and a trailer with the app's Android user ID and name.
In a pcapng file each packet has the comment "u-ID", and a custom block gives each ID's name.
An app's number here is its unsigned user ID plus 1, so that 0 stands for none.
"""

import struct

from aidrx._jit import inline
from aidrx.readers.octets import Bytes, u8, u16, u32

ENTERPRISE_NUMBER = 62652
NAME_BYTES = 20
_TRAILER_BYTES, _TRAILER_MAGIC, _NAME_AT = 32, 0x01072021, 8
_COMMENT_START = 0x752D  # "u-"
_USER_MAP_BLOCK = 1


@inline
def is_trailer(surplus_bytes: int) -> bool:
    """Whether so many bytes after the IP packet are a trailer and the padding that aligns it."""
    return _TRAILER_BYTES <= surplus_bytes < _TRAILER_BYTES + 4


@inline
def app_in_trailer(frame: Bytes) -> int:
    at = len(frame) - _TRAILER_BYTES
    return u32(frame, at + 4) + 1 if u32(frame, at) == _TRAILER_MAGIC else 0


@inline
def copy_trailer_name(frame: Bytes, name: Bytes) -> None:
    for index in range(NAME_BYTES):
        name[index] = u8(frame, len(frame) - _TRAILER_BYTES + _NAME_AT + index)


@inline
def app_in_comment(comment: Bytes) -> int:
    if u16(comment, 0) != _COMMENT_START or not 3 <= len(comment) <= 12:
        return 0
    user = 0
    for at in range(2, len(comment)):
        digit = u8(comment, at) - 0x30
        if not 0 <= digit <= 9:  # as in "u--1", for an unknown app
            return 0
        user = 10 * user + digit
    return user + 1


def names_in_block(body: bytes, order: str) -> dict[int, bytes]:
    """The app that one of PCAPdroid's custom blocks names, if it is of the kind that does."""
    head = struct.Struct(f"{order}6xBxIBB")
    if len(body) < head.size:
        return {}
    kind, user, package_bytes, name_bytes = head.unpack_from(body)
    package, name = body[head.size :][:package_bytes], body[head.size + package_bytes :][:name_bytes]
    return {user + 1: name or package} if kind == _USER_MAP_BLOCK else {}


def app_name(app: int, name: bytes) -> str:
    """A name may have been cut short inside a character."""
    return name.partition(b"\0")[0].decode(errors="ignore") or (f"uid {app - 1}" if 0 < app < 2**31 else "")
