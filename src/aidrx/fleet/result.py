"""The outcome of `plan_fleet`: the profiles, each device's result, and the totals."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from aidrx._tables import flat_table
from aidrx.fleet.devices import Device
from aidrx.fleet.inputs import Omission
from aidrx.policies.reference import Fixed
from aidrx.readers.packets import counted
from aidrx.scoring.score import Point, saving
from aidrx.scoring.setup import Setup
from aidrx.tuning.advice import Outcome

if TYPE_CHECKING:
    import polars as pl

# The version of the JSON object and of the table. Its key also marks them as not being traffic.
_MARK = {"aidrx_fleet": 1}
Status = Literal["served", "withdrawn", "unserved", "keep", "unmet", "too-short"]
REASONS: dict[Status, str] = {
    "served": "its profile held on held-out traffic",
    "withdrawn": "on held-out traffic its profile missed the target or saved nothing",
    "unserved": "a setting of its own would help, but no profile does",
    "keep": "tuning saves it nothing that stays safely within the target",
    "unmet": "nothing that the gNB can run meets the target",
    "too-short": "the capture is too short",
}


@dataclass(frozen=True, kw_only=True)
class Profile:
    number: int
    """From 1, by the devices that it was chosen for."""
    policy: Fixed
    text: str
    """As the gNB takes it."""


@dataclass(frozen=True, kw_only=True)
class DeviceResult:
    """Each `Point` is for the second half of the capture, which no choice saw. A capture that is too short has none."""

    device: Device
    five_qi: int
    tuning: Outcome
    """What the tuner says of the first half."""
    shortfall: str | None
    cautions: tuple[str, ...]
    assigned: int | None
    """The profile that was chosen for it on the first half."""
    target: Mapping[str, Any] | None
    """Its limits, as in the JSON of `compare`."""
    baseline: Point | None
    planned: Point | None
    """Under the assigned profile, or else the baseline."""
    own: Point | None
    """Under a setting tuned for it alone."""

    @property
    def name(self) -> str:
        return self.device.name

    @property
    def saving(self) -> float | None:
        """The share of the baseline's power that `planned` saves."""
        if not self.planned or not self.baseline:
            return None
        return saving(self.planned.mean_power, self.baseline.mean_power)

    @property
    def status(self) -> Status:
        if self.tuning != "change":
            return self.tuning
        if not (self.assigned and self.planned and self.baseline):
            return "unserved"
        better = self.planned.mean_power < self.baseline.mean_power or not self.baseline.meets_target
        return "served" if self.planned.meets_target and better else "withdrawn"

    @property
    def profile(self) -> int | None:
        """The profile to use. None is to keep the baseline."""
        return self.assigned if self.status == "served" else None

    @property
    def reason(self) -> str:
        return REASONS[self.status] + (f": its first half has {self.shortfall}" if self.shortfall else "")

    def to_dict(self) -> dict[str, Any]:
        device = self.device
        return {
            "name": device.name,
            "file": device.file,
            "addresses": list(device.addresses),
            "packets": device.packets,
            "duration_s": device.duration_s,
            "five_qi": self.five_qi,
            "profile": self.profile,
            "status": self.status,
            "reason": self.reason,
            "assigned": self.assigned,
            "saving": self.saving,
            "target": self.target,
            "planned": self.planned and self.planned.to_dict(),
            "baseline": self.baseline and self.baseline.to_dict(),
            "own": self.own and self.own.to_dict(),
            "notes": [*device.notes, *self.cautions],
        }


