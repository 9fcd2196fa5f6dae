"""The YAML of an srsRAN Project or OCUDU gNB, as the sections that apply to each of its cells."""

from typing import Any, TypeVar

from aidrx.errors import InputError
from aidrx.gnb.config_files import Section, section

T = TypeVar("T")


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


def number(parent: Section, key: str, default: float) -> float:
    try:
        return float(parent.get(key, default))
    except (TypeError, ValueError):
        raise InputError(f"{key} must be a plain number, not {parent[key]!r}") from None


def only(values: list[T], what: str) -> T:
    if len(set(values)) > 1:
        raise InputError(f"its {len(values)} cells differ in {what}: give a copy with just the one to tune")
    return values[0]
