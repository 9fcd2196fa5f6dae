"""OpenAirInterface's LTE eNB, whose DRX is set by keys of an entry of `component_carriers`."""

import re
from dataclasses import replace

from aidrx._checks import check_choice
from aidrx.errors import InputError
from aidrx.gnb import oai_conf
from aidrx.gnb.carrier import on_carrier
from aidrx.gnb.config_files import check_keys, count, paging_cycle_ms
from aidrx.gnb.profile import Gnb
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.cdrx import Cdrx
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import PRESETS, Cell, Quirks
from aidrx.radio.rrc import Rrc

# enb_paramdef.h. A file that leaves out the short cycle gets one, so it is always written.
_DEFAULTS = {
    "drx_Config_present": "prRelease",
    "drx_onDurationTimer": "psf10",
    "drx_InactivityTimer": "psf10",
    "drx_RetransmissionTimer": "psf8",
    "drx_longDrx_CycleStartOffset_present": "prSf128",
    "drx_longDrx_CycleStartOffset": "0",
    "drx_shortDrx_Cycle": "sf32",
    "drx_shortDrx_ShortCycleTimer": "3",
}
_DEFAULT_PRBS, _PAGING_FRAMES = 25, 128
_RELEASE_KEY, _PAGING_KEY = "rrc_inactivity_threshold", "pcch_default_PagingCycle"
_TDD_BANDS = range(33, 55)  # TS 36.101 Table 5.5-1
_LEAST_ON_MS = 4
"""For an on-duration that all UEs share. An assumption: it is the shortest of TR 38.840's references for FR1."""


class OaiLte(Gnb):
    kind = "oai-lte"
    quirks = Quirks(uplink_poll_ms=20)
    default_cell = PRESETS["lte"]
    title, suffixes = "keys for the component carrier of an OAI eNB", (".conf",)

    def recognises(self, text: str) -> bool:
        keys = oai_conf.keys_of(text)
        return "gNBs" not in keys and any(
            key == "component_carriers" or key.startswith("drx_") for key in keys
        )

    def laid_over(self, base: str, text: str) -> str:
        return oai_conf.laid_over(base, text)

    def own_hazard(self, drx: Cdrx, cell: Cell) -> str | None:
        if drx.on_duration_ms >= _LEAST_ON_MS:
            return None
        return (
            f"the eNB gives every UE the same offset, so all of them share an on-duration of {drx.on_duration_ms} ms, "
            f"and one that is not served in it waits another cycle; it should be {_LEAST_ON_MS} ms or more"
        )

    def lacks(self, drx: Cdrx) -> dict[str, object]:
        return super().lacks(drx) | {
            "short cycle as long as the long one": drx.short_cycle_ms == drx.long_cycle_ms
        }

    def write(self, drx: Cdrx | None, cell: Cell) -> str:
        values: list[str | int] = ["prRelease"]
        if drx:
            values = [
                "prSetup",
                f"psf{drx.on_duration_ms}",
                f"psf{drx.inactivity_ms or '0-v1020'}",
                f"psf{max(drx.timers(cell).retx_dl_slots, cell.legal.retransmission_slots[0])}",
                f"prSf{drx.long_cycle_ms}",
                drx.start_offset_ms,
                f"sf{drx.short_cycle_ms}" if drx.short_cycle_ms else "",
                drx.short_cycle_timer or 0,
            ]
        quoted = [f'"{value}"' if isinstance(value, str) else value for value in values]
        return "".join(f"{key} = {value};\n" for key, value in zip(_DEFAULTS, quoted, strict=False))

    def describes_cell(self, text: str) -> bool:
        return bool(oai_conf.keys_of(text).keys() & {"N_RB_DL", _RELEASE_KEY, _PAGING_KEY})

    def read_cell(self, text: str, name: str) -> Cell:
        keys = self._fdd_keys(text)
        if "component_carriers" not in keys:
            raise InputError("it has no component_carriers: repeat the flag, with the eNB's main file first")
        given = oai_conf.agreed(keys, f"N_RB_DL|{_RELEASE_KEY}|{_PAGING_KEY}")
        prbs = count(given, "N_RB_DL", _DEFAULT_PRBS, 6, 100)
        rrc = Rrc(
            release_after_s=count(given, _RELEASE_KEY, 0, 0, 86_400),
            paging_cycle_ms=paging_cycle_ms(given, _PAGING_KEY, _PAGING_FRAMES),
        )
        cell = replace(self.default_cell, name=name, gnb=self.kind, rrc=rrc)
        return on_carrier(cell, scs_khz=cell.scs_khz, prbs=prbs)

    def _fdd_keys(self, text: str) -> oai_conf.Keys:
        if not self.recognises(text):
            raise InputError(
                "it is not the file of one OAI eNB or gNB: it has no component_carriers, drx_ keys or gNBs"
            )
        keys = oai_conf.keys_of(text)
        bands = [count({"eutra_band": band}, "eutra_band", 0) for band in keys.get("eutra_band", ())]
        if "TDD" in map(str.upper, keys.get("frame_type", ())) or any(band in _TDD_BANDS for band in bands):
            raise InputError(
                "the eNB is TDD, where OAI has no connected DRX, and advice for an FDD cell would not hold: "
                "give the file of an FDD eNB"
            )
        return keys

    def read(self, text: str, cell: Cell) -> Fixed:
        keys = self._fdd_keys(text)
        found = oai_conf.agreed(keys, r"(?i)drx_\w+")
        check_keys(found, _DEFAULTS)
        if not found and "@include" in keys:
            raise InputError(
                f"it has no drx_ keys, but includes {keys['@include'][0]}, which may: repeat --baseline with that "
                "file, or give --baseline none"
            )
        given = _DEFAULTS | found
        check_choice("drx_Config_present", given["drx_Config_present"], ("prSetup", "prRelease", "prNothing"))
        if given.pop("drx_Config_present") != "prSetup":
            return AlwaysOn()
        on, inactivity, retransmission, cycle, offset, short, timer = (
            _count(*each) for each in given.items()
        )
        return Cdrx(
            long_cycle_ms=cycle,
            inactivity_ms=inactivity,
            on_duration_ms=on,
            start_offset_ms=offset,
            retx_dl_slots=retransmission,
            short_cycle_ms=short or None,
            short_cycle_timer=timer or None,
        )


def _count(key: str, value: str) -> int:
    if not (match := re.fullmatch(r"(?:psf|prSf|sf)?(\d*)(?:-v1020)?", value)):
        raise InputError(f"{key} must be like {_DEFAULTS[key]}, not {value!r}")
    return int(match[1] or 0)
