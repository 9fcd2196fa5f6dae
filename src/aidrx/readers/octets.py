"""The only way that compiled code reads a file's bytes. A field that lies outside them reads as 0."""

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline

Bytes = NDArray[np.uint8]


@inline
def u8(data: Bytes, at: int) -> int:
    return int(np.int64(data[np.uint64(at)])) if 0 <= at < len(data) else 0


@inline
def u32(data: Bytes, at: int, big_endian: bool = True) -> int:
    if at < 0 or at > len(data) - 4:
        return 0
    first = np.uint64(at)  # an unsigned index lets the four loads become one
    a, b = np.int64(data[first]), np.int64(data[first + np.uint64(1)])
    c, d = np.int64(data[first + np.uint64(2)]), np.int64(data[first + np.uint64(3)])
    return int(a << 24 | b << 16 | c << 8 | d if big_endian else d << 24 | c << 16 | b << 8 | a)


@inline
def u16(data: Bytes, at: int, big_endian: bool = True) -> int:
    if at < 0 or at > len(data) - 2:
        return 0
    a, b = np.int64(data[np.uint64(at)]), np.int64(data[np.uint64(at) + np.uint64(1)])
    return int(a << 8 | b if big_endian else b << 8 | a)


@inline
def ahead(first: int, second: int) -> int:
    """How far one TCP sequence number lies ahead of another, modulo 2**32 (RFC 9293 3.4)."""
    return int((np.int64(first) - np.int64(second) + 2**31 & 2**32 - 1) - 2**31)


@inline
def mix(state: int, value: int) -> int:
    """One step of a 64-bit multiplicative hash."""
    state = (state ^ value) * 0x2545F4914F6CDD1D
    return state ^ (state >> 32 & 0xFFFFFFFF)
