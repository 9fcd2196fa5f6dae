"""Reading configuration files, with errors that name the file and the key."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from aidrx._files import PathLike
from aidrx.errors import InputError

Section = dict[str, Any]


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


def section(parent: Section, key: str) -> Section:
    found = parent.get(key, {})
    if not isinstance(found, dict):
        raise InputError(f"{key} must be a section with keys of its own, not {found!r}")
    return found
