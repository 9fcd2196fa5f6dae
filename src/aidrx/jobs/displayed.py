"""What the results of `simulate`, `compare` and `tune` share."""

from abc import ABC, abstractmethod

from aidrx.summary.summary import Summary


class Displayed(ABC):
    @property
    @abstractmethod
    def summary(self) -> Summary:
        """What the terminal and the page show."""

    def _repr_html_(self) -> str:
        from aidrx.report import notebook_html  # Altair takes a second to import

        return notebook_html(self)
