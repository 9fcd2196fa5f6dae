"""Finding the packets in a stretch of a pcap or pcapng file (IETF opsawg drafts "pcap" and "pcapng")."""

from typing import Any

from numpy.typing import NDArray

from aidrx._jit import inline, kernel
from aidrx.readers import pcapdroid
from aidrx.readers.octets import Bytes, u16, u32
from aidrx.readers.options import MAX_RECORD_BYTES

# Why a walk stopped.
NEEDS_BYTES, FRAMES_FULL, AT_DESCRIPTION, DAMAGED = range(4)

SECTION_BLOCK, INTERFACE_BLOCK, CUSTOM_BLOCK = 0x0A0D0D0A, 1, 0xBAD
_OLD_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, _PACKET_BLOCK = 2, 3, 6
_COMMENT_OPTION, _FLAGS_OPTION = 1, 2

NO_TIME, IMPOSSIBLE_TIME = -1, -2
MAX_SECONDS = 2**33  # the year 2242; nanoseconds still fit in 63 bits


class Frame:
    start: int
    end: int
    wire_bytes: int
    time_ns: int
    link_type: int
    interface: int
    link_flag: int
    app: int


class Interface:
    link_type: int
    ticks_per_second: int
    offset_s: int


class Cursor:
    """Where a walk stands, and how the file is laid out there."""

    at: int
    frames: int
    """How many the last walk found."""
    big_endian: bool
    header_bytes: int
    """Of a pcap record."""
    interfaces: int


@kernel
def walk_pcap(data: Bytes, cursor: Cursor, interfaces: NDArray[Any], frames: NDArray[Any]) -> int:
    at, big, count, status = cursor.at, cursor.big_endian, 0, NEEDS_BYTES
    tick_ns = 10**9 // interfaces[0].ticks_per_second
    while at + cursor.header_bytes <= len(data):
        captured, wire_bytes = u32(data, at + 8, big), u32(data, at + 12, big)
        if captured > MAX_RECORD_BYTES or wire_bytes > MAX_RECORD_BYTES or captured + wire_bytes == 0:
            status = DAMAGED
            break
        end = at + cursor.header_bytes + captured
        if end > len(data) or count == len(frames):
            status = NEEDS_BYTES if end > len(data) else FRAMES_FULL
            break
        frame = frames[count]
        frame.start, frame.end, frame.wire_bytes = end - captured, end, wire_bytes
        fraction_ns = u32(data, at + 4, big) * tick_ns
        # Some writers round up to a whole second's worth of ticks; more than that is no time.
        frame.time_ns = u32(data, at, big) * 10**9 + fraction_ns if fraction_ns <= 10**9 else IMPOSSIBLE_TIME
        frame.link_type = interfaces[0].link_type
        at, count = end, count + 1
    cursor.at, cursor.frames = at, count
    return status


@inline
def _time_ns(ticks: int, interface: Interface) -> int:
    per_second = interface.ticks_per_second
    seconds, rest = ticks // per_second, ticks % per_second
    if ticks < 0 or seconds >= 2 * MAX_SECONDS or not 0 <= seconds + interface.offset_s < MAX_SECONDS:
        return IMPOSSIBLE_TIME
    if per_second <= 2**33:
        fraction_ns = rest * 10**9 // per_second
    elif per_second % 10**9 == 0:
        fraction_ns = rest // (per_second // 10**9)
    else:
        fraction_ns = int(rest / per_second * 1e9)
    return (seconds + interface.offset_s) * 10**9 + fraction_ns


@inline
def _read_options(options: Bytes, big: bool, frame: Frame) -> None:
    at = frame.link_flag = frame.app = 0
    while u16(options, at, big) != 0:
        code, length = u16(options, at, big), u16(options, at + 2, big)
        if code == _FLAGS_OPTION:
            frame.link_flag = u32(options, at + 4, big) & 3
        elif code == _COMMENT_OPTION and not frame.app:
            frame.app = pcapdroid.app_in_comment(options[at + 4 : at + 4 + length])
        at += 4 + (length + 3 & -4)


@kernel
def walk_pcapng(data: Bytes, cursor: Cursor, interfaces: NDArray[Any], frames: NDArray[Any]) -> int:
    """It stops at each section header, interface description and block of PCAPdroid's, for the caller to read."""
    big = cursor.big_endian
    cursor.frames = 0
    while cursor.at + 12 <= len(data):
        at = cursor.at
        block, length = u32(data, at, big), u32(data, at + 4, big)
        if block == SECTION_BLOCK:
            big = u32(data, at + 8, True) == 0x1A2B3C4D
            length = u32(data, at + 4, big) if u32(data, at + 8, big) == 0x1A2B3C4D else 0
        if length < 12 or length % 4 or length > MAX_RECORD_BYTES:
            return DAMAGED
        end = at + length - 4
        if end + 4 > len(data):
            break
        if u32(data, end, big) != length:
            return DAMAGED
        names_app = block == CUSTOM_BLOCK and u32(data, at + 8, big) == pcapdroid.ENTERPRISE_NUMBER
        if block in (SECTION_BLOCK, INTERFACE_BLOCK) or names_app:
            cursor.big_endian = big
            return AT_DESCRIPTION
        if block in (_PACKET_BLOCK, _OLD_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK):
            if cursor.frames == len(frames):
                return FRAMES_FULL
            frame, simple = frames[cursor.frames], block == _SIMPLE_PACKET_BLOCK
            if simple:
                frame.interface, frame.start, frame.wire_bytes = 0, at + 12, u32(data, at + 8, big)
                frame.end = min(frame.start + frame.wire_bytes, end)
            else:
                frame.interface = u32(data, at + 8, big) if block == _PACKET_BLOCK else u16(data, at + 8, big)
                frame.start, frame.wire_bytes = at + 28, u32(data, at + 24, big)
                frame.end = frame.start + u32(data, at + 20, big)
            if frame.interface >= cursor.interfaces or frame.end > end or frame.wire_bytes > MAX_RECORD_BYTES:
                return DAMAGED
            interface = interfaces[frame.interface]
            ticks = u32(data, at + 12, big) << 32 | u32(data, at + 16, big)
            frame.time_ns = NO_TIME if simple else _time_ns(ticks, interface)
            frame.link_type = interface.link_type
            _read_options(data[at + (frame.end - at + 3 & -4) : end], big, frame)
            cursor.frames += 1
        cursor.at += length
    return NEEDS_BYTES
