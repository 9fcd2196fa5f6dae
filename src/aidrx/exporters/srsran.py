"""DRX in the YAML of srsRAN Project (25.04 on) and OCUDU: `drx` under `cell_cfg`."""

from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.baseline import Fixed
from aidrx.policies.cdrx import Cdrx
from aidrx.radio.cell import Cell
from aidrx.radio.legal import NR, legal
from aidrx.radio.srsran_file import Section, cell_sections, check_keys, number, only, section

# Each key's name here, its default (du_high_config.h), its legal values and its unit.
_KEYS = {
    "long_cycle": ("long_cycle_ms", 0, NR.long_cycle_ms, "ms"),
    "on_duration_timer": ("on_duration_ms", 10, NR.on_duration_ms, "ms"),
    "inactivity_timer": ("inactivity_ms", 0, NR.inactivity_ms, "ms; not cu_cp's key of the same name"),
    "retx_timer_dl": ("retx_dl_slots", 0, NR.retransmission_slots, "slots"),
    "retx_timer_ul": ("retx_ul_slots", 0, NR.retransmission_slots, "slots"),
}


def write(policy: Fixed, cell: Cell) -> str:
    lines = ["    long_cycle: 0  # no DRX"]
    if isinstance(policy, Cdrx):
        values = policy.settings() | policy.timers(cell)._asdict()
        lines = [f"    {key}: {values[name]}  # {unit}" for key, (name, _, _, unit) in _KEYS.items()]
    return "\n".join(["cell_cfg:", "  drx:", *lines, ""])


def read(text: str, cell: Cell) -> Fixed:
    """From a whole gNB file. `cu_cp` has an `inactivity_timer` too, in seconds, which is not DRX's."""
    policy: Fixed = only([_policy(section(each, "drx")) for each in cell_sections(text)], "DRX")
    return policy


def _policy(drx: Section) -> Fixed:
    check_keys(drx, _KEYS, "drx.")
    if not number(drx, "long_cycle", 0):
        return AlwaysOn()
    values: Section = {
        name: legal(key, number(drx, key, default), allowed, "in srsRAN")
        for key, (name, default, allowed, _) in _KEYS.items()
    }
    return Cdrx(rtt_dl_symbols=0, rtt_ul_symbols=0, **values)
