"""Long work reports its progress here. Nothing is shown unless the command line installs a display."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_displays: list["Progress"] = []
on_compiling: list[Callable[[], None]] = []
"""Called when the engine is first compiled, and not found in the cache."""


@contextmanager
def shown_on(display: "Progress") -> Iterator[None]:
    """Show every task begun inside the block on `display`."""
    _displays.append(display)
    try:
        with display:
            yield
    finally:
        _displays.pop()


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each further amount of `total` that is done."""
    if not _displays:
        yield lambda _amount: None
        return
    display = _displays[-1]
    handle = display.add_task(description, total=total)
    try:
        yield lambda amount: display.advance(handle, amount)
    finally:
        display.remove_task(handle)
