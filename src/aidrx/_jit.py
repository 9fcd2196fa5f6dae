"""The decorators behind all compiled code.

Numba's own cache looks only at the file that defines a kernel, so it runs stale code after an edit to a
callee elsewhere, and it raises where no folder is writable. Here a kernel is cached in a per-user folder
named by a hash of its module and of every module of ours that this one imports, or not at all.
"""

import hashlib
import os
import re
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.extending import register_jitable

from aidrx import progress

F = TypeVar("F", bound=Callable[..., Any])

_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from (aidrx[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# Compiled code never allocates, so it needs no reference counting, which is slow and serialises threads.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
# Lets sums be vectorised, and still honours NaN and infinity.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_config_lock = threading.Lock()


class _Announcer(numba.core.event.Listener):  # type: ignore[misc]
    def on_start(self, event: Any) -> None:
        while progress.on_compiling and event.data["dispatcher"].py_func.__module__.startswith(
            "aidrx.engine"
        ):
            progress.on_compiling.pop()()

    def on_end(self, event: Any) -> None:
        pass


numba.core.event.register("numba:compile", _Announcer())


@cache
def _source(module: str) -> bytes:
    stem = _ROOT.joinpath(*module.split("."))
    return b"".join(
        path.read_bytes() for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()
    )


@cache
def _imports(module: str) -> set[str]:
    found = set()
    for package, names in _IMPORT.findall(_source(module)):
        found |= {
            package.decode(),
            *(f"{package.decode()}.{name}" for name in re.findall(r"\b[a-z_]\w*", names.decode())),
        }
    return {name for name in found if name != "aidrx" and _source(name)}


@cache
def _cache_folder(*modules: str) -> str | None:
    reached, frontier = set[str](), set(modules)
    while frontier:
        reached |= frontier
        frontier = {name for module in frontier for name in _imports(module)} - reached
    digest = hashlib.sha256(b"".join(map(_source, sorted(reached))) + np.__version__.encode()).hexdigest()
    folder = Path(os.environ.get("AIDRX_CACHE_DIR") or platformdirs.user_cache_dir("aidrx"), digest[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


def kernel(function: F, *closes_over: Callable[..., Any]) -> F:
    """Compile `function`, to be called from Python or from other compiled code. It releases the GIL.

    It cannot allocate: pass it its output and scratch arrays. A kernel made by a factory names the functions
    that it `closes_over`, so that edits to them are noticed; one that closes over a user's is not cached.
    """
    modules = [each.__module__ for each in (function, *closes_over)]
    folder = _cache_folder(*modules) if all(name.startswith("aidrx.") for name in modules) else None
    with _config_lock:
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
        try:
            options = {"nogil": True, "no_cfunc_wrapper": True, "fastmath": False, **_OPTIONS}
            return cast(F, numba.njit(cache=folder is not None, **options)(function))
        finally:
            numba.config.CACHE_DIR = users_folder


def inline(function: F) -> F:
    """Let compiled code call `function`, inlined. From Python it stays the plain function."""
    return cast(F, register_jitable(forceinline=True, fastmath=False, **_OPTIONS)(function))


def vectorised(function: F) -> F:
    """Like `inline`, for floating-point loops whose sums may be reordered."""
    return cast(F, register_jitable(fastmath=_FAST_MATH, **_OPTIONS)(function))
