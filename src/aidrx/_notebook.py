"""Display in a notebook, for results that lie below `report` and so cannot import it."""

from importlib import import_module


class Displayed:
    def _repr_html_(self) -> str:
        return str(import_module("aidrx.report").notebook_html(self))
