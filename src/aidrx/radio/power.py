"""The UE power model of TR 38.840 8.1."""

from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from aidrx._checks import check_choice, check_range
from aidrx.errors import InputError

# Table 19: a gap must be longer than a sleep's total transition time.
DEEP_TRANSITION_MS = 20
LIGHT_TRANSITION_MS = 6
# Table 18: short PUCCH, as a share of uplink power.
_SHORT_PUCCH = 0.3


class State(IntEnum):
    """What the modem does in a slot. Every slot has exactly one."""

    DEEP_SLEEP = 0
    LIGHT_SLEEP = 1
    MICRO_SLEEP = 2
    PDCCH_ONLY = 3
    PDCCH_PDSCH = 4
    PUCCH = 5
    PDCCH_PUCCH = 6
    PUSCH = 7
    PDSCH_PUSCH = 8
    TRACKING = 9
    BEAM_TRAINING = 10
    BEAM_FEEDBACK = 11
    CONNECTING = 12


STATE_NAMES = tuple(state.name.lower() for state in State)
SLEEP_STATES = slice(State.DEEP_SLEEP, State.MICRO_SLEEP + 1)


class _Relative(float):
    """One of 3GPP's figures, which must not pass for milliwatts."""


@dataclass(frozen=True, kw_only=True)
class PowerModel:
    """Power by state, averaged over a slot. The defaults are FR1's (TR 38.840 Tables 18 and 19).

    Energies are in the unit of power times milliseconds.
    """

    unit: Literal["relative", "mW"] = "relative"
    deep_sleep: float = _Relative(1)
    light_sleep: float = _Relative(20)
    micro_sleep: float = _Relative(45)
    pdcch_only: float = _Relative(100)
    pdcch_pdsch: float = _Relative(300)
    tracking: float = _Relative(100)
    """A slot of SSB or CSI-RS, for tracking or beam training."""
    uplink: float = _Relative(250)
    """A slot of PUSCH; 250 is at 0 dBm and 700 at 23 dBm."""
    deep_transition_energy: float = _Relative(450)
    light_transition_energy: float = _Relative(100)
    resync_energy: float = 0
    """Paid after each deep sleep, on top of the transition. TR 38.840 leaves it out."""

    def __post_init__(self) -> None:
        check_choice("power.unit", self.unit, ("relative", "mW"))
        for field in fields(self)[1:]:
            check_range(f"power.{field.name}", getattr(self, field.name), 0)
        missing = [name for name, value in vars(self).items() if isinstance(value, _Relative)]
        if self.unit == "mW" and missing:
            raise InputError(
                f"power is in mW, so it needs {', '.join(missing)} too: the defaults are in relative units"
            )

    @cached_property
    def by_state(self) -> NDArray[np.float64]:
        pucch = _SHORT_PUCCH * self.uplink
        power = {
            State.DEEP_SLEEP: self.deep_sleep,
            State.LIGHT_SLEEP: self.light_sleep,
            State.MICRO_SLEEP: self.micro_sleep,
            State.PDCCH_ONLY: self.pdcch_only,
            State.PDCCH_PDSCH: self.pdcch_pdsch,
            State.PUCCH: pucch,
            State.PUSCH: self.uplink,
            State.TRACKING: self.tracking,
            # TR 38.840 has no figure for the rest, so these are assumptions.
            State.PDCCH_PUCCH: max(self.pdcch_only, pucch),
            State.PDSCH_PUSCH: self.pdcch_pdsch + max(self.uplink - self.micro_sleep, 0),
            State.BEAM_TRAINING: self.tracking,
            State.BEAM_FEEDBACK: self.uplink,
            State.CONNECTING: self.pdcch_only,
        }
        return np.array([power[state] for state in State], np.float64)

    @cached_property
    def by_entry(self) -> NDArray[np.float64]:
        """The energy of entering and leaving each state once."""
        energy = np.zeros(len(State))
        energy[State.DEEP_SLEEP] = self.deep_transition_energy + self.resync_energy
        energy[State.LIGHT_SLEEP] = self.light_transition_energy
        return energy


FR2_POWER = PowerModel(
    pdcch_only=_Relative(175), pdcch_pdsch=_Relative(350), tracking=_Relative(175), uplink=_Relative(350)
)
