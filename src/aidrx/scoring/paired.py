"""The change between two sets of runs that were made in pairs, with its interval."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# The 97.5% point of Student's t, by degrees of freedom. One that is not listed takes the next lower's.
_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 7: 2.365, 10: 2.228, 15: 2.131, 30: 2.042, 60: 2.0}


class Change(NamedTuple):
    """Shares of the figure before: -0.2 is 20% less. The interval is for 95% confidence."""

    mean: float
    low: float
    high: float


def paired_change(before: Sequence[float], after: Sequence[float]) -> Change | None:
    """The ratio of the means less 1, with the ratio estimator's interval. None if there was nothing before.

    >>> paired_change([10, 20], [5, 10])
    Change(mean=-0.5, low=-0.5, high=-0.5)
    """
    old, new = np.asarray(before, np.float64), np.asarray(after, np.float64)
    if old.mean() <= 1e-9:
        return None
    ratio = float(new.mean() / old.mean())
    error = float(np.std(new - ratio * old, ddof=1) / old.mean() / np.sqrt(len(old)))
    reach = error * _T[max(freedom for freedom in _T if freedom < len(old))]
    return Change(ratio - 1, ratio - 1 - reach, ratio - 1 + reach)
