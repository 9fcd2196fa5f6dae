"""The search for the device among hosts outside any GTP-U tunnel."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx.errors import InputError
from aidrx.readers.evidence import (
    ASKS,
    FLAG,
    GATEWAY,
    GROUP,
    HTTPS_PORT,
    LOOPBACK,
    NAMED_BY_USER,
    OPENS,
    OPENS_MANY,
    PEERS,
    POOL,
    PRIVATE,
    PUBLIC,
    RADIO_FLAG,
    WEAK_SIGNS,
    Hosts,
    Ints,
    Pairs,
    Sign,
    flag_votes,
    flow_votes,
    group_rows,
    in_order,
    is_iperf,
    verdict,
)
from aidrx.readers.findings import Device, Finding
from aidrx.readers.packets import OUTBOUND, RADIO_INTERFACE, VIRTUAL_INTERFACE, Packets, counted
from aidrx.readers.repeats import Wrapping, translated_flows
from aidrx.readers.signalling import WHERE_TO_CAPTURE, core_signalling

# Assumptions: a host is taken over its rivals if it talks to this many times as many peers, and over its peers if
# the signs for it weigh over this many times as much as those against.
_CLEAR_LEAD, _CLEAR_WEIGHT = 3, 2
_FIRST_HOP_LIMITS = (0, 64, 128, 255)  # unknown, and what hosts start with; a router takes 1 off
_MAX_LAYERS = 6
_SYSTEM_PORTS = range(1, 1024)  # RFC 6335 6
_NOT_SHOWN = "does not show which host is the device"


@dataclass
class _Candidate:
    hosts: list[int]
    signs: set[Sign] = field(default_factory=set)
    against: set[Sign] = field(default_factory=set)
    peers: int = 0
    """Those against which the signs favour it."""

    @property
    def flagged(self) -> bool:
        """Whether the link's flag shows it to be the machine that captured."""
        return not self.signs.isdisjoint((FLAG, RADIO_FLAG))


