"""What the user's base station can run."""

from dataclasses import dataclass, replace
from typing import Literal

from aidrx._checks import check_choice
from aidrx.errors import InputError
from aidrx.radio.cell import PRESETS, Cell

GnbKind = Literal["nr", "srsran", "oai-lte"]
RELEASES = (15, 16, 17, 18)

# The defaults of srsRAN Project and OCUDU in a TDD band (du_high_config.h). They fix both HARQ RTT timers at 0.
SRSRAN_CELL = Cell(name="srsran", pattern="DDDDDDSUUU", request_period_ms=20, harq_rtt_symbols=0)


@dataclass(frozen=True, kw_only=True)
class Gnb:
    """`nr` has all of DRX-Config up to `release`. `srsran` has no short cycle, and `oai-lte` has LTE's values."""

    kind: GnbKind = "nr"
    release: int = 15

    def __post_init__(self) -> None:
        check_choice("the gNB (--for)", self.kind, ("nr", "srsran", "oai-lte"))
        check_choice("release", self.release, RELEASES)
        if self.kind != "nr" and self.release > RELEASES[0]:
            raise InputError(
                f"{self.kind} has no DRX feature of Rel-{self.release}: leave out --release, or use --for nr"
            )

    @property
    def short_cycle(self) -> bool:
        return self.kind != "srsran"

    @property
    def sub_ms_timing(self) -> bool:
        return self.kind == "nr"

    @property
    def default_cell(self) -> Cell:
        return {"nr": PRESETS["fr1"], "srsran": SRSRAN_CELL, "oai-lte": PRESETS["lte"]}[self.kind]

    def running(self, cell: Cell) -> Cell:
        """`cell` as this base station would run it."""
        if (cell.technology == "lte") != (self.kind == "oai-lte"):
            raise InputError(
                f"--for {self.kind} cannot run the {cell.legal.name} cell {cell.name}: leave out one of the two"
            )
        return replace(cell, harq_rtt_symbols=0) if self.kind == "srsran" else cell
