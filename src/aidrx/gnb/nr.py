"""Any gNB that has all of DRX up to its release. Its text is TS 38.331 DRX-Config, in ASN.1's JSON form (X.697).

What later releases configure outside DRX-Config follows its fields, each under its own name.
"""

import json
from fractions import Fraction
from typing import Any

from aidrx.errors import InputError
from aidrx.gnb.profile import Gnb
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.cdrx import WAKE_UP_SIGNAL_LEAD_MS, Cdrx, Duration
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import PRESETS, Cell
from aidrx.radio.legal import NR, RELEASES, skip_durations_ms

NON_INTEGER = "drx-ConfigExt2-v1800"
WAKE_UP_SIGNAL = "dcp-Config-r16"
SKIPPING = "pdcch-SkippingDurationList-r17"
_NO_DRX = {"release": None}  # the other choice of SetupRelease


class Nr(Gnb):
    kind = "nr"
    default_cell = PRESETS["fr1"]
    title, suffixes = "DRX-Config of TS 38.331, as JSON", (".json",)
    latest_release = max(RELEASES)
    sub_ms_timing = per_ue = True

    def write(self, drx: Cdrx | None, cell: Cell) -> str:
        return json.dumps(drx_config(drx, cell) if drx else _NO_DRX, indent=2) + "\n"

    def read(self, text: str, cell: Cell) -> Fixed:
        config = json.loads(text)
        for wrapper in ("drx-Config", "setup"):  # as it stands in MAC-CellGroupConfig
            config = config.pop(wrapper) | config if _holds(config, wrapper) else config
        if config == _NO_DRX:
            return AlwaysOn()
        try:
            return _policy(config, cell)
        except KeyError as error:
            raise InputError(f"it is not a DRX-Config: it has no {error.args[0]}") from error
        except (TypeError, AttributeError, IndexError, ZeroDivisionError) as error:
            raise InputError("it is not a DRX-Config in the form that `aidrx tune` writes") from error


def _ms(value: Duration) -> str:
    return f"ms{value}".replace("/", "over")


def drx_config(policy: Cdrx, cell: Cell) -> dict[str, Any]:
    on, timers, whole = policy.on_duration_ms, policy.timers(cell), policy.release < 18
    long = {_ms(policy.long_cycle_ms): policy.start_offset_ms}
    short = policy.short_cycle_ms and _ms(policy.short_cycle_ms)
    # A non-integer cycle overrides this field, which must still be there.
    overridden = {_ms(min(ms for ms in NR.long_cycle_ms if ms >= policy.long_cycle_ms)): 0}
    config: dict[str, Any] = {
        "drx-onDurationTimer": {"milliSeconds": _ms(on)} if on >= 1 else {"subMilliSeconds": int(on * 32)},
        "drx-InactivityTimer": _ms(policy.inactivity_ms),
        "drx-HARQ-RTT-TimerDL": timers.rtt_dl_symbols,
        "drx-HARQ-RTT-TimerUL": timers.rtt_ul_symbols,
        "drx-RetransmissionTimerDL": f"sl{timers.retx_dl_slots}",
        "drx-RetransmissionTimerUL": f"sl{timers.retx_ul_slots}",
        "drx-LongCycleStartOffset": long if whole else overridden,
    }
    if short and whole:
        config["shortDRX"] = {"drx-ShortCycle": short, "drx-ShortCycleTimer": policy.short_cycle_timer}
    config["drx-SlotOffset"] = int(policy.slot_offset_ms * 32)
    if not whole:
        config[NON_INTEGER] = {"drx-NonIntegerLongCycleStartOffset-r18": long}
        if short:
            config[NON_INTEGER]["shortDRX-r18"] = {
                "drx-NonIntegerShortCycle-r18": short,
                "drx-ShortCycleTimer-r18": policy.short_cycle_timer,
            }
    if policy.wake_up_signal:  # in 1/8 ms. The gNB allots the other fields: the RNTI and the UE's bit
        config[WAKE_UP_SIGNAL] = {"ps-Offset-r16": WAKE_UP_SIGNAL_LEAD_MS * 8}
    if policy.skip_ms:
        config[SKIPPING] = [skip_durations_ms(cell.slots_per_ms).index(Fraction(policy.skip_ms)) + 1]
    return config


def _holds(config: Any, key: str) -> bool:
    return isinstance(config, dict) and isinstance(config.get(key), dict)


def _value(name: str) -> Any:
    return Fraction(name.removeprefix("ms").removeprefix("sl").replace("over", "/"))


def _policy(config: dict[str, Any], cell: Cell) -> Cdrx:
    on, later = config["drx-onDurationTimer"], config.get(NON_INTEGER)
    long = later["drx-NonIntegerLongCycleStartOffset-r18"] if later else config["drx-LongCycleStartOffset"]
    short, timer = None, None
    if given := later.get("shortDRX-r18") if later else config.get("shortDRX"):
        short = _value(given["drx-NonIntegerShortCycle-r18" if later else "drx-ShortCycle"])
        timer = given["drx-ShortCycleTimer-r18" if later else "drx-ShortCycleTimer"]
    ((cycle, offset),) = long.items()
    return Cdrx(
        long_cycle_ms=_value(cycle),
        start_offset_ms=offset,
        slot_offset_ms=Fraction(config["drx-SlotOffset"]) / 32,
        on_duration_ms=_value(on["milliSeconds"])
        if "milliSeconds" in on
        else Fraction(on["subMilliSeconds"]) / 32,
        inactivity_ms=_value(config["drx-InactivityTimer"]),
        short_cycle_ms=short,
        short_cycle_timer=timer,
        rtt_dl_symbols=config["drx-HARQ-RTT-TimerDL"],
        rtt_ul_symbols=config["drx-HARQ-RTT-TimerUL"],
        retx_dl_slots=_value(config["drx-RetransmissionTimerDL"]),
        retx_ul_slots=_value(config["drx-RetransmissionTimerUL"]),
        wake_up_signal=WAKE_UP_SIGNAL in config,
        skip_ms=(0, *skip_durations_ms(cell.slots_per_ms))[config.get(SKIPPING, [0])[0]],
    )
