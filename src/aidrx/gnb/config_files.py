"""Reading configuration files, with errors that name the file and the key."""

import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from aidrx._checks import check_choice, check_range
from aidrx._files import PathLike
from aidrx.errors import InputError
from aidrx.radio.rrc import PAGING_CYCLES_MS

Section = dict[str, Any]
T = TypeVar("T")


@contextmanager
def faults_of(name: PathLike) -> Iterator[None]:
    """A fault found inside the block is reported with this name."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text: save it as that") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: {' '.join(str(error).split())}") from error


@contextmanager
def text_of(path: PathLike) -> Iterator[str]:
    """Yield a configuration file's text. A fault found inside the block is reported with the file's name."""
    with faults_of(path):
        yield Path(path).read_text(encoding="utf-8-sig")


def versioned_toml(text: str, latest: int) -> Section:
    """One of aidrx's own files. One that states no version has version 1."""
    if not (given := tomllib.loads(text)):
        raise InputError("it is empty")
    if (version := given.get("version", 1)) != latest:
        raise InputError(f"it has version {version!r}, and this aidrx reads version {latest}")
    return given


def listed(given: T | Sequence[T] | None) -> list[T]:
    """One name, a list of them, or None, as a list."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def check_keys(section: Mapping[str, Any], known: Any, where: str = "") -> None:
    for key in section:
        if key not in known:
            close = get_close_matches(key, list(known), 1)
            advice = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
            raise InputError(f"there is no key {where}{key}; {advice}")


def section(parent: Section, key: str) -> Section:
    found = parent.get(key, {})
    if not isinstance(found, dict):
        raise InputError(f"{key} must be a section with keys of its own, not {found!r}")
    return found


def number(parent: Section, key: str, default: float) -> float:
    try:
        return float(str(parent.get(key, default)))
    except ValueError:
        raise InputError(f"{key} must be a plain number, not {parent[key]!r}") from None


def count(parent: Section, key: str, default: int, low: int = 0, high: float = math.inf) -> int:
    check_range(key, value := number(parent, key, default), low, high, whole=True)
    return int(value)


def paging_cycle_ms(parent: Section, key: str, default_frames: int) -> int:
    """Files give it in radio frames of 10 ms."""
    frames = count(parent, key, default_frames)
    check_choice(f"{key}, in radio frames,", frames, [each // 10 for each in PAGING_CYCLES_MS])
    return frames * 10


def only(values: list[T], what: str) -> T:
    """The value that all of a file's cells share."""
    if len(set(values)) > 1:
        raise InputError(f"its {len(values)} cells differ in {what}: give a copy with just the one to tune")
    return values[0]
