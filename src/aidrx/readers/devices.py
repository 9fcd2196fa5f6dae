"""Finding the device among a file's hosts, or the UEs of a core capture."""

import ipaddress
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx.errors import InputError
from aidrx.readers.evidence import (
    FLAG,
    GROUP,
    LOOPBACK,
    NAMED_BY_USER,
    PEERS,
    PUBLIC,
    Hosts,
    Ints,
    Pairs,
    Sign,
    flow_votes,
    group_rows,
    verdict,
)
from aidrx.readers.packets import Packets, counted
from aidrx.readers.tunnels import find_ues

SEVERAL_UES = "is a core capture with several UEs"
_LISTED = 10
# An assumption: a host is taken over its rivals if it talks to this many times as many peers.
_CLEAR_LEAD = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class Device:
    addresses: tuple[str, ...]
    evidence: tuple[str, ...]
    flows: Ints
    """Indices of its flows."""
    uplink: NDArray[np.bool_]
    """For each of those."""
    packets: int
    tunnelled: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The device, or else the candidates and why none was chosen."""

    devices: list[Device]
    doubt: str = ""

    def question(self, name: str) -> str:
        listed = [
            f"{','.join(each.addresses)} ({counted(each.packets, 'record')})"
            for each in self.devices[:_LISTED]
        ]
        more = f" and {len(self.devices) - _LISTED:,} more" if len(self.devices) > _LISTED else ""
        return f"{name} {self.doubt}: {', '.join(listed)}{more}. Choose one with --device ADDRESS"


@dataclass
class _Candidate:
    hosts: list[int]
    signs: set[Sign] = field(default_factory=set)
    against: set[Sign] = field(default_factory=set)
    peers: int = 0
    """Those against which the signs favour it."""


def find_devices(packets: Packets, wanted: str | None) -> Finding:
    """Without `doubt`, the finding holds the one device."""
    flows = packets.flows
    if packets.directed:
        evidence = ("the table gives each packet's direction",)
        notes = ("--device is not used: the table has no addresses",) if wanted else ()
        everything = np.arange(len(flows))
        uplink = flows["source"] == 0
        device = Device(
            addresses=(),
            evidence=evidence,
            flows=everything,
            uplink=uplink,
            packets=len(packets),
            notes=notes,
        )
        return Finding(devices=[device])
    hosts = Hosts(packets.hosts)
    named = _named_hosts(hosts, wanted) if wanted else []
    tunnelled = flows["tunnel"] != 0
    inner = {*flows["source"][tunnelled].tolist(), *flows["destination"][tunnelled].tolist()}
    if inner and (not wanted or inner.intersection(named)):
        return _among_ues(flows, hosts, named)
    if wanted and not np.isin([flows["source"], flows["destination"]], named)[:, ~tunnelled].any():
        doubt = f"has no packet to or from {wanted}{' as a UE' if named else ''}. It has"
        raise InputError(
            Finding(devices=find_devices(packets, None).devices, doubt=doubt).question(packets.name)
        )
    search = _Search(flows, hosts)
    if not wanted:
        return search.choose()
    if len(named) == 1:  # bring in the device's addresses of the other IP version
        joined = next((each.hosts for each in search.candidates if named[0] in each.hosts), [])
        named = search.with_same_mac(
            named + [h for h in joined if hosts.version(h) != hosts.version(named[0])]
        )
    return Finding(devices=[search.device(named, (NAMED_BY_USER,))])


def _named_hosts(hosts: Hosts, wanted: str) -> list[int]:
    """The hosts that match a list of addresses, prefixes or names."""
    found: set[int] = set()
    for word in re.findall(r"[^,\s\[\]]+", str(wanted)):
        try:
            network = ipaddress.ip_network(word, strict=False)
            found.update(i for i, address in enumerate(hosts.addresses) if address and address in network)
        except ValueError:
            found.update(i for i, name in enumerate(hosts.names) if name.casefold() == word.casefold())
    return sorted(found)


def _among_ues(flows: NDArray[Any], hosts: Hosts, named: list[int]) -> Finding:
    ues, certain = find_ues(flows, hosts, named)
    devices = [
        Device(
            addresses=tuple(hosts.names[host] for host in ue.hosts),
            evidence=ue.evidence,
            flows=ue.flows,
            uplink=ue.uplink,
            packets=int(flows["packets"][ue.flows].sum()),
            tunnelled=True,
        )
        for ue in ues
    ]
    if not certain:
        return Finding(devices=devices, doubt="does not show which end of its GTP-U tunnels is the UE")
    return Finding(devices=devices, doubt=SEVERAL_UES if len(devices) > 1 else "")


class _Search:
    """The search among hosts outside any tunnel."""

    def __init__(self, flows: NDArray[Any], hosts: Hosts) -> None:
        self.flows, self.hosts = flows, hosts
        source, destination = flows["source"], flows["destination"]
        plain = flows["tunnel"] == 0
        to_group = (hosts.scope[source] == GROUP) | (hosts.scope[destination] == GROUP)
        to_group |= flows["destination_mac"] >> 40 & 1 == 1  # IEEE 802's group bit: a subnet's broadcast
        inside = (hosts.scope[source] == LOOPBACK) | (source == destination)
        # Only conversations between two hosts count, unless there is nothing else.
        choices = (~to_group & ~inside, ~to_group, plain)
        self.telling = next(flows[plain & choice] for choice in choices if (plain & choice).any())
        self.mac = np.zeros(len(hosts), np.int64)
        self.mac[destination[~to_group]] = flows["destination_mac"][~to_group]
        self.mac[source] = flows["source_mac"]
        self.pairs = Pairs(self.telling["source"], self.telling["destination"])
        self.candidates = self._merged(self._favoured())

    def _favoured(self) -> list[_Candidate]:
        """The hosts that the signs favour in some conversation."""
        pairs = self.pairs
        peers = np.bincount(np.concatenate([pairs.low, pairs.high]))
        votes = {sign: pairs.vote(counts) for sign, counts in flow_votes(self.telling, self.hosts).items()}
        low, high = peers[pairs.low], peers[pairs.high]
        votes[PEERS] = (low >= 2 * high).astype(np.int64) - (high >= 2 * low)
        # On a router's interface, "outbound" marks the many remote hosts and not the device.
        votes[FLAG] *= votes[FLAG] != -votes[PEERS]
        side = verdict(votes) * (pairs.low != pairs.high)
        winner = np.where(side > 0, pairs.low, pairs.high)
        found = {
            int(host): _Candidate([int(host)], peers=int(count))
            for host, count in zip(*np.unique(winner[side != 0], return_counts=True), strict=True)
        }
        for sign, vote in votes.items():
            agree, disagree = (
                np.bincount(winner[vote * side == way], minlength=len(peers)) for way in (1, -1)
            )
            for host, candidate in found.items():
                if agree[host] != disagree[host]:
                    (candidate.signs if agree[host] > disagree[host] else candidate.against).add(sign)
        return list(found.values())

    def _merged(self, singles: list[_Candidate]) -> list[_Candidate]:
        """Join the addresses of one device, and put the likeliest device first."""
        groups: dict[object, list[_Candidate]] = defaultdict(list)
        for single in singles:
            host = single.hosts[0]
            own = FLAG in single.signs  # all such addresses are those of the machine that captured
            groups[self.mac[host], own or self.hosts.prefix(host)].append(single)
        candidates = sorted(map(_joined, groups.values()), key=lambda each: -each.peers)
        by_mac: dict[int, list[_Candidate]] = defaultdict(list)
        for candidate in candidates:
            by_mac[self.mac[candidate.hosts[0]]].append(candidate)
        for group in by_mac.values():
            four, six = ([c for c in group if {*map(self.hosts.version, c.hosts)} == {v}] for v in (4, 6))
            if _clear_leader(four) and _clear_leader(six):
                candidates = [c for c in candidates if c is not four[0] and c is not six[0]]
                candidates.append(_joined([four[0], six[0]]))
        return sorted(candidates, key=lambda each: (FLAG not in each.signs, -each.peers))

    def with_same_mac(self, members: list[int]) -> list[int]:
        """Add the other addresses behind the same MAC address, unless they are so many that it is a router's."""
        hosts, macs = self.hosts, [mac for mac in self.mac[members] if mac]
        sharing = np.flatnonzero(np.isin(self.mac, macs) & (hosts.scope != GROUP)).tolist()
        four = [host for host in sharing if hosts.version(host) == 4]
        prefixes = {hosts.prefix(h) for h in sharing if hosts.version(h) == 6 and hosts.scope[h] == PUBLIC}
        talk = np.isin(self.pairs.low, sharing) & np.isin(self.pairs.high, sharing)
        return members if len(four) > 1 or len(prefixes) > 1 or talk.any() else sorted({*members, *sharing})

    def choose(self) -> Finding:
        if not self.candidates:
            ends = np.unique([self.pairs.low, self.pairs.high]).tolist()
            if len(ends) == 1:
                return Finding(devices=[self.device(ends, ("it is the only host",))])
            return Finding(
                devices=self._listed([[end] for end in ends]), doubt="does not show which host is the device"
            )
        leader, *rivals = self.candidates
        flagged = FLAG in leader.signs and not any(FLAG in rival.signs for rival in rivals)
        if not (flagged or _clear_leader(self.candidates) or self._outweighs(leader, rivals)):
            listed = self._listed([each.hosts for each in self.candidates])
            return Finding(devices=listed, doubt="has several hosts that could be the device")
        notes = []
        if leader.against:
            against = " and ".join(_texts(leader.against))
            notes.append(
                f"Check the device: some signs point to its peer ({against}). --device chooses another"
            )
        if rivals:
            others = ", ".join(self.hosts.names[rival.hosts[0]] for rival in rivals[:3])
            notes.append(f"Other hosts act like devices too, such as {others}. --device chooses another")
        return Finding(
            devices=[self.device(self.with_same_mac(leader.hosts), _texts(leader.signs), tuple(notes))]
        )

    @staticmethod
    def _outweighs(leader: _Candidate, rivals: list[_Candidate]) -> bool:
        """Whether only the leader has several peers, and it shows every sign that a rival does."""
        return leader.peers > 1 and all(rival.peers == 1 and rival.signs < leader.signs for rival in rivals)

    def _listed(self, groups: list[list[int]]) -> list[Device]:
        """Candidates to show, the busiest first. Their flows are not worked out."""
        flows, none = self.flows, np.empty(0, np.int64)
        load = sum(
            np.bincount(flows[end], flows["packets"], len(self.hosts)) for end in ("source", "destination")
        )
        devices = [
            Device(
                addresses=tuple(self.hosts.names[host] for host in group),
                evidence=(),
                flows=none,
                uplink=none > 0,
                packets=int(np.take(load, group).sum()),
            )
            for group in groups
        ]
        return sorted(devices, key=lambda each: -each.packets)

    def device(self, members: list[int], evidence: tuple[str, ...], notes: tuple[str, ...] = ()) -> Device:
        flows = self.flows
        sends, gets = (
            np.isin(flows[end], members) & (flows["tunnel"] == 0) for end in ("source", "destination")
        )
        mine = np.flatnonzero(sends != gets)
        uplink = sends[mine]
        if not len(mine):
            mine = np.flatnonzero(sends)
            uplink = _from_client(flows[mine])
            notes += (
                "Both ends have the device's address, so the client of each connection is taken for it",
            )
        addresses = sorted(members, key=self.hosts.version)
        return Device(
            addresses=tuple(self.hosts.names[host] for host in addresses),
            evidence=evidence,
            flows=mine,
            uplink=uplink,
            packets=int(flows["packets"][mine].sum()),
            notes=notes,
        )


