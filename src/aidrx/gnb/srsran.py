"""srsRAN Project (25.04 on) and OCUDU.

Keys and defaults are those of du_high_config.h and du_high_config_cli11_schema.cpp.
"""

from dataclasses import replace

from aidrx._checks import check_range
from aidrx.errors import InputError
from aidrx.gnb.config_files import Section, check_keys, section
from aidrx.gnb.profile import Gnb
from aidrx.gnb.srsran_yaml import cell_sections, number, only
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.cdrx import Cdrx
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import Cell, Quirks
from aidrx.radio.legal import NR, legal
from aidrx.radio.power import FR2_POWER, PowerModel

# TS 38.101-1 and 38.101-2 Table 5.2-1. All of FR2, and all from 3 GHz up, is TDD.
_TDD_BANDS = {34, 38, 39, 40, 41, 46, 47, 48, 50, 51, 53, 54, 77, 78, 79, 90, 96, 101, 102, 104}
_FIRST_FR2_BAND, _ARFCN_AT_3_GHZ = 257, 600_000
_TDD_DEFAULTS = {"dl_ul_tx_period": 10, "nof_dl_slots": 6, "nof_dl_symbols": 8, "nof_ul_slots": 3}
_CELL_KEYS = {"band", "dl_arfcn", "common_scs", "tdd_ul_dl_cfg"}
# For each key of `drx`: its name here, its default, its legal values and its unit.
_KEYS = {
    "long_cycle": ("long_cycle_ms", 0, NR.long_cycle_ms, "ms"),
    "on_duration_timer": ("on_duration_ms", 10, NR.on_duration_ms, "ms"),
    "inactivity_timer": ("inactivity_ms", 0, NR.inactivity_ms, "ms; not cu_cp's key of the same name"),
    "retx_timer_dl": ("retx_dl_slots", 0, NR.retransmission_slots, "slots"),
    "retx_timer_ul": ("retx_ul_slots", 0, NR.retransmission_slots, "slots"),
}


class Srsran(Gnb):
    """Its default cell is that of a TDD band.

    >>> print(Srsran().text(AlwaysOn(), Srsran.default_cell), end="")
    cell_cfg:
      drx:
        long_cycle: 0  # no DRX
    """

    kind = "srsran"
    quirks = Quirks(early_inactivity_end=True, unnoticed_request_grant=True, fixed_k2=True)
    default_cell = Cell(
        name=kind,
        gnb=kind,
        pattern="DDDDDDSUUU",
        request_period_ms=20,
        harq_rtt_symbols=0,
        lead_slots=5,
        k1_slots=4,
        k2_slots=4,
        srs_period_ms=0,
        quirks=quirks,
    )
    title, suffixes = "YAML for srsRAN or OCUDU", (".yml", ".yaml")
    short_cycle = False
    harq_rtt_symbols = 0

    def write(self, drx: Cdrx | None, cell: Cell) -> str:
        lines = ["    long_cycle: 0  # no DRX"]
        if drx:
            values = drx.settings() | drx.timers(cell)._asdict()
            lines = [f"    {key}: {values[name]}  # {unit}" for key, (name, _, _, unit) in _KEYS.items()]
        return "\n".join(["cell_cfg:", "  drx:", *lines, ""])

    def read(self, text: str, cell: Cell) -> Fixed:
        """`cu_cp` has an `inactivity_timer` too, in seconds, which is not DRX's."""
        return only([_policy(section(each, "drx")) for each in cell_sections(text)], "DRX")

    def describes_cell(self, text: str) -> bool:
        return any(each.keys() & _CELL_KEYS for each in cell_sections(text))

    def read_cell(self, text: str, name: str) -> Cell:
        """The file gives the spacing, the TDD pattern and the request period. Rates and errors are `fr1`'s."""
        return only(
            [_cell(each, name) for each in cell_sections(text)], "spacing, TDD pattern or request period"
        )


def _policy(drx: Section) -> Fixed:
    check_keys(drx, _KEYS, "drx.")
    if not number(drx, "long_cycle", 0):
        return AlwaysOn()
    values: Section = {
        name: legal(key, number(drx, key, default), allowed, "in srsRAN")
        for key, (name, default, allowed, _) in _KEYS.items()
    }
    return Cdrx(rtt_dl_symbols=0, rtt_ul_symbols=0, **values)


def _cell(settings: Section, name: str) -> Cell:
    band = number({"band": str(settings.get("band", 0)).removeprefix("n")}, "band", 0)
    if band:
        tdd = band in _TDD_BANDS or band >= _FIRST_FR2_BAND
    else:
        tdd = "tdd_ul_dl_cfg" in settings or number(settings, "dl_arfcn", 0) >= _ARFCN_AT_3_GHZ
        if not tdd and "dl_arfcn" in settings:
            raise InputError("add the band: below 3 GHz, dl_arfcn does not tell FDD from TDD")
    first = section(settings, "tdd_ul_dl_cfg")
    patterns = [first, section(first, "pattern2")] if "pattern2" in first else [first]
    scs = {"common_scs": str(settings.get("common_scs", 15)).lower().removesuffix("khz")}
    scs_khz = number(scs, "common_scs", 15)
    return replace(
        Srsran.default_cell,
        name=name,
        scs_khz=int(scs_khz) if scs_khz.is_integer() else 0,
        pattern="".join(map(_pattern, patterns)) if tdd else "F",
        request_period_ms=number(
            section(settings, "pucch"), "sr_period_ms", Srsran.default_cell.request_period_ms
        ),
        power=FR2_POWER if band >= _FIRST_FR2_BAND else PowerModel(),
    )


def _pattern(settings: Section) -> str:
    check_keys(settings, (*_TDD_DEFAULTS, "nof_ul_symbols", "pattern2"), "tdd_ul_dl_cfg.")
    values = {key: number(settings, key, default) for key, default in _TDD_DEFAULTS.items()}
    for key, value in values.items():
        check_range(key, value, 0, 80, whole=True)
    period, down, symbols, up = map(int, values.values())
    if down + up > period:
        raise InputError(
            f"nof_dl_slots = {down} and nof_ul_slots = {up} do not fit dl_ul_tx_period = {period}"
        )
    # A slot in between carries PDCCH only if it opens with downlink symbols.
    return ("D" * down + "S" * (symbols > 0 and down + up < period)).ljust(period, "U")
