"""OpenAirInterface's LTE eNB, whose DRX is set by keys of an entry of `component_carriers`."""

import re

from aidrx.errors import InputError
from aidrx.gnb.config_files import check_keys
from aidrx.gnb.profile import Gnb
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.cdrx import Cdrx
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import PRESETS, Cell, Quirks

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


class OaiLte(Gnb):
    kind = "oai-lte"
    quirks = Quirks(uplink_poll_ms=20)
    default_cell = PRESETS["lte"]
    title, suffixes = "keys for the component carrier of an OAI eNB", (".conf",)

    def recognises(self, text: str) -> bool:
        return "component_carriers" in text or "drx_" in text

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

    def read(self, text: str, cell: Cell) -> Fixed:
        text = re.sub(
            r'("[^"\n]*")|/\*.*?\*/|(?:#|//)[^\n]*', lambda match: match[1] or "", text, flags=re.DOTALL
        )
        found = re.findall(r'\b(drx_\w+)\s*[=:]\s*"?([^";,\s]*)', text)
        if not found and "component_carriers" not in text:
            raise InputError("it has no component_carriers or drx_ keys, as an OAI eNB's file does")
        if len(set(found)) > len(dict(found)):
            raise InputError("its carriers differ in DRX: give a copy with just the one to tune")
        check_keys(dict(found), _DEFAULTS)
        given = _DEFAULTS | dict(found)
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