def _from_client(flows: NDArray[Any]) -> NDArray[np.bool_]:
    """Within one host: the client opens the connection, or else has the higher, ephemeral port."""
    source, destination = flows["source_port"], flows["destination_port"]
    if not (source != destination).any():
        raise InputError("every packet stays within one host and has no ports, so directions cannot be told")
    _, connection = group_rows(np.minimum(source, destination), np.maximum(source, destination))
    higher = np.where(source > destination, 1, -1)
    opened_by_higher = np.bincount(connection, flows["opens"] * higher)[connection]
    return np.where(opened_by_higher < 0, -higher, higher) > 0


def _joined(parts: list[_Candidate]) -> _Candidate:
    signs = set[Sign]().union(*(part.signs for part in parts))
    against = set[Sign]().union(*(part.against for part in parts)) - signs
    return _Candidate([h for part in parts for h in part.hosts], signs, against, sum(p.peers for p in parts))


def _clear_leader(ranked: list[_Candidate]) -> bool:
    return len(ranked) == 1 or (len(ranked) > 1 and ranked[0].peers >= _CLEAR_LEAD * ranked[1].peers)


def _texts(signs: set[Sign]) -> tuple[str, ...]:
    return tuple(sign.text for sign in sorted(signs, key=lambda sign: (-sign.weight, sign.text)))
