"""OpenAirInterface's NR gNB. Its file gives a cell, but it has no DRX to set, so advice is written as for `nr`.

Keys and defaults are those of gnb_paramdef.h and RRC_nr_paramsvalues.h.
"""

from dataclasses import replace

from aidrx.errors import InputError
from aidrx.gnb import oai_conf
from aidrx.gnb.carrier import TddPattern, is_tdd, on_carrier
from aidrx.gnb.config_files import Section, count
from aidrx.gnb.nr import Nr
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import MAX_LEAD_SLOTS, Cell

_PERIODS_MS = (0.5, 0.625, 1, 1.25, 2, 2.5, 5, 10, 3, 4)  # by their index in the file
_PERIOD = "dl_UL_TransmissionPeriodicity"
_TDD_DEFAULTS = {"nrofDownlinkSlots": 7, "nrofDownlinkSymbols": 6, "nrofUplinkSlots": 2}
_READ_KEYS = (
    rf"dl_(frequencyBand|subcarrierSpacing|carrierBandwidth)|({_PERIOD}|{'|'.join(_TDD_DEFAULTS)})2?"
    r"|p[du]sch_AntennaPorts\w*|maxMIMO_layers|min_rxtxtime|sl_ahead|do_SRS|ssb_periodicityServingCell"
)


class OaiNr(Nr):
    suffixes, log_suffixes = (".conf",), ()
    caveat = "OAI's NR gNB has no keys for connected DRX, so advice is for another NR gNB with the same cell."

    def recognises(self, text: str) -> bool:
        return bool(oai_conf.keys_of(text).keys() & {"gNBs", "servingCellConfigCommon"})

    def laid_over(self, base: str, text: str) -> str:
        return oai_conf.laid_over(base, text)

    def read(self, text: str, cell: Cell) -> Fixed:
        if drx := [key for key in oai_conf.keys_of(text) if key.lower().startswith("drx")]:
            raise InputError(
                f"OAI's NR gNB has no key {drx[0]}: name the file as --cell, and give the setting as --baseline "
                "cycle/inactivity/on"
            )
        return AlwaysOn()

    def describes_cell(self, text: str) -> bool:
        return True

    def read_cell(self, text: str, name: str) -> Cell:
        given = oai_conf.agreed(oai_conf.keys_of(text), _READ_KEYS)
        if "dl_frequencyBand" not in given:
            raise InputError(
                "it has no dl_frequencyBand, so it describes no cell: give the DU's file, or repeat the flag with "
                "the file that holds servingCellConfigCommon"
            )
        band, slots_per_ms = (
            count(given, "dl_frequencyBand", 0),
            2 ** count(given, "dl_subcarrierSpacing", 1, 0, 3),
        )
        defaults, least_slots = self.default_cell, count(given, "min_rxtxtime", 2, 1, MAX_LEAD_SLOTS)
        timed = replace(
            defaults,
            name=name,
            lead_slots=count(given, "sl_ahead", defaults.lead_slots, 0, MAX_LEAD_SLOTS),
            ssb_period_ms=5 * 2 ** count(given, "ssb_periodicityServingCell", 2, 0, 5),
            k1_slots=least_slots,
            k2_slots=least_slots,
            srs_period_ms=defaults.srs_period_ms if given.get("do_SRS") in ("1", "periodic") else 0,
        )
        ports = 1
        for dimension in ("N1", "N2", "XP"):
            ports *= count(given, f"pdsch_AntennaPorts_{dimension}", 1, 1)
        most_layers = count(given, "maxMIMO_layers", ports, -1)
        return on_carrier(
            timed,
            band=band,
            scs_khz=15 * slots_per_ms,
            prbs=count(given, "dl_carrierBandwidth", 217, 11, 275),
            patterns=_patterns(given, slots_per_ms) if is_tdd(band) else (),
            dl_layers=min(ports, most_layers) if most_layers > 0 else ports,
            ul_layers=count(given, "pusch_AntennaPorts", 1, 1),
        )


def _patterns(given: Section, slots_per_ms: int) -> list[TddPattern]:
    """The second pattern's keys end in 2, and a period of -1 leaves it out."""
    if _PERIOD not in given:
        raise InputError(f"band {given['dl_frequencyBand']} is TDD, so it needs {_PERIOD}")
    patterns = []
    for end in ("", "2") if count(given, f"{_PERIOD}2", -1, -1) >= 0 else ("",):
        period_ms = _PERIODS_MS[count(given, _PERIOD + end, 0, 0, len(_PERIODS_MS) - 1)]
        if (period := period_ms * slots_per_ms) % 1:
            raise InputError(f"{_PERIOD}{end} is {period_ms} ms, which is not whole slots at this spacing")
        down, symbols, up = (count(given, key + end, 0 if end else n) for key, n in _TDD_DEFAULTS.items())
        patterns.append(TddPattern(period=int(period), dl_slots=down, dl_symbols=symbols, ul_slots=up))
    return patterns
