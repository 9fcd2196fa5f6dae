"""Reading a cell from the YAML configuration of an srsRAN Project or OCUDU gNB.

Keys and defaults are those of du_high_config.h and du_high_config_cli11_schema.cpp.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from aidrx._checks import check_range
from aidrx._files import PathLike
from aidrx.errors import InputError
from aidrx.radio.cell import Cell
from aidrx.radio.gnb import SRSRAN_CELL
from aidrx.radio.power import FR2_POWER, PowerModel

SUFFIXES = (".yml", ".yaml")
# TS 38.101-1 and 38.101-2 Table 5.2-1. All of FR2, and all from 3 GHz up, is TDD.
_TDD_BANDS = {34, 38, 39, 40, 41, 46, 47, 48, 50, 51, 53, 54, 77, 78, 79, 90, 96, 101, 102, 104}
_FIRST_FR2_BAND, _ARFCN_AT_3_GHZ = 257, 600_000
_TDD_DEFAULTS = {"dl_ul_tx_period": 10, "nof_dl_slots": 6, "nof_dl_symbols": 8, "nof_ul_slots": 3}
_CELL_KEYS = {"band", "dl_arfcn", "common_scs", "tdd_ul_dl_cfg"}

Section = dict[str, Any]


def is_srsran_file(name: object) -> bool:
    return isinstance(name, str | Path) and Path(name).suffix.lower() in SUFFIXES


@contextmanager
def text_of(path: PathLike) -> Iterator[str]:
    """Yield a configuration file's text. A fault found inside the block is reported with the file's name."""
    try:
        yield Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as that") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from error


def check_keys(section: Mapping[str, Any], known: Any, where: str = "") -> None:
    for key in section:
        if key not in known:
            close = get_close_matches(key, list(known), 1)
            advice = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
            raise InputError(f"there is no key {where}{key}; {advice}")


def cell_sections(text: str) -> list[Section]:
    """Each cell's settings: `cell_cfg`, with its entry of `cells` laid over it. Values stay text."""
    import yaml

    def plain(node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return [plain(each) for each in node.value]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag.endswith(":null") else node.value
        merged: Section = {}
        for key, value in node.value:  # a pasted snippet repeats `cell_cfg`, and must not hide the first
            merged = _overlaid(merged, {str(key.value): plain(value)})
        return merged

    try:
        roots = [plain(node) for node in yaml.compose_all(text, yaml.SafeLoader)]
    except yaml.YAMLError as error:
        raise InputError(f"it is not valid YAML: {error}") from error
    root = next((each for each in roots if isinstance(each, dict)), {})
    cells = root.get("cells") or [{}]
    if not root.keys() & {"cell_cfg", "cells"}:
        raise InputError("it has no cell_cfg or cells section, as an srsRAN or OCUDU gNB's file does")
    if not isinstance(cells, list) or not all(isinstance(each, dict) for each in cells):
        raise InputError("cells must be a list of cells")
    return [_overlaid(section(root, "cell_cfg"), each) for each in cells]


def _overlaid(base: Section, over: Section) -> Section:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        if value is not None:
            merged[key] = _overlaid(base[key], value) if both else value
    return merged


def section(parent: Section, key: str) -> Section:
    found = parent.get(key, {})
    if not isinstance(found, dict):
        raise InputError(f"{key} must be a section with keys of its own, not {found!r}")
    return found


def number(parent: Section, key: str, default: float) -> float:
    try:
        return float(parent.get(key, default))
    except (TypeError, ValueError):
        raise InputError(f"{key} must be a plain number, not {parent[key]!r}") from None


def only(values: list[Any], what: str) -> Any:
    if len(set(values)) > 1:
        raise InputError(f"its {len(values)} cells differ in {what}: give a copy with just the one to tune")
    return values[0]


def describes_cell(path: PathLike) -> bool:
    """Whether the file is more than a snippet of DRX settings."""
    with text_of(path) as text:
        return any(each.keys() & _CELL_KEYS for each in cell_sections(text))


def read_cell(path: PathLike) -> Cell:
    """The file gives the spacing, the TDD pattern and the request period. The link's rates and errors are `fr1`'s."""
    with text_of(path) as text:
        cells = [_cell(each, Path(path).name) for each in cell_sections(text)]
        cell: Cell = only(cells, "spacing, TDD pattern or request period")
    return cell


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
        SRSRAN_CELL,
        name=name,
        scs_khz=int(scs_khz) if scs_khz.is_integer() else 0,
        pattern="".join(map(_pattern, patterns)) if tdd else "F",
        request_period_ms=number(section(settings, "pucch"), "sr_period_ms", SRSRAN_CELL.request_period_ms),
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
