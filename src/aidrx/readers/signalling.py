"""Telling a network's own signalling from its users' traffic."""

import numpy as np
from numpy.typing import NDArray

from aidrx.errors import InputError
from aidrx.readers.packets import SCTP, UDP, Packets, indexed

WHERE_TO_CAPTURE = "capture the UE's IP packets instead: on N3, on the UPF's interface or on the phone"

# IANA's ports. A phone uses no SCTP outside a tunnel, so all of it counts.
_SCTP_PORTS = {38412: "NGAP", 36412: "S1AP", 38472: "F1AP", 38462: "E1AP", 38422: "XnAP", 3868: "DIAMETER"}
_UDP_PORTS_AT_BOTH_ENDS = {8805: "PFCP", 2123: "GTPv2", 2152: "GTP"}
_GSMTAP_PORT = 4729  # QCSuper and SCAT wrap a modem's radio signalling in it
_RADIO = ("GSMTAP", "LTE RRC", "NR RRC", "MAC-LTE", "MAC-NR", "RLC-LTE", "RLC-NR")
_CORE = ("SCTP", *_SCTP_PORTS.values(), *_UDP_PORTS_AT_BOTH_ENDS.values())


def find_signalling(packets: Packets) -> dict[str, NDArray[np.bool_]]:
    """The flows of each signalling protocol that is seen outside a tunnel, by port or by Wireshark's name."""
    flows = packets.flows
    if packets.labels:
        names, name_of_label = indexed(label.partition("/")[0] for label in packets.labels)
        found = {
            name: name_of_label[flows["label"]] == names.index(name) for name in {*_CORE, *_RADIO} & {*names}
        }
    else:
        source, destination = flows["source_port"], flows["destination_port"]
        sctp, udp = (flows["protocol"] == protocol for protocol in (SCTP, UDP))
        found = {
            name: sctp & ((source == port) | (destination == port)) for port, name in _SCTP_PORTS.items()
        }
        found["SCTP"] = sctp & ~np.any([*found.values()], axis=0)
        for port, name in _UDP_PORTS_AT_BOTH_ENDS.items():
            found[name] = udp & (source == port) & (destination == port)
        found["GSMTAP"] = udp & (destination == _GSMTAP_PORT)
    outside = flows["tunnel"] == 0
    return {name: mask & outside for name, mask in sorted(found.items()) if (mask & outside).any()}


def core_signalling(packets: Packets) -> str:
    """The core network's protocols in the file, as a list in words."""
    return ", ".join(name for name in find_signalling(packets) if name in _CORE)


def refuse_signalling(packets: Packets) -> None:
    """Refuse a file that holds nothing else."""
    found = find_signalling(packets)
    if found and np.any([*found.values()], axis=0).all():
        kind = "radio" if found.keys() & _RADIO else "core"
        raise InputError(
            f"{packets.name} holds only {kind} signalling ({', '.join(found)}) and no UE traffic; {WHERE_TO_CAPTURE}"
        )
