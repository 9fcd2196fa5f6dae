"""How a 5G phone should sleep (DRX), from a packet capture and a delay target.

The public names are those of `__init__.pyi`. Each loads on first use, so that importing the package is quick.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if not name.startswith("_")]
