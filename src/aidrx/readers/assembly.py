"""From a file's packets and a device to that device's trace."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx.errors import InputError
from aidrx.readers.causes import find_causes, stated_causes
from aidrx.readers.completeness import check_directions, in_words, note_silences
from aidrx.readers.conversations import Rows
from aidrx.readers.evidence import Hosts, group_rows
from aidrx.readers.findings import Device
from aidrx.readers.local_acks import find_local_acks
from aidrx.readers.options import ReadOptions
from aidrx.readers.packets import COARSE_NS, COARSE_TIES, TCP, Packets, counted
from aidrx.readers.repeats import repeated_rows, seen_again
from aidrx.trace import MAX_SPAN_DAYS, Origin, Trace

_DAY_NS = 86_400 * 10**9
_RESTART_NS, _RESTART_PACKETS = 10**9, 10  # assumptions: less than either is mere disorder
_PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 50: "esp", 58: "icmp", 132: "sctp"}


def assemble(packets: Packets, hosts: Hosts, devices: list[Device], options: ReadOptions) -> Iterator[Trace]:
    """Each device's trace. It uses `packets` up."""
    owner = np.full(len(packets.flows), len(devices), np.int32)
    position = np.zeros(len(packets.flows), np.int32)
    for number, device in enumerate(devices):
        owner[device.flows], position[device.flows] = number, np.arange(len(device.flows))
    total = len(packets)
    if len(devices) == 1:
        if owner.any():
            packets.keep((owner == 0)[packets.flow])
        if (position != np.arange(len(position))).any():
            packets.flow = position[packets.flow]
        yield _trace(packets, hosts, devices[0], total, options)
        return
    owners = owner[packets.flow]
    order = np.argsort(owners, kind="stable")
    for device, rows in zip(devices, np.split(order, np.cumsum(np.bincount(owners))), strict=False):
        part = copy.copy(packets)
        part.keep(rows)
        part.flow = position[part.flow]
        yield _trace(part, hosts, device, total, options)


def _trace(packets: Packets, hosts: Hosts, device: Device, total: int, options: ReadOptions) -> Trace:
    """`packets` are now the device's alone, and their flows count among its flows."""
    flows, up = packets.flows[device.flows], device.uplink
    left_out, notes = packets.left_out.copy(), [*packets.notes, *device.notes]
    others = "of other UEs, outside the tunnels, or later fragments" if device.tunnelled else "of other hosts"
    left_out["of other UEs" if packets.ues else others] += total - len(packets) - device.inner_packets
    left_out["seen again inside a VPN or before 464XLAT"] += device.inner_packets
    notes += _sort(packets, options)
    _start_clock(packets, notes)

    peer, own = (
        np.where(up, flows[a], flows[b]) for a, b in (("destination", "source"), ("source", "destination"))
    )
    peer_port = np.where(up, flows["destination_port"], flows["source_port"])
    own_port = np.where(up, flows["source_port"], flows["destination_port"])
    first, way = group_rows(peer, own, peer_port, own_port, flows["protocol"], up.astype(np.int64))
    repeat = None
    if len(packets.digest) and len(first) < len(flows):
        repeat = seen_again(packets, way, flows["vantage"])
    elif (
        not len(packets.digest)
        and not packets.directed
        and (repeat := repeated_rows(packets, up)) is not None
    ):
        notes.append(
            "Nearly every row is repeated at once, as in an export from several hops, so each counts once"
        )
    if repeat is not None:
        left_out["seen again on another hop or interface"] += int(np.count_nonzero(repeat))
        packets.keep(~repeat)

    # TCP's numbers hold within a connection. The guess needs only the peer, so an export gives the same one.
    tcp = flows["protocol"] == TCP
    first, conversation = group_rows(
        peer, own, peer_port * tcp, own_port * tcp, flows["protocol"], flows["app"] * ~tcp
    )
    missing_direction, more_notes = check_directions(packets, flows, up, conversation)
    rows = Rows.of(packets, up[packets.flow], conversation.astype(np.int32))
    if packets.local is not None and not options.keep_local_acks:
        rows = rows._replace(local=packets.local)
    elif not (options.keep_local_acks or device.tunnelled or packets.answers is not None):
        local = find_local_acks(
            rows, lambda talk: hosts.crosses_internet(own[first[talk]], peer[first[talk]])
        )
        rows = rows._replace(local=local)
    causes = find_causes(rows, options) if packets.answers is None else stated_causes(rows, packets, options)
    names, name_of_flow = _flow_names(packets, flows, peer, peer_port)
    return Trace(
        time_ns=packets.time_ns,
        size_bytes=packets.size_bytes,
        uplink=rows.uplink,
        answers=causes.answers,
        clocked=causes.clocked,
        local=rows.local,
        flow=name_of_flow[packets.flow] if names else None,
        flow_names=names,
        start_ns=int(packets.time_ns[0]),
        origin=Origin(
            name=packets.name,
            path=packets.path,
            format=packets.format,
            records=packets.records,
            device=device.addresses,
            evidence=device.evidence,
            left_out=dict(+left_out),
            notes=(*notes, *more_notes),
            causes=causes.found,
            missing_direction=missing_direction,
        ),
    )


