"""Packets that a file holds more than once: on two hops, before 464XLAT, or inside a VPN.

Every threshold here is an assumption.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import kernel
from aidrx._records import records
from aidrx.readers.evidence import Hosts, Ints, group_rows
from aidrx.readers.packets import Packets

_SAME_PACKET_NS = 10**9  # the longest that a packet takes from one hop to the next
_PROBES = 16

_SAME_HOST_NS = 5 * 10**6  # how long one machine takes to pass a packet on
_SLOW_HOST_NS = 50 * 10**6  # the same, for a VPN app on a busy phone
_PADDING_BYTES = 16  # a cipher's block
_WRAPPING_BYTES = 24, 200  # from GRE over IPv4 to a padded cipher in TLS over IPv6
_MTU_BYTES = 1520  # a larger packet was offloaded, and is wrapped in pieces
_NEAREST, _MOST = 3, 0.8
_STRETCHES, _STRETCH_PACKETS, _MIN_PACKETS = 8, 2048, 4
_MIN_BURSTS, _NEARLY_ALL, _MAX_HOPS, _MAX_HEADER_BYTES = 10, 0.95, 4, 100


class _Sighting:
    key: int
    vantage: int
    until_ns: int


def seen_again(packets: Packets, way: Ints, vantage: Ints) -> NDArray[np.bool_]:
    """A capture's packets that were seen before on another hop. `way` is shared by a flow's sightings."""
    repeat = np.zeros(len(packets), np.bool_)
    seen = records(_Sighting, min(2 ** (4 * len(packets)).bit_length(), 2**20))
    vantage = np.ascontiguousarray(vantage)
    for first in range(0, len(packets), 2**19):
        part = slice(first, first + 2**19)
        _mark_repeats(
            packets.time_ns[part], packets.digest[part], packets.flow[part], way, vantage, seen, repeat[part]
        )
    return repeat


@kernel
def _mark_repeats(
    time_ns: NDArray[np.int64],
    digest: NDArray[np.uint32],
    flow: NDArray[np.int32],
    way: NDArray[np.int64],
    vantage: NDArray[np.int64],
    seen: NDArray[Any],
    repeat: NDArray[np.bool_],
) -> None:
    """A packet with the headers of a recent one is that one, if seen elsewhere; in one place it was resent."""
    for row in range(len(time_ns)):
        key = way[flow[row]] << 32 | np.int64(digest[row])
        home = key + (key >> 32) * 40503
        entry = seen[home & (len(seen) - 1)]
        for probe in range(_PROBES):
            other = seen[home + probe & (len(seen) - 1)]
            if other.key == key or other.until_ns < entry.until_ns:
                entry = other
            if other.key == key or other.until_ns == 0:
                break
        if entry.key == key and time_ns[row] < entry.until_ns and entry.vantage != vantage[flow[row]]:
            repeat[row] = True
        else:
            entry.key, entry.vantage, entry.until_ns = key, vantage[flow[row]], time_ns[row] + _SAME_PACKET_NS


def repeated_rows(packets: Packets, uplink: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    """A table's rows that repeat others, if it was exported from several hops.

    A table has no headers to compare, and equal packets may well follow each other. So rows are dropped only if,
    in both directions, nearly every burst of a flow holds a multiple of the same number of them, and the copies
    of a lone packet always differ in size by the same few bytes, those of a link's or a tunnel's headers.
    """
    for rows in (slice(_STRETCHES * _STRETCH_PACKETS), slice(None)):  # the start rules out most tables
        order = np.argsort(packets.flow[rows], kind="stable")
        flow, size = packets.flow[order], packets.size_bytes[order]
        new = np.diff(flow, prepend=-1) != 0
        new[1:] |= np.diff(packets.time_ns[order]) > _SAME_HOST_NS
        starts = np.flatnonzero(new)
        lengths, up = np.diff(starts, append=len(order)), uplink[flow[starts]]
        spread = np.maximum.reduceat(size, starts) - np.minimum.reduceat(size, starts)
        if len(starts) < _MIN_BURSTS or up.all() or not up.any():
            return None
        fitting = [
            hops
            for hops in range(2, _MAX_HOPS + 1)
            if min((lengths[side] % hops == 0).mean() for side in (up, ~up)) >= _NEARLY_ALL
            and _is_one_header(spread[lengths == hops])
        ]
        if not fitting:
            return None
        # The largest packet of a burst has its copy too, smaller by those few bytes.
        header = np.median(spread[lengths == fitting[-1]])
        copies = np.add.reduceat(
            size == np.repeat(np.maximum.reduceat(size, starts), lengths) - header, starts, dtype=np.int64
        )
        if min((copies[side] > (header == 0)).mean() for side in (up, ~up)) < _MOST:
            return None
    by_size = np.lexsort((size, np.cumsum(new)))
    repeat = np.empty(len(order), np.bool_)
    repeat[order[by_size]] = (np.arange(len(order)) - np.repeat(starts, lengths)) % fitting[-1] != 0
    return repeat


def _is_one_header(extra_bytes: NDArray[np.int32]) -> bool:
    usual = np.median(extra_bytes) if len(extra_bytes) else np.inf
    return bool(usual <= _MAX_HEADER_BYTES and (extra_bytes == usual).mean() >= _MOST)


def translated_flows(flows: NDArray[Any], hosts: Hosts) -> NDArray[np.bool_]:
    """The IPv4 flows that are also there as IPv6, with the peer's address in the last 32 bits (RFC 6052 2.2).

    Without ports to compare, the flow must have an address of the translator's own (RFC 7335).
    """
    found = np.zeros(len(flows), np.bool_)
    four = {int(a): host for host, a in enumerate(hosts.addresses) if a and a.version == 4}
    embedded = np.array(
        [four.get(int(a) % 2**32, -1) if a and a.version == 6 else -1 for a in hosts.addresses]
    )
    if (embedded < 0).all():
        return found
    has_ports = flows["source_port"] != 0
    for own, peer in (("source", "destination"), ("destination", "source")):
        is_six = embedded[flows[peer]] >= 0
        as_four = np.where(is_six, embedded[flows[peer]], flows[peer])
        _, group = group_rows(as_four, flows["source_port"], flows["destination_port"])
        found |= np.isin(group, group[is_six]) & ~is_six & (has_ports | hosts.is_clat[flows[own]])
    return found


class Wrapping:
    """Tells whether one host's packets are another's again, wrapped by a VPN. It looks at a sample."""

    def __init__(self, packets: Packets) -> None:
        starts = np.linspace(0, max(len(packets) - _STRETCH_PACKETS, 0), _STRETCHES).astype(np.int64)
        rows = np.add.outer(starts, np.arange(_STRETCH_PACKETS)).ravel()
        rows = np.arange(len(packets)) if len(packets) <= len(rows) else rows
        rows = rows[np.argsort(packets.time_ns[rows], kind="stable")]
        self.time_ns, self.size_bytes = packets.time_ns[rows], packets.size_bytes[rows]
        self.ends = [packets.flows[end][packets.flow[rows]] for end in ("source", "destination")]

    def wraps(self, outer: int, inner: int) -> bool:
        """Whether most of the inner host's packets leave just before a slightly larger one, or arrive just after."""
        sides = []
        for end, later in zip(self.ends, (1, -1), strict=True):
            inside, outside = np.flatnonzero(end == inner), np.flatnonzero(end == outer)
            if not len(inside):
                continue
            if not len(outside):
                return False
            places = np.searchsorted(outside, inside)[:, None] + later * np.arange(_NEAREST) - (later < 0)
            near = outside[np.clip(places, 0, len(outside) - 1)]
            lag_ns = later * (self.time_ns[near] - self.time_ns[inside, None])
            size = self.size_bytes[inside, None]
            sides.append((lag_ns, size, self.size_bytes[near] - size))

        def match(within_ns: int, least_bytes: float, most_bytes: float) -> bool:
            for lag_ns, size, added in sides:
                fits = ((added >= least_bytes) & (added <= most_bytes)) | (size > _MTU_BYTES)
                if (fits & (lag_ns >= 0) & (lag_ns <= within_ns)).any(axis=1).mean() < _MOST:
                    return False
            return True

        whole = self.size_bytes[
            ((self.ends[0] == inner) | (self.ends[1] == inner)) & (self.size_bytes <= _MTU_BYTES)
        ]
        if len(whole) < _MIN_PACKETS:
            return False
        if match(_SAME_HOST_NS, *_WRAPPING_BYTES):
            return True
        # Over a longer lag, other traffic fits by chance. So packets of unlike sizes must all grow by about as much.
        if np.ptp(np.quantile(whole, (0.1, 0.9))) <= 4 * _PADDING_BYTES or not match(
            _SLOW_HOST_NS, *_WRAPPING_BYTES
        ):
            return False
        least, most = _WRAPPING_BYTES
        return any(
            match(_SLOW_HOST_NS, low, low + _PADDING_BYTES) for low in range(least, most - _PADDING_BYTES + 1)
        )