class Search:
    """It looks at the flows in `among`. The hosts that the user `named` are never taken for a VPN's inside."""

    def __init__(self, packets: Packets, hosts: Hosts, among: NDArray[np.bool_], named: list[int]) -> None:
        flows = packets.flows
        self.packets, self.flows, self.hosts, self.named = packets, flows, hosts, named
        self.mac = np.zeros(len(hosts), np.int64)
        self.to_group = (hosts.scope[flows["source"]] == GROUP) | (hosts.scope[flows["destination"]] == GROUP)
        self.to_group |= flows["destination_mac"] >> 40 & 1 == 1  # IEEE 802's group bit: a subnet's broadcast
        self.mac[flows["destination"][~self.to_group]] = flows["destination_mac"][~self.to_group]
        self.mac[flows["source"]] = flows["source_mac"]
        virtual = flows[flows["interface_kind"] == VIRTUAL_INTERFACE]
        self.on_virtual, self.sends_into_virtual = np.zeros((2, len(hosts)), np.bool_)
        self.on_virtual[virtual["source"]] = self.on_virtual[virtual["destination"]] = True
        self.sends_into_virtual[virtual["source"][virtual["link_flag"] == OUTBOUND]] = True
        self.named_inner = False
        self.inner = self._without_named(translated_flows(flows, hosts) & among)
        singles = self._weigh(among)
        wrapped = self._without_named(self._wrapped(singles))
        if wrapped.any() and (self.among & ~wrapped).any():
            self.inner |= wrapped & among
            singles = self._weigh(among)
        self.candidates = self._merged(singles)

    def _touching(self, members: list[int]) -> NDArray[np.bool_]:
        return np.isin(self.flows["source"], members) | np.isin(self.flows["destination"], members)

    def _without_named(self, inner: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """No flow is left out if the user asks for some of them; but then no address is joined to theirs."""
        if (inner & self._touching(self.named)).any():
            self.named_inner = True
            return np.zeros_like(inner)
        return inner

    def _wrapped(self, singles: list[_Candidate]) -> NDArray[np.bool_]:
        """The flows of the addresses that a VPN gave to the device."""
        likeliest = sorted(singles, key=lambda each: (not each.flagged, -each.peers))[:_MAX_LAYERS]
        pairs = [
            (outer.hosts[0], inner.hosts[0])
            for outer, inner in permutations(likeliest, 2)
            if not self.mac[inner.hosts[0]]  # a VPN's interface has no MAC address
        ]
        wrapping = Wrapping(self.packets) if pairs else None
        return self._touching([inner for outer, inner in pairs if wrapping and wrapping.wraps(outer, inner)])

    def _weigh(self, among: NDArray[np.bool_]) -> list[_Candidate]:
        """The hosts that the signs favour in some conversation."""
        source, destination = self.flows["source"], self.flows["destination"]
        self.among = among & ~self.inner
        inside = (self.hosts.scope[source] == LOOPBACK) | (source == destination)
        # Only conversations between two hosts count, unless there is nothing else.
        choices = (~self.to_group & ~inside, ~self.to_group, self.among)
        self.telling = next(self.flows[self.among & each] for each in choices if (self.among & each).any())
        self.pairs = pairs = Pairs(self.telling["source"], self.telling["destination"])
        votes = self._votes()
        side = verdict(votes) * (pairs.low != pairs.high)
        winner = np.where(side > 0, pairs.low, pairs.high)
        found = {
            int(host): _Candidate([int(host)], peers=int(count))
            for host, count in zip(*np.unique(winner[side != 0], return_counts=True), strict=True)
        }
        for sign, vote in votes.items():
            agree, disagree = (
                np.bincount(winner[vote * side == way], minlength=len(self.hosts)) for way in (1, -1)
            )
            for host, candidate in found.items():
                if agree[host] != disagree[host]:
                    (candidate.signs if agree[host] > disagree[host] else candidate.against).add(sign)
        return [each for each in found.values() if each.signs != {GATEWAY}]

    def _votes(self) -> dict[Sign, Ints]:
        flows, pairs = self.telling, self.pairs
        votes = {sign: pairs.vote(counts) for sign, counts in flow_votes(flows, self.hosts).items()}
        votes[GATEWAY] *= not self.packets.apps  # a capture app may give the phone that address
        peers = np.bincount(np.concatenate([pairs.low, pairs.high]))
        low, high = peers[pairs.low], peers[pairs.high]
        votes[PEERS] = (low >= 2 * high).astype(np.int64) - (high >= 2 * low)
        # The flag is the view of the machine that captured. That is no device if it forwards the packets, and on a
        # virtual interface it may as well be the UPF.
        forwards = (flows["link_flag"] == OUTBOUND) & ~np.isin(flows["hop_limit"], _FIRST_HOP_LIMITS)
        kind, flags = flows["interface_kind"], flag_votes(flows)
        votes[RADIO_FLAG] = pairs.vote(flags * (kind == RADIO_INTERFACE))
        votes[FLAG] = pairs.vote(flags * (kind == 0)) * (np.bincount(pairs.of_flow, forwards) == 0)
        for sign in (RADIO_FLAG, FLAG):  # on a router, "outbound" marks the many remote hosts
            votes[sign] *= votes[sign] != -votes[PEERS]
        return votes

    def _merged(self, singles: list[_Candidate]) -> list[_Candidate]:
        """Join the addresses of one device, and put the likeliest device first."""
        groups: dict[object, list[_Candidate]] = defaultdict(list)
        for single in singles:
            host = single.hosts[0]
            groups[self.mac[host], None if single.flagged else self.hosts.prefix(host)].append(single)
        candidates = sorted(map(_joined, groups.values()), key=lambda each: -each.peers)
        by_link: dict[object, list[_Candidate]] = defaultdict(list)
        for candidate in candidates:
            by_link[self.mac[candidate.hosts[0]], self.on_virtual[candidate.hosts].any()].append(candidate)
        for group in by_link.values():
            four, six = ([c for c in group if {*map(self.hosts.version, c.hosts)} == {v}] for v in (4, 6))
            if _clear_leader(four) and _clear_leader(six):
                candidates = [c for c in candidates if c is not four[0] and c is not six[0]]
                candidates.append(_joined([four[0], six[0]]))
        return sorted(candidates, key=lambda each: (not each.flagged, -each.peers))

    def with_same_mac(self, members: list[int]) -> list[int]:
        """Add the other addresses behind the same MAC address, unless they are so many that it is a router's."""
        hosts, macs = self.hosts, [mac for mac in self.mac[members] if mac]
        sharing = np.flatnonzero(np.isin(self.mac, macs) & (hosts.scope != GROUP)).tolist()
        four = [host for host in sharing if hosts.version(host) == 4]
        prefixes = {hosts.prefix(h) for h in sharing if hosts.version(h) == 6 and hosts.scope[h] == PUBLIC}
        talk = np.isin(self.pairs.low, sharing) & np.isin(self.pairs.high, sharing)
        return members if len(four) > 1 or len(prefixes) > 1 or talk.any() else sorted({*members, *sharing})

    def as_named(self) -> Device:
        """The device that the user named, with its addresses of the other IP version."""
        members, version = self.named, self.hosts.version
        if len(members) == 1 and not self.named_inner:
            joined = next((each.hosts for each in self.candidates if members[0] in each.hosts), [])
            members = self.with_same_mac(members + [h for h in joined if version(h) != version(members[0])])
        return self.device(members, (NAMED_BY_USER,))

    def choose(self) -> Finding:
        ends = np.unique([self.pairs.low, self.pairs.high]).tolist()
        leader, *rivals = self.candidates or [_Candidate([])]
        if POOL not in leader.signs and (protocols := core_signalling(self.packets)):
            doubt = f"has core signalling ({protocols}) and no UE traffic in GTP-U; {WHERE_TO_CAPTURE}. Its hosts are"
            return Finding(devices=self._listed([[end] for end in ends]), doubt=doubt)
        if not self.candidates:
            if len(ends) == 1:
                return Finding(devices=[self.device(ends, ("it is the only host",))])
            return Finding(devices=self._listed([[end] for end in ends]), doubt=_NOT_SHOWN)
        if not self._leads(leader, rivals):
            listed = self._listed([each.hosts for each in self.candidates])
            return Finding(devices=listed, doubt="has several hosts that could be the device")
        if why := self._weakness(leader):
            listed = self._listed([leader.hosts, *([peer] for peer in self._peers(leader).tolist())])
            return Finding(devices=listed, doubt=f"{_NOT_SHOWN} ({why})")
        notes = []
        # Capture apps give the phone a gateway's address, and any network may use a test core's addresses.
        settled = leader.peers > 1 or not leader.signs.isdisjoint((ASKS, RADIO_FLAG))
        if against := " and ".join(in_order(leader.against - {GATEWAY, POOL} if settled else leader.against)):
            notes.append(
                f"Check the device: some signs point to its peer ({against}). --device chooses another"
            )
        if rivals:
            others = ", ".join(self.hosts.names[rival.hosts[0]] for rival in rivals[:3])
            notes.append(f"Other hosts act like devices too, such as {others}. --device chooses another")
        return Finding(
            devices=[self.device(self.with_same_mac(leader.hosts), in_order(leader.signs), tuple(notes))]
        )

    def _leads(self, leader: _Candidate, rivals: list[_Candidate]) -> bool:
        if leader.flagged and not any(rival.flagged for rival in rivals):
            # A machine with a wired interface may be a core or an emulated UE, whose traffic is the rival's.
            return RADIO_FLAG in leader.signs or not any(
                POOL in rival.signs or self.on_virtual[rival.hosts].any() for rival in rivals
            )
        # Or else it alone has several peers, and it shows every sign that a rival does.
        return _clear_leader(self.candidates) or (
            leader.peers > 1 and all(rival.peers == 1 and rival.signs < leader.signs for rival in rivals)
        )

    def _weakness(self, leader: _Candidate) -> str:
        """Why the signs do not settle it between the leader and its peers, if they do not."""
        signs, name = " and ".join(in_order(leader.signs)), self.hosts.names[leader.hosts[0]]
        support, opposition = (sum(sign.weight for sign in side) for side in (leader.signs, leader.against))
        if opposition and support <= _CLEAR_WEIGHT * opposition:
            return f"for {name}, {signs}; for its peer, {' and '.join(in_order(leader.against))}"
        on_phone = bool(self.packets.apps)  # only the phone knows which app sent a packet
        if self._could_be_server(leader) and not on_phone:
            return f"for {name}, {signs}, but that may be so of a server that sends to a UE"
        return ""

    def _could_be_server(self, leader: _Candidate) -> bool:
        flows, hosts, peers = self.telling, self.hosts, self._peers(leader)
        sent, got = (flows[np.isin(flows[end], leader.hosts)] for end in ("source", "destination"))
        if leader.signs - {PEERS} == {POOL}:
            serves = np.isin(np.append(sent["source_port"], got["destination_port"]), _SYSTEM_PORTS)
            return bool(hosts.in_private_range[leader.hosts].any() or serves.any())
        if not leader.signs <= WEAK_SIGNS:
            return False
        if np.isin(peers, np.append(sent["destination"][is_iperf(sent)], got["source"][is_iperf(got)])).all():
            return True
        if len(set(hosts.subnet[peers])) > 1:
            return False
        labels = self.packets.labels  # an export may name the protocol and leave the ports out
        secure = bool(labels) and any(labels[each].startswith("TLS") for each in sent["label"])
        only_opens = leader.signs <= {OPENS, OPENS_MANY} and not (
            secure or HTTPS_PORT in sent["destination_port"]
        )
        behind_virtual = self.sends_into_virtual[leader.hosts].any()
        return bool(only_opens or behind_virtual or (hosts.scope[peers] == PRIVATE).all())

    def _peers(self, candidate: _Candidate) -> Ints:
        low, high = self.pairs.low, self.pairs.high
        ends = np.concatenate([high[np.isin(low, candidate.hosts)], low[np.isin(high, candidate.hosts)]])
        return np.setdiff1d(ends, candidate.hosts)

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
        sends, gets = (np.isin(flows[end], members) & self.among for end in ("source", "destination"))
        mine = np.flatnonzero(sends != gets)
        uplink = sends[mine]
        if not len(mine):
            mine = np.flatnonzero(sends)
            uplink = _from_client(flows[mine])
            notes += (
                "Both ends have the device's address, so the client of each connection is taken for it",
            )
        if inner_packets := int(flows["packets"][self.inner].sum()):
            notes += (
                f"The capture has {counted(inner_packets, 'packet')} both before and after a VPN or 464XLAT; "
                "only the outer ones, which cross the radio, are kept",
            )
        addresses = tuple(self.hosts.names[host] for host in sorted(members, key=self.hosts.version))
        apart = {self.mac[h] or str(self.hosts.prefix(h)) for h in members if not self.hosts.is_link_local(h)}
        if len(apart) > 1 and members != self.named and not self.packets.apps:
            notes += (
                f"The addresses {', '.join(addresses)} are taken for one device. If one is a VPN's inner address, "
                "its packets count twice: capture on the outer interface alone",
            )
        return Device(
            addresses=addresses,
            evidence=evidence,
            flows=mine,
            uplink=uplink,
            packets=int(flows["packets"][mine].sum()),
            inner_packets=inner_packets,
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
