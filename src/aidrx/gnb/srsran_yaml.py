"""The YAML of an srsRAN Project or OCUDU gNB, as the sections that apply to each of its cells."""

import json
import re
from contextlib import suppress
from typing import Any

from aidrx.errors import InputError
from aidrx.gnb.config_files import Section, section

_READ_SECTIONS = ("cell_cfg", "cells", "expert_phy", "cu_cp")
# Far above any real file, which has under 100,000 characters and nests under 10 deep. Assumptions.
_MOST_CHARACTERS, _MOST_DEPTH = 500_000, 40
_CHARACTERS_PER_VALUE = 10  # its indentation and punctuation
# Keys that would be lost in silence anywhere else, and their place within a cell.
_PLACES = {
    "drx": ("drx",),
    "tdd_ul_dl_cfg": ("tdd_ul_dl_cfg",),
    **{key: ("drx", key) for key in ("long_cycle", "on_duration_timer", "retx_timer_dl", "retx_timer_ul")},
}
_LIKE_DRX = re.compile(r"c?drx([_-]?(cfg|config))?", re.IGNORECASE)

KeyPath = tuple[str, ...]


def read_sections(text: str) -> Section:
    """The top-level sections that bear on a cell, its DRX or its RRC timers."""
    import yaml

    try:
        documents = list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise InputError(f"it is not valid YAML: {error}") from error
    for later in documents[1:]:
        if later.value:
            raise InputError(
                f"a second YAML document starts at line {later.start_mark.line + 1}, and the gNB reads only the "
                "first: remove the ---, or make it a file of its own and repeat the flag"
            )
    walk = _Walk()
    root = walk.value(documents[0], ()) if documents else None
    walk.check_places()
    if not isinstance(root, dict | None):
        raise InputError("it has no cell_cfg or cells section: it is not a YAML mapping")
    return {key: value for key, value in (root or {}).items() if key in _READ_SECTIONS}


class _Walk:
    """Turns nodes into values. PyYAML's own loader would hide a repeated key, and read the PLMN 00101 as octal."""

    def __init__(self) -> None:
        self.characters = 0
        self.paths: dict[Any, list[KeyPath]] = {}
        """Each key, and where it stands: in several places, if an alias repeats it."""

    def value(self, node: Any, path: KeyPath, depth: int = 0) -> Any:
        self.characters += _CHARACTERS_PER_VALUE + (len(node.value) if node.id == "scalar" else 0)
        if self.characters > _MOST_CHARACTERS or depth > _MOST_DEPTH:
            raise InputError(
                f"with its aliases (*name) expanded, it has over {_MOST_CHARACTERS:,} characters or {_MOST_DEPTH} "
                "levels, which no gNB's file has: remove the aliases that repeat each other"
            )
        if node.id == "scalar":
            return _scalar(node)
        if node.id == "sequence":
            return [self.value(each, path, depth + 1) for each in node.value]
        inherited: Section = {}
        own: Section = {}
        for key, child in node.value:
            if key.id != "scalar":
                raise InputError(f"the key at line {key.start_mark.line + 1} must be a plain name")
            if key.tag.endswith(":merge"):
                inherited = _inherited(self.value(child, path, depth + 1)) | inherited
                continue
            self.characters += len(key.value)
            here = (*path, key.value)
            self.paths.setdefault(key, []).append(here)
            own[key.value] = _joined(own.get(key.value), self.value(child, here, depth + 1), here)
        return inherited | own

    def check_places(self) -> None:
        for key, paths in self.paths.items():
            place = _PLACES.get("drx" if _LIKE_DRX.fullmatch(key.value) else key.value)
            if key.value == "inactivity_timer" and any(
                path[:-1] in [("cell_cfg",), ("cells",)] for path in paths
            ):
                place = ("drx", key.value)  # cu_cp has a key of this name too
            if place and not {("cell_cfg", *place), ("cells", *place)}.intersection(paths):
                raise InputError(
                    f"the key {'.'.join(paths[0])} at line {key.start_mark.line + 1} is misplaced: the gNB takes it "
                    f"only as cell_cfg.{'.'.join(place)}, or so in an entry of cells. Check the indentation"
                )


def _scalar(node: Any) -> Any:
    """A number or a truth value only if it would be written the same again."""
    if node.tag.endswith(":null"):
        return None
    with suppress(ValueError):
        if not node.style and json.dumps(value := json.loads(node.value)) == node.value:
            return value
    return node.value


def _inherited(sources: Any) -> Section:
    """The keys that a merge key brings. Of several mappings, the first wins."""
    mappings = sources if isinstance(sources, list) else [sources]
    if not all(isinstance(each, dict) for each in mappings):
        raise InputError("a merge key (<<) must name a section, or a list of sections")
    return {key: value for each in reversed(mappings) for key, value in each.items()}


def _joined(first: Any, again: Any, path: KeyPath) -> Any:
    """A pasted snippet repeats `cell_cfg`, and must not hide the first. It must not contradict it either."""
    if isinstance(first, dict) and isinstance(again, dict):
        return first | {key: _joined(first.get(key), value, (*path, key)) for key, value in again.items()}
    if first is not None and again is not None and first != again and path[0] in _READ_SECTIONS:
        raise InputError(f"{'.'.join(path)} is given twice, with different values: remove one")
    return again if first is None else first


def overlaid(base: Section, over: Section) -> Section:
    """Sections merge key by key. A list, such as `cells`, is one value to the gNB, and is replaced whole."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict):
            merged[key] = overlaid(base[key] if isinstance(base.get(key), dict) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged


def cell_entries(root: Section) -> list[Section]:
    entries = root.get("cells") or []
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise InputError("cells must be a list of cells, each starting with a dash")
    return [overlaid({}, each) for each in entries]


def cell_sections(root: Section) -> list[Section]:
    """Each cell's settings: `cell_cfg`, with its entry of `cells` laid over it."""
    if not root.keys() & {"cell_cfg", "cells"}:
        raise InputError("it has no cell_cfg or cells section, as an srsRAN or OCUDU gNB's file does")
    common = section(overlaid({}, root), "cell_cfg")
    return [overlaid(common, each) for each in cell_entries(root) or [{}]]


def yaml_lines(settings: Section) -> list[str]:
    import yaml

    return yaml.safe_dump(settings, sort_keys=False).splitlines() if settings else []
