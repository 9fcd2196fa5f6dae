"""DRX in the configuration of OpenAirInterface's LTE eNB: keys of an entry of `component_carriers`."""

import re

from aidrx.errors import InputError
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.baseline import Fixed
from aidrx.policies.cdrx import Cdrx
from aidrx.radio.cell import Cell
from aidrx.radio.srsran_file import check_keys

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


def write(policy: Fixed, cell: Cell) -> str:
    values: list[str | int] = ["prRelease"]
    if isinstance(policy, Cdrx):
        values = [
            "prSetup",
            f"psf{policy.on_duration_ms}",
            f"psf{policy.inactivity_ms or '0-v1020'}",
            f"psf{max(policy.timers(cell).retx_dl_slots, cell.legal.retransmission_slots[0])}",
            f"prSf{policy.long_cycle_ms}",
            policy.start_offset_ms,
            f"sf{policy.short_cycle_ms}" if policy.short_cycle_ms else "",
            policy.short_cycle_timer or 0,
        ]
    quoted = [f'"{value}"' if isinstance(value, str) else value for value in values]
    return "".join(f"{key} = {value};\n" for key, value in zip(_DEFAULTS, quoted, strict=False))


def read(text: str, cell: Cell) -> Fixed:
    """From a whole eNB file."""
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
    on, inactivity, retransmission, cycle, offset, short, timer = (_count(*each) for each in given.items())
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
