"""Finding the UEs inside GTP-U tunnels.

All packets from one node to the next go the same way, up or down, so signs are pooled over each hop.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx.readers.evidence import (
    GATEWAY,
    GROUP,
    HTTPS_PORT,
    NAMED_BY_USER,
    OPENS,
    OPENS_MANY,
    SCOPE,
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

_CONTAINER = Sign("the PDU session container gives the direction", 100)
_OWN_TUNNEL = Sign("its tunnel carries it to several peers", 14)
_NOT_A_NODE = Sign("its peer is a node of the network", 14)
_SHARED_PEER = Sign("its peer serves other tunnels too", 6)


@dataclass(frozen=True, kw_only=True, eq=False)
class Ue:
    hosts: list[int]
    evidence: tuple[str, ...]
    flows: Ints
    uplink: NDArray[np.bool_]


def find_ues(all_flows: NDArray[Any], hosts: Hosts, named: list[int]) -> tuple[list[Ue], bool]:
    """The UEs (only the `named` one, if any), and whether they are certain or mere candidates."""
    index = np.flatnonzero(all_flows["tunnel"])
    flows = all_flows[index]
    hops = Pairs(flows["hop_from"], flows["hop_to"])
    counts = _flow_votes(flows, hosts)
    votes = {sign: hops.vote(np.sign(count)) for sign, count in counts.items()}
    way = verdict(votes)[hops.of_flow] * hops.forward
    # Where both nodes have one address, as on a loopback, the hop tells nothing, but each tunnel does.
    lone = flows["hop_from"] == flows["hop_to"]
    if lone.any():
        inner = Pairs(flows["source"], flows["destination"])
        own = verdict({sign: inner.vote(np.sign(count)) for sign, count in counts.items()})
        way = np.where(lone, own[inner.of_flow] * inner.forward, way)
    way = np.where(lone & (counts[_CONTAINER] != 0), np.sign(counts[_CONTAINER]), way)
    evidence = in_order(sign for sign, count in counts.items() if (np.sign(count) * way).sum() > 0)
    ues = np.where(way > 0, flows["source"], flows["destination"])[way != 0].tolist()
    if named:
        evidence = (NAMED_BY_USER,)
        if set(named).isdisjoint(ues):  # the user knows better
            way[:], ues = 0, named
    # A UE that is known from one hop settles the others.
    sends, gets = np.isin(flows["source"], ues), np.isin(flows["destination"], ues)
    way = np.where(way == 0, sends.astype(np.int64) - gets, way)
    certain = bool(way.any())
    if not certain:
        index, flows, way = np.tile(index, 2), np.tile(flows, 2), np.repeat([1, -1], len(flows))
    owner = np.where(way > 0, flows["source"], flows["destination"])
    known = (way != 0) & ((hosts.scope[owner] != GROUP) | np.isin(owner, named))
    if not known.any():
        known = way != 0
    index, owner, uplink = index[known], owner[known], way[known] > 0
    # Without the nodes' addresses, one UE's uplink tunnel may have the number of another's downlink.
    groups = _one_per_ue(owner, group_rows(flows["tunnel"][known], uplink)[1], hosts)
    # A session that shows nothing but its link-local chatter has no user's traffic.
    groups = [g for g in groups if set(g) & set(named) or not all(map(hosts.is_link_local, g))] or groups
    if named:
        groups = [sorted({host for group in groups if not set(named).isdisjoint(group) for host in group})]
    ue_of = np.full(len(hosts), len(groups))
    for number, group in enumerate(groups):
        ue_of[group] = number
    order = np.argsort(ue_of[owner], kind="stable")
    parts = np.split(order, np.searchsorted(ue_of[owner][order], np.arange(len(groups)), side="right"))
    evidence = ("it is the UE of a GTP-U tunnel", *evidence)
    found = [
        Ue(hosts=sorted(group, key=hosts.version), evidence=evidence, flows=index[part], uplink=uplink[part])
        for group, part in zip(groups, parts, strict=False)
    ]
    return found, certain


def _flow_votes(flows: NDArray[Any], hosts: Hosts) -> dict[Sign, NDArray[Any]]:
    counts = flow_votes(flows, hosts)
    del counts[GATEWAY]  # a custom, which settles nothing by itself
    source, destination = flows["source"], flows["destination"]
    # A server may start iperf or poll a UE, and a test core may give its UEs public addresses.
    pair = Pairs(source, destination).of_flow
    ordinary = ~np.isin(pair, pair[is_iperf(flows)])
    counts[SCOPE] *= ordinary
    for sign in (OPENS, OPENS_MANY):
        counts[sign] = (
            counts[sign] * ordinary * ((counts[SCOPE] > 0) | (flows["destination_port"] == HTTPS_PORT))
        )
    _, tunnel = group_rows(flows["tunnel"])
    versions = np.array([hosts.version(host) for host in range(len(hosts))])
    _, family = group_rows(tunnel, versions[source])
    sources, destinations = (_distinct(family, end)[family] for end in (source, destination))
    own_tunnel = (sources == 1).astype(np.int64) - (destinations == 1)
    # A host that many tunnels lead to, each with another peer, is a server. A UE's many peers share a tunnel.
    fan_out, fan_in = _distinct(source, destination)[source], _distinct(destination, source)[destination]
    shared_peer = ((fan_in > 1).astype(np.int64) - (fan_out > 1)) * (sources == 1) * (destinations == 1)
    nodes = {*flows["hop_from"].tolist(), *flows["hop_to"].tolist()}
    is_node = np.array(
        [bool(a and a.version == 4 and (0xFFFF << 32 | int(a)) in nodes) for a in hosts.addresses]
    )
    return {
        _CONTAINER: flag_votes(flows),
        _OWN_TUNNEL: own_tunnel,
        _NOT_A_NODE: is_node[destination].astype(np.int64) - is_node[source],
        **counts,
        _SHARED_PEER: shared_peer,
    }


def _distinct(group: Ints, value: Ints) -> Ints:
    """How many distinct values each group has."""
    first, _ = group_rows(group, value)
    return np.bincount(group[first])


def _one_per_ue(owner: Ints, tunnel: Ints, hosts: Hosts) -> list[list[int]]:
    """Join the addresses that share a tunnel, unless several are IPv4: a session has only one of those."""
    leader: dict[int, int] = {}

    def root(host: int) -> int:
        while leader.setdefault(host, host) != host:
            host = leader[host]
        return host

    together: dict[int, set[int]] = defaultdict(set)
    for row in group_rows(owner, tunnel)[0]:
        together[tunnel[row]].add(int(owner[row]))
    for members in together.values():
        if sum(hosts.version(host) == 4 for host in members) <= 1:
            first = root(min(members))
            for host in members:
                leader[root(host)] = first
    groups = defaultdict(list)
    for host in np.unique(owner).tolist():
        groups[root(host)].append(host)
    return list(groups.values())
