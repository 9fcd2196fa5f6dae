"""What a profile of a base station says: what it can run, its cell, and how its files are read and written."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import ClassVar

from aidrx._checks import check_choice
from aidrx.engine.contract import Policy, needs_scheduler
from aidrx.errors import InputError
from aidrx.policies.cdrx import Cdrx
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import Cell, Quirks
from aidrx.radio.legal import RELEASES


@dataclass(frozen=True, kw_only=True)
class Gnb(ABC):
    """A subclass is one make of base station. An instance adds the 3GPP release that the user's own has."""

    kind: ClassVar[str]
    """The name that `--for` takes."""
    default_cell: ClassVar[Cell]
    title: ClassVar[str]
    """What its text is, in words."""
    suffixes: ClassVar[tuple[str, ...]]
    latest_release: ClassVar[int] = min(RELEASES)
    short_cycle: ClassVar[bool] = True
    sub_ms_timing: ClassVar[bool] = False
    per_ue: ClassVar[bool] = False
    """Whether each UE can have a setting and an offset of its own. If not, one setting serves the whole cell."""
    harq_rtt_symbols: ClassVar[int | None] = None
    """The value of both HARQ RTT timers, if it fixes them."""

    quirks: ClassVar[Quirks] = Quirks()

    release: int = min(RELEASES)

    def __post_init__(self) -> None:
        check_choice("release", self.release, tuple(RELEASES))
        if self.release > self.latest_release:
            raise InputError(
                f"{self.kind} has no DRX feature of Rel-{self.release}: leave out --release, or use --for nr"
            )

    @abstractmethod
    def write(self, drx: Cdrx | None, cell: Cell) -> str:
        """A setting that it can run, or None for no DRX, as its configuration has it."""

    @abstractmethod
    def read(self, text: str, cell: Cell) -> Fixed:
        """The setting in a whole configuration file, or in what `write` gave."""

    def recognises(self, text: str) -> bool:
        """Whether a file with one of its `suffixes` is its own, and not that of another gNB which uses them too."""
        return True

    def describes_cell(self, text: str) -> bool:
        """Whether `read_cell` finds more in the file than defaults."""
        return False

    def read_cell(self, text: str, name: str) -> Cell:
        raise InputError(f"a file of {self.kind} gives no cell. Name it as --baseline")

    def running(self, cell: Cell) -> Cell:
        """`cell` as this base station would run it."""
        if cell.technology != self.default_cell.technology:
            raise InputError(
                f"--for {self.kind} cannot run the {cell.legal.name} cell {cell.name}: leave out one of the two"
            )
        rtt_symbols = cell.harq_rtt_symbols if self.harq_rtt_symbols is None else self.harq_rtt_symbols
        return replace(cell, harq_rtt_symbols=rtt_symbols, quirks=self.quirks)

    def lacks(self, drx: Cdrx) -> dict[str, object]:
        """Features that it does not have, each with a true value if `drx` uses it."""
        timed_finely = Fraction(drx.on_duration_ms).denominator > 1 or drx.slot_offset_ms
        rtt_timers = {drx.rtt_dl_symbols, drx.rtt_ul_symbols} - {None, self.harq_rtt_symbols}
        return {
            f"Rel-{drx.release} feature": drx.release > self.release,
            "setting for the DRX command MAC CE": drx.command != "none" and not self.per_ue,
            "way to align to the traffic": drx.aligned and not self.per_ue,
            "short cycle": drx.short_cycle_ms is not None and not self.short_cycle,
            "timing finer than 1 ms": timed_finely and not self.sub_ms_timing,
            f"HARQ RTT timer but {self.harq_rtt_symbols}": self.harq_rtt_symbols is not None and rtt_timers,
        }

    def refusal(self, policy: Policy) -> str | None:
        """Why it cannot run `policy`, if that is a setting of standard DRX with a feature that it lacks."""
        lacked = (
            [feature for feature, used in self.lacks(policy).items() if used]
            if isinstance(policy, Cdrx)
            else []
        )
        return f"{self.kind} has no {lacked[0]}" if lacked else None

    def objection(self, policy: Policy, cell: Cell) -> str | None:
        """Why `policy` must not be written for it, if it must not. Only what can be written is ever advised."""
        if isinstance(policy, Cdrx):
            policy.check(cell)
            if policy.strands_ues(cell):
                return f"in the pattern {cell.pattern}, at some offsets its on-duration has no downlink slot"
            if policy.release_after_s:
                return "the release to RRC idle is no setting of DRX"
        return self.refusal(policy) or (
            "it needs a scheduler of its own" if needs_scheduler(policy) else None
        )

    def text(self, policy: Policy, cell: Cell) -> str:
        """The text to paste, with HARQ timers that fit the cell."""
        cell = self.running(cell)
        if reason := self.objection(policy, cell):
            raise InputError(f"will not write {policy.describe()}: {reason}")
        return self.write(policy if isinstance(policy, Cdrx) else None, cell)
