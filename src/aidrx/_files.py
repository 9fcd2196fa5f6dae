"""Writing outputs: atomically, and never over an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aidrx.errors import InputError

PathLike = str | os.PathLike[str]
_partials: set[Path] = set()


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse an output that cannot be written or is one of `inputs`. Call it before long work, too."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"cannot write {target}: it is a folder")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {target}: there is no folder {target.parent}")
    if target.exists() and any(Path(source).exists() and target.samefile(source) for source in inputs):
        raise InputError(f"will not write {target}: it is an input of this run. Choose another name")
    return target


@contextmanager
def atomic_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends well and is removed if not."""
    target = check_output(path, inputs)
    if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced, only written to
        yield target
        return
    target = target.resolve()
    partial = target.with_name(f".{secrets.token_hex(4)}.{target.name[-200:]}")
    _partials.add(partial)
    try:
        yield partial
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)
        _partials.discard(partial)


def remove_partial_outputs() -> None:
    """For a process that must end without unwinding."""
    for partial in _partials.copy():
        partial.unlink(missing_ok=True)
