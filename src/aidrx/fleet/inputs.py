"""From the files and folders that a user names to the sources to read."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from aidrx._files import PathLike
from aidrx.fleet.saved import FOLDER
from aidrx.readers import Source
from aidrx.trace import Trace

# In a folder, files with these endings are notes, settings, models or charts.
_NOT_TRAFFIC = re.compile(r"\.(md|rst|html|pdf|png|svg|ya?ml|toml|conf|safetensors|py|sh)", re.IGNORECASE)
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
# Column names and keys of our own results. A Parquet file has them at its end.
_RESULT_SUFFIXES, _LOOKED_AT_BYTES = (".csv", ".json", ".parquet"), 2**15
_RESULT = re.compile(rb"aidrx_fleet|mean_power|released_s|start_ms,end_ms,state|drx-onDurationTimer")


class Omission(NamedTuple):
    """A file or a device that is not in the fleet."""

    name: str
    reason: str

    def __str__(self) -> str:
        return self.reason if self.name in self.reason else f"{self.name}: {self.reason}"


class Input(NamedTuple):
    name: str
    source: Source
    size_bytes: int | None
    """None unless it is a plain file, which another process can open too."""


@dataclass
class Inputs:
    found: list[Input] = field(default_factory=list)
    skipped: list[Omission] = field(default_factory=list)
    failures: list[Omission] = field(default_factory=list)
    _seen: set[tuple[int, int]] = field(default_factory=set)

    @property
    def paths(self) -> list[PathLike]:
        return [each.source for each in self.found if isinstance(each.source, str | os.PathLike)]

    def add(self, source: Source) -> None:
        if not isinstance(source, str | os.PathLike):
            name = source.origin.name if isinstance(source, Trace) else "table"
            self.found.append(Input(f"{as_text(name)} #{len(self.found) + 1}", source, None))
        elif os.path.isdir(path := os.path.expanduser(source)):  # noqa: PTH111, PTH112 (these never raise)
            for file in self._walk(Path(path)):
                self._add_file(file)
        else:
            self._add_file(Path(path))

    def _add_file(self, path: Path) -> None:
        size = None
        with suppress(OSError):  # the reader says what is wrong
            if not self._is_new(path):
                return
            if path.is_file() and path.parts[1:2] not in (("dev",), ("proc",)):
                size = path.stat().st_size
        self.found.append(Input(as_text(path), path, size))

    def _is_new(self, path: Path) -> bool:
        status, count = path.stat(), len(self._seen)
        self._seen.add((status.st_dev, status.st_ino))
        return len(self._seen) > count or not status.st_ino

    def _walk(self, folder: Path) -> Iterator[Path]:
        try:
            children = sorted(folder.iterdir()) if self._is_new(folder) else []
        except OSError as error:
            self.failures.append(Omission(as_text(folder), f"cannot list it: {error.strerror}"))
            return
        for child in children:
            if child.name.startswith((".", "~$")) or child.name.lower() in (FOLDER, *_SYSTEM_FILES):
                continue
            if os.path.isdir(child):  # noqa: PTH112
                yield from self._walk(child)
            elif reason := _reason_to_skip(child):
                self.skipped.append(Omission(as_text(child), reason))
            elif not _is_our_output_stream(child):
                yield child


def find_inputs(sources: Source | Sequence[Source]) -> Inputs:
    """Each file once, however often it is named or linked. A file that is named outright is never skipped."""
    inputs = Inputs()
    listed: Iterable[Source] = sources if isinstance(sources, list | tuple | Iterator) else [sources]  # type: ignore[list-item]
    for source in listed:
        inputs.add(source)
    read = {each.name for each in inputs.found}
    inputs.skipped = [each for each in inputs.skipped if each.name not in read]
    return inputs


def as_text(name: object) -> str:
    """With bytes that are not UTF-8 spelt out, since no table can hold them."""
    return str(name).encode(errors="backslashreplace").decode()


def _reason_to_skip(path: Path) -> str | None:
    if _NOT_TRAFFIC.fullmatch(path.suffix):
        return "not a capture, by its name"
    with suppress(OSError):
        if path.exists() and not path.is_file():
            return "not a plain file"
        if path.suffix.lower() in _RESULT_SUFFIXES:
            with path.open("rb") as file:
                if path.suffix.lower() == ".parquet":
                    file.seek(max(path.stat().st_size - _LOOKED_AT_BYTES, 0))
                if _RESULT.search(file.read(_LOOKED_AT_BYTES)):
                    return "a result of aidrx"
    return None


def _is_our_output_stream(path: Path) -> bool:
    """As after `aidrx fleet . --json > fleet.json`."""
    with suppress(OSError):
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return False
