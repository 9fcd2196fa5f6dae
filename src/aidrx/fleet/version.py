"""Which code this is. Work that other code did is never used."""

import hashlib
from functools import cache
from pathlib import Path

from aidrx._version import __version__

_PACKAGE = Path(__file__).parents[1]
_UNUSED = ("cli", "emulator", "generators", "live", "paper", "report", "training")  # no job runs these


@cache
def code_version() -> str:
    """The release, and a hash of the source, which may change within one."""
    digest = hashlib.sha256()
    for parts in sorted(path.relative_to(_PACKAGE).parts for path in _PACKAGE.rglob("[!.]*.py")):
        if parts[0] not in _UNUSED:
            digest.update(_PACKAGE.joinpath(*parts).read_text(encoding="utf-8").encode())
    return f"{__version__}+{digest.hexdigest()[:16]}"
