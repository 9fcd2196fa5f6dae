"""How a 5G phone should sleep (DRX), from a packet capture and a delay target.

The names below load on first use, so that importing the package is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_PUBLIC = {
    "InputError": "errors",
    "Trace": "trace",
}
__all__ = sorted(_PUBLIC)

if TYPE_CHECKING:
    from aidrx.errors import InputError as InputError
    from aidrx.trace import Trace as Trace
else:

    def __getattr__(name: str) -> object:
        if name not in _PUBLIC:
            raise AttributeError(f"module 'aidrx' has no attribute {name!r}")
        return getattr(import_module(f"aidrx.{_PUBLIC[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
