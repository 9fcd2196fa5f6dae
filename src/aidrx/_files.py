"""Writing outputs. Each appears whole or not at all, and replaces only what aidrx itself wrote there.

A CSV file or a capture has no room for a marker, and a file that the user has edited since is the user's. So aidrx
keeps a record for each user: a folder of empty files, each named by a hash of an output's path and content, and by
its kind. An entry is made before its output appears, and says only what was once written, so parallel runs need no
lock. A lost entry can only lead to a refusal.
"""

import hashlib
import os
import re
import secrets
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, get_args

import platformdirs

from aidrx.errors import InputError

PathLike = str | os.PathLike[str]
Kind = Literal["capture", "chart", "model", "modem", "report", "setting", "table", "trace"]
"""A capture is of real packets, from the emulator. A trace is generated or converted."""

_HASHED_BYTES = 2**24
_MOST_ENTRIES = 10_000
_BUFFER_BYTES = 2**18
_STDIN, _STDOUT, _STDERR = range(3)
_partials: set[Path] = set()


def check_output(path: PathLike, kind: Kind, inputs: Iterable[PathLike] = (), *, force: bool = False) -> None:
    """Refuse an output that cannot be written, or that would destroy something. Call it before long work.

    `force` allows it to replace any file but one of `inputs`, where "-" is standard input.
    """
    target = Path(path)
    with _errors_explained(path):
        if target.is_dir() or target.is_block_device():
            raise InputError(f"cannot write {target}: it is a folder or a disk. Name a file")
        if target.is_file() and any(_same(target, _STDIN if each == "-" else each) for each in inputs):
            raise InputError(f"will not write {target}: it is an input of this run. Choose another name")
        if _is_stream(target):
            return
        real = _real(target)
        if not real.parent.is_dir():
            raise InputError(f"cannot write {target}: there is no folder {real.parent}")
        tempfile.TemporaryFile(dir=real.parent).close()
        with suppress(FileNotFoundError):
            if (reason := _reason_to_keep(real, kind)) and not force:
                raise InputError(
                    f"will not replace {target}: {reason}. Choose another name, or add --force "
                    "(in Python, force=True)"
                )


@contextmanager
def open_output(
    path: PathLike, kind: Kind, inputs: Iterable[PathLike] = (), *, force: bool = False
) -> Iterator[BinaryIO]:
    """Open an output for writing. It is checked first, and again just before it replaces anything."""
    target, inputs = Path(path), list(inputs)
    check_output(target, kind, inputs, force=force)
    if _is_stream(target):
        shared = _standard_stream(target)  # opening it anew would truncate a file that the shell opened
        with (
            _errors_explained(path),
            os.fdopen(os.dup(shared), "wb") if shared else target.open("wb") as file,
        ):
            yield file
        return
    with replacement_for(target) as partial:
        with partial.open("wb", _BUFFER_BYTES) as file:
            yield file
        check_output(target, kind, inputs, force=force)
        with suppress(OSError):  # without a record, the next run asks for --force
            _record(_fingerprint(_real(target), partial), kind)


@contextmanager
def replacement_for(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends well and is removed if not.

    It protects nothing, so by itself it is only for aidrx's working files, such as checkpoints.
    """
    target = _real(path)
    partial = target.with_name(
        f".{secrets.token_hex(4)}.{target.name[-80:].encode('ascii', 'ignore').decode()}"
    )
    _partials.add(partial)
    try:
        with _errors_explained(path):
            yield partial
            with suppress(FileNotFoundError, PermissionError):  # some file systems have no modes
                partial.chmod(target.stat().st_mode)
            partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()
        _partials.discard(partial)


def remove_partial_outputs() -> None:
    """For a process that must end without unwinding."""
    for partial in _partials.copy():
        with suppress(OSError):
            partial.unlink()


@contextmanager
def _errors_explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (InputError, BrokenPipeError):
        raise
    except Exception as error:
        # A library in Rust, such as Polars, puts the system's error in the text of one of its own.
        code = re.search(r"\(os error (\d+)\)", str(error))
        if not code and not isinstance(error, OSError):
            raise
        reason = os.strerror(int(code[1])) if code else getattr(error, "strerror", None) or error
        raise InputError(f"cannot write {path}: {reason}. Choose another place") from error


def _real(path: PathLike) -> Path:
    """Symbolic links are followed, and so are left in place."""
    return Path(os.path.realpath(path))


def _same(path: Path, other: PathLike | int) -> bool:
    with suppress(OSError, RuntimeError, ValueError):
        status = os.fstat(other) if isinstance(other, int) else Path(other).expanduser().stat()
        return os.path.samestat(path.stat(), status)
    return False


def _standard_stream(path: Path) -> int | None:
    """The descriptor that a name such as /dev/stdout stands for."""
    return next((each for each in (_STDOUT, _STDERR) if path.is_symlink() and _same(path, each)), None)


def _is_stream(path: Path) -> bool:
    """A pipe, a terminal or standard output is written to, and not replaced."""
    return bool(_standard_stream(path)) or (path.exists() and not path.is_file())


def _reason_to_keep(path: Path, kind: Kind) -> str | None:
    status = path.stat()
    if not (status.st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH) and os.access(path, os.W_OK)):
        return "it is read-only"
    if not status.st_size:
        return None
    try:
        folder, name = _record_folder(), _fingerprint(path, path)
        kinds = [each for each in get_args(Kind) if (folder / f"{name}.{each}").exists()]
    except OSError as error:
        return (
            f"aidrx cannot tell whether it wrote it ({error.filename}: {error.strerror}; AIDRX_STATE_DIR moves "
            "its record of outputs)"
        )
    if not kinds:
        return "aidrx did not write it, or it has been changed since"
    return None if kind in kinds else f"it is a {kinds[0]} from aidrx, and not a {kind}"


def _fingerprint(path: Path, content: Path) -> str:
    """A file that is too large to hash quickly is known by its start, its size and its time of change."""
    with content.open("rb") as file:
        status = os.fstat(file.fileno())
        changed_ns = status.st_mtime_ns if status.st_size > _HASHED_BYTES else None
        digest = hashlib.sha256(ascii((str(path), status.st_size, changed_ns)).encode())
        digest.update(file.read(_HASHED_BYTES))
    return digest.hexdigest()


def _record_folder() -> Path:
    folder = Path(os.environ.get("AIDRX_STATE_DIR") or platformdirs.user_state_dir("aidrx"), "aidrx-outputs")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _record(fingerprint: str, kind: Kind) -> None:
    """Add an entry. When there are too many, the oldest tenth go."""
    folder = _record_folder()
    (folder / f"{fingerprint}.{kind}").touch()
    if len(entries := list(os.scandir(folder))) > _MOST_ENTRIES:
        for entry in sorted(entries, key=lambda each: -each.stat().st_mtime_ns)[_MOST_ENTRIES * 9 // 10 :]:
            Path(entry).unlink(missing_ok=True)