def _sort(packets: Packets, options: ReadOptions) -> list[str]:
    times = packets.time_ns
    if not (times[1:] < times[:-1]).any():
        return []
    if packets.answers is not None:
        raise InputError(f"{packets.name} states its causes by row, so its rows must be in time order")
    if options.times != "clock":
        _refuse_restart(packets)
    lateness = np.maximum.accumulate(times)
    lateness -= times
    moved, worst_s = int(np.count_nonzero(lateness)), lateness.max() / 1e9
    del lateness, times
    packets.keep(np.argsort(packets.time_ns, kind="stable"))
    return [
        f"Sorted by time: moved {counted(moved, 'packet')} that came out of order, by up to {worst_s:,.6g} s"
    ]


def _refuse_restart(packets: Packets) -> None:
    """Refuse a clock that is set back, as where captures are joined: sorting would mix two stretches of a flow."""
    times = packets.time_ns
    back = np.flatnonzero(times[1:] < times[:-1]) + 1
    row = int(back[np.argmax(times[back - 1] - times[back])])
    step_ns = int(times[row - 1]) - int(times[row])
    if step_ns < _RESTART_NS or len(back) > len(times) // _RESTART_PACKETS:
        return
    after = (times[row:] < times[row - 1]) & (times[row:] >= times[:row].min())
    before = (times[:row] >= times[row]) & (times[:row] <= times[row:].max())
    sides = packets.flow[:row][before], packets.flow[row:][after]
    if (
        np.minimum(*(np.bincount(side, minlength=len(packets.flows)) for side in sides)).sum()
        >= _RESTART_PACKETS
    ):
        raise InputError(
            f"{packets.name}: the clock goes back by {step_ns / 1e9:,.3f} s after the device's packet {row:,} and "
            "runs on from there, as when captures are joined. Split the file there, or sort it with --times clock"
        )


def _start_clock(packets: Packets, notes: list[str]) -> None:
    """Count time from the file's first packet, and refuse a clock that jumps."""
    times, limit_ns = packets.time_ns, MAX_SPAN_DAYS * _DAY_NS
    if int(times[-1]) - int(times[0]) > limit_ns:
        row = int(np.argmax(np.diff(times))) + 1
        if (gap_ns := int(times[row]) - int(times[row - 1])) > limit_ns:
            raise InputError(
                f"{packets.name}: the clock jumps {in_words(gap_ns)} between the device's packets {row:,} and "
                f"{row + 1:,}, from {times[row - 1] / 1e9:.6f} s to {times[row] / 1e9:.6f} s. "
                "Keep the part before or after the jump"
            )
    notes += note_silences(times)
    steps = np.diff(times[: 10**4])
    if steps.any() and (steps == 0).mean() >= COARSE_TIES and (tick_ns := np.gcd.reduce(steps)) >= COARSE_NS:
        notes.append(
            f"Times go in steps of {tick_ns / 1e9:g} s. If the clock was that coarse, delays will be wrong"
        )
    # Other hosts' packets may be from another time altogether, as in a merged file.
    times -= packets.first_ns if int(times[-1]) - packets.first_ns <= limit_ns else times[0]


def _flow_names(
    packets: Packets, flows: NDArray[Any], peer: NDArray[np.int64], port: NDArray[np.int64]
) -> tuple[tuple[str, ...], NDArray[np.int32]]:
    """Apps' names if the file has them; else the peer, protocol and port."""
    if packets.apps:
        first, group = group_rows(flows["app"])
        return tuple(packets.apps[app] or "unknown" for app in flows["app"][first]), group.astype(np.int32)
    if packets.directed:
        return (), np.zeros(0, np.int32)
    first, group = group_rows(port, flows["protocol"], flows["label"], peer)
    names = []
    for host, number, label, service in zip(
        *(column[first].tolist() for column in (peer, flows["protocol"], flows["label"], port)), strict=True
    ):
        protocol = packets.labels[label] if packets.labels else _PROTOCOLS.get(number, f"ip-{number}")
        names.append(f"{packets.hosts[host]} {protocol}{f'/{service}' if service else ''}".strip())
    return tuple(names), group.astype(np.int32)