@dataclass(frozen=True, kw_only=True)
class Totals:
    """On held-out traffic, with each device as it was assigned: a profile that is then withdrawn still counts."""

    devices: int
    scored: int
    """All but those that are too short. The other figures are for these."""
    meets_target: int
    baseline_meets_target: int
    own_meets_target: int
    power: float
    """The sum of the devices' mean powers."""
    baseline_power: float
    own_power: float

    @classmethod
    def of(cls, devices: Sequence[DeviceResult]) -> "Totals":
        planned, baseline, own = (
            [point for each in devices if (point := getattr(each, name))]
            for name in ("planned", "baseline", "own")
        )
        return cls(
            devices=len(devices),
            scored=len(planned),
            meets_target=sum(point.meets_target for point in planned),
            baseline_meets_target=sum(point.meets_target for point in baseline),
            own_meets_target=sum(point.meets_target for point in own),
            power=sum(point.mean_power for point in planned),
            baseline_power=sum(point.mean_power for point in baseline),
            own_power=sum(point.mean_power for point in own),
        )

    @property
    def saving(self) -> float:
        return saving(self.power, self.baseline_power)

    @property
    def own_saving(self) -> float:
        """If each device had a setting of its own."""
        return saving(self.own_power, self.baseline_power)

    def to_dict(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in (*(each.name for each in fields(self)), "saving", "own_saving")
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class Fleet:
    setup: Setup
    profiles: tuple[Profile, ...]
    devices: tuple[DeviceResult, ...]
    failures: tuple[Omission, ...]
    """Files that could not be read, and devices whose work failed."""
    skipped: tuple[Omission, ...]
    """Copies, and files in folders that are not traffic."""
    jobs_done: int = field(compare=False)
    jobs_reused: int = field(compare=False)
    unsaved: str | None = field(compare=False)
    """Why work could not be saved. These last three are about the run, and are not in `to_dict`."""

    def __repr__(self) -> str:
        return f"<Fleet. {self.verdict}>"

    @cached_property
    def totals(self) -> Totals:
        return Totals.of(self.devices)

    def totals_of(self, profile: Profile) -> Totals:
        return Totals.of([each for each in self.devices if each.assigned == profile.number])

    def users_of(self, profile: Profile) -> list[DeviceResult]:
        """The devices that are advised to use it."""
        return [each for each in self.devices if each.profile == profile.number]

    @property
    def format(self) -> str:
        """What a profile's `text` is, in words."""
        return self.setup.gnb.title

    @property
    def notes(self) -> list[str]:
        cautions = Counter(caution for each in self.devices if each.profile for caution in each.cautions)
        notes = [f"For {counted(count, 'device')}: {caution}" for caution, count in cautions.items()]
        if not self.setup.gnb.per_ue and len({each.profile for each in self.devices}) > 1:
            notes.append(
                f"The text for {self.setup.gnb.kind} sets DRX for a whole cell, so each profile, and the baseline, "
                "needs a cell of its own. For one setting that suits all, give the captures to `aidrx tune`."
            )
        return notes

    @property
    def verdict(self) -> str:
        """One sentence: what to use, and how it did on held-out traffic."""
        totals, used = self.totals, [each.profile for each in self.devices if each.profile]
        left = f"; {counted(len(self.failures), 'input')} could not be used" if self.failures else ""
        if not totals.scored:
            return f"Keep your settings: every capture is too short to advise a change{left}."
        advice = "Keep your settings"
        if used:
            profiles, devices = counted(len(set(used)), "profile"), counted(totals.devices, "device")
            advice = f"Use {profiles} for {len(used):,} of {devices}"
        if not self.profiles:
            return (
                f"{advice}: no profile safely serves any device, and on held-out traffic "
                f"{totals.meets_target:,} of {totals.scored:,} met the target{left}."
            )
        effect = (
            f"saved {totals.saving:.0%} of the fleet's"
            if totals.saving >= 0
            else f"cost {-totals.saving:.0%} more"
        )
        return (
            f"{advice}: on held-out traffic the plan {effect} power, and {totals.meets_target:,} of "
            f"{totals.scored:,} met the target, against {totals.baseline_meets_target:,} under the baseline{left}."
        )

    def to_dict(self) -> dict[str, Any]:
        setup, statuses = self.setup, Counter(each.status for each in self.devices)
        return _MARK | {
            "cell": setup.cell.name,
            "for": setup.gnb.kind,
            "release": setup.gnb.release,
            "seed": setup.seed,
            "power_unit": setup.cell.power.unit,
            "verdict": self.verdict,
            "totals": self.totals.to_dict() | {"statuses": {status: statuses[status] for status in REASONS}},
            "profiles": [
                {
                    "number": profile.number,
                    "description": profile.policy.describe(),
                    "settings": profile.policy.settings(),
                    "release": profile.policy.release,
                    "text": profile.text,
                    "devices": [each.name for each in self.users_of(profile)],
                    "held_out": self.totals_of(profile).to_dict(),
                }
                for profile in self.profiles
            ],
            "devices": [each.to_dict() for each in self.devices],
            "failures": [each._asdict() for each in self.failures],
            "skipped": [each._asdict() for each in self.skipped],
            "notes": self.notes,
        }

    def table(self) -> "pl.DataFrame":
        """One row for each device, and then one with the status "failed" for each failure."""
        rows = [each.to_dict() for each in self.devices]
        for row in rows:
            for name in ("target", "planned", "baseline", "own"):
                row[name] = {key: value for key, value in (row[name] or {}).items() if key != "settings"}
        rows += [{"name": each.name, "status": "failed", "reason": each.reason} for each in self.failures]
        return flat_table(row | _MARK for row in rows)
