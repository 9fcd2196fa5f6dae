"""Finding the device among a file's hosts, or the UEs of a core capture or a table."""

import ipaddress
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx.errors import InputError
from aidrx.readers.evidence import Hosts, Ints
from aidrx.readers.findings import Device, Finding
from aidrx.readers.packets import Packets
from aidrx.readers.search import Search
from aidrx.readers.tunnels import find_ues


def find_devices(packets: Packets, hosts: Hosts, wanted: str | None) -> Finding:
    """Without `doubt`, the finding holds the one device."""
    flows = packets.flows
    named = [] if packets.directed or not wanted else _named_hosts(hosts, wanted)
    if packets.ues and not named and (packets.directed or len(packets.ues) > 1):
        return _among_table_ues(packets, hosts, wanted)
    if packets.directed:
        notes = ("--device is not used: the table has no addresses",) if wanted else ()
        return Finding(devices=[replace(_as_directed(flows, np.arange(len(flows))), notes=notes)])
    tunnelled = flows["tunnel"] != 0
    inner = {*flows["source"][tunnelled].tolist(), *flows["destination"][tunnelled].tolist()}
    if inner and (not wanted or inner.intersection(named)):
        return _among_tunnels(flows, hosts, named)
    if wanted and not np.isin([flows["source"], flows["destination"]], named)[:, ~tunnelled].any():
        raise _not_there(packets, hosts, f"{wanted}{' as a UE' if named else ''}")
    search = Search(packets, hosts, ~tunnelled, named)
    return Finding(devices=[search.as_named()]) if wanted else search.choose()


def _not_there(packets: Packets, hosts: Hosts, wanted: str) -> InputError:
    doubt = f"has no packet to or from {wanted}. It has"
    return InputError(
        Finding(devices=find_devices(packets, hosts, None).devices, doubt=doubt).question(packets.name)
    )


def _words(wanted: str) -> list[str]:
    return re.findall(r"[^,\s\[\]]+", str(wanted))


def _named_hosts(hosts: Hosts, wanted: str) -> list[int]:
    """The hosts that match a list of addresses, prefixes or names."""
    found: set[int] = set()
    for word in _words(wanted):
        try:
            network = ipaddress.ip_network(word, strict=False)
            found.update(i for i, address in enumerate(hosts.addresses) if address and address in network)
        except ValueError:
            found.update(i for i, name in enumerate(hosts.names) if name.casefold() == word.casefold())
    return sorted(found)


def _as_directed(flows: NDArray[Any], mine: Ints) -> Device:
    return Device(
        addresses=(),
        evidence=("the table gives each packet's direction",),
        flows=mine,
        uplink=flows["source"][mine] == 0,
        packets=int(flows["packets"][mine].sum()),
    )


def _among_table_ues(packets: Packets, hosts: Hosts, wanted: str | None) -> Finding:
    """A device for each name in the table's column of UEs, or one for all the names that are wanted."""
    ue = packets.flows["ue"]
    order = np.argsort(ue, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(ue[order])) + 1)
    if wanted:
        groups = [np.flatnonzero(np.isin(packets.ues, [str(wanted), *_words(wanted)])[ue])]
        if not len(groups[0]):
            raise _not_there(packets, hosts, wanted)
    devices = []
    for mine in groups:
        if packets.directed:
            device = _as_directed(packets.flows, mine)
        elif (finding := Search(packets, hosts, np.isin(ue, ue[mine]), []).choose()).doubt:
            return finding
        else:
            (device,) = finding.devices
        devices.append(replace(device, addresses=tuple(packets.ues[each] for each in np.unique(ue[mine]))))
    return Finding(devices=devices, doubt="has several UEs" * (len(devices) > 1), all_ues=True)


def _among_tunnels(flows: NDArray[Any], hosts: Hosts, named: list[int]) -> Finding:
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
    return Finding(
        devices=devices, doubt="is a core capture with several UEs" * (len(devices) > 1), all_ues=True
    )
