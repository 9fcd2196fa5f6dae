"""What the search for the device gives: its flows, or the candidates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aidrx.readers.evidence import Ints, parse_address
from aidrx.readers.packets import counted

_LISTED = 10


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
    inner_packets: int = 0
    """Those left out because the file also has them as a VPN or 464XLAT sent them on."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The device, or else the candidates and why none was chosen."""

    devices: list[Device]
    doubt: str = ""
    all_ues: bool = False
    """The only doubt is which is wanted: each of the devices is a UE."""

    def question(self, name: str) -> str:
        listed = [
            f"{','.join(each.addresses)} ({counted(each.packets, 'record')})"
            for each in self.devices[:_LISTED]
        ]
        more = f" and {len(self.devices) - _LISTED:,} more" if len(self.devices) > _LISTED else ""
        names = [name for each in self.devices[:1] for name in each.addresses]
        example = "ADDRESS" if all(map(parse_address, names)) else "NAME"
        return f"{name} {self.doubt}: {', '.join(listed)}{more}. Choose one with --device {example}"
