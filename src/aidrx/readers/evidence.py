"""Which end of a conversation is the device's: weighing the signs. Volume and order are never among them."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx.readers.packets import INBOUND, OUTBOUND, UDP

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Ints = NDArray[np.int64]

# Scopes of an address. A table may also have names, whose scope is unknown.
NAMED, PUBLIC, PRIVATE, LOOPBACK, GROUP = range(5)
# RFC 1918, 6598 (carrier NAT), 7335 (464XLAT), 3927, 4193 and 4291.
_PRIVATE = [
    ipaddress.ip_network(prefix)
    for prefix in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "192.0.0.0/29"),
        *("169.254.0.0/16", "fc00::/7", "fe80::/10"),
    )
]
_DHCP_SERVER_PORTS, _DHCP_CLIENT_PORTS = (67, 547), (68, 546)


@dataclass(frozen=True)
class Sign:
    text: str
    weight: int
    """An assumption. The weights are close, so that two signs beat any one."""


FLAG = Sign("the link's direction flag marks its packets", 8)
ASKS = Sign("it sends the DNS queries", 7)
DHCP = Sign("it is a DHCP client", 7)
OPENS = Sign("it opens the connections", 6)
SCOPE = Sign("its address is private and its peers' are public", 5)
PEERS = Sign("it talks to more peers", 4)
NAMED_BY_USER = "named with --device"


def parse_address(host: str) -> Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _scope(address: Address | None) -> int:
    if address is None:
        return NAMED
    if address.is_multicast or address.is_unspecified or address.packed == b"\xff" * 4:
        return GROUP
    if address.is_loopback:
        return LOOPBACK
    return PRIVATE if any(address in network for network in _PRIVATE) else PUBLIC


class Hosts:
    """The file's addresses."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.addresses = [parse_address(name) for name in names]
        self.scope = np.array([_scope(address) for address in self.addresses], np.int64)

    def __len__(self) -> int:
        return len(self.names)

    def version(self, host: int) -> int:
        address = self.addresses[host]
        return address.version if address else 0

    def is_link_local(self, host: int) -> bool:
        address = self.addresses[host]
        return bool(address and address.is_link_local)

    def prefix(self, host: int) -> bytes | int:
        """What the addresses of one device share. A UE is given a whole IPv6 /64 (TS 23.501 5.8.2.2.3)."""
        address = self.addresses[host]
        return address.packed[:8] if address and address.version == 6 and self.scope[host] != GROUP else host


def group_rows(*columns: NDArray[Any]) -> tuple[Ints, Ints]:
    """One row of each distinct combination of the columns' values, and each row's combination."""
    order = np.lexsort(columns)
    new = np.zeros(len(order), np.bool_)
    new[:1] = True
    for column in columns:
        new[1:] |= np.diff(column[order]) != 0
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(new) - 1
    return order[new], group


class Pairs:
    """Flows gathered by their two ends. A vote is +1 for the end `low`, -1 for the end `high`, or 0."""

    def __init__(self, source: Ints, destination: Ints) -> None:
        low, high = np.minimum(source, destination), np.maximum(source, destination)
        first, self.of_flow = group_rows(low, high)
        self.low, self.high = low[first], high[first]
        self.forward = np.where(source == low, 1, -1)

    def vote(self, for_source: NDArray[Any]) -> Ints:
        """Each pair's vote, from each flow's count for its source (or, if negative, its destination).

        An end needs more than twice the count of the other.
        """
        signed = for_source * self.forward
        low, high = (np.bincount(self.of_flow, np.maximum(side, 0)) for side in (signed, -signed))
        return (low > 2 * high).astype(np.int64) - (high > 2 * low)


def flow_votes(flows: NDArray[Any], hosts: Hosts) -> dict[Sign, NDArray[Any]]:
    """The signs that each flow shows by itself, as counts for its source."""
    flag, udp = flows["link_flag"], flows["protocol"] == UDP
    source, destination = hosts.scope[flows["source"]], hosts.scope[flows["destination"]]
    to_server = np.isin(flows["destination_port"], _DHCP_SERVER_PORTS) & udp
    to_client = np.isin(flows["destination_port"], _DHCP_CLIENT_PORTS) & udp
    return {
        FLAG: flows["packets"] * ((flag == OUTBOUND).astype(np.int64) - (flag == INBOUND)),
        ASKS: flows["asks"],
        DHCP: (to_server & np.isin(flows["source_port"], _DHCP_CLIENT_PORTS)).astype(np.int64) - to_client,
        OPENS: flows["opens"],
        SCOPE: ((source == PRIVATE) & (destination == PUBLIC)).astype(np.int64)
        - ((source == PUBLIC) & (destination == PRIVATE)),
    }


def verdict(votes: dict[Sign, Ints]) -> Ints:
    """For each pair, the end that the signs favour on balance."""
    balance: Ints = np.sum([sign.weight * vote for sign, vote in votes.items()], axis=0)
    return np.sign(balance)
