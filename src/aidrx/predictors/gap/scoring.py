"""A predictor's error, always beside that of the naive predictors."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import ArrayLike

from aidrx.errors import InputError
from aidrx.predictors.gap.interface import Gaps, Predictor, gaps_ms
from aidrx.predictors.gap.naive import naive_predictors
from aidrx.trace import Trace


@dataclass(frozen=True, kw_only=True)
class PredictorScore:
    """Root-mean-square errors of the next gap (the paper's equation 7), all on the same gaps."""

    predictor: str
    rmse_ms: float
    naive_rmse_ms: Mapping[str, float]
    gaps: int
    """How many predictions were scored."""

    def to_dict(self) -> dict[str, object]:
        return asdict(self)

    def __str__(self) -> str:
        others = [
            f"{name} {rmse:,.2f}" for name, rmse in self.naive_rmse_ms.items() if name != self.predictor
        ]
        return (
            f"RMSE on {self.gaps:,} unseen gaps: {self.predictor} {self.rmse_ms:,.2f} ms; "
            f"naive: {', '.join(others)}."
        )


def score_predictor(
    predictor: Predictor, unseen: Trace | ArrayLike, *, trained_on: Trace | ArrayLike
) -> PredictorScore:
    """Score `predictor` on a trace's downlink gaps, or on gaps in ms, that it was not trained on.

    `trained_on` gives the naive mean: it is the training trace, its gaps, or just their mean.

    >>> from aidrx.predictors import LastGap
    >>> print(score_predictor(LastGap(), [10, 30, 10], trained_on=20))
    RMSE on 2 unseen gaps: last-gap 20.00 ms; naive: mean 10.00, moving-average 15.81, zero 22.36.
    """
    later, earlier = gaps_ms(unseen), gaps_ms(trained_on)
    if len(later) < 2 or len(earlier) < 1:
        raise InputError(
            f"too few downlink packets to score a predictor: {len(earlier)} gaps to learn from and "
            f"{len(later)} to score on, where 1 and 2 are needed. Use a longer capture"
        )
    one, other = (each.time_ns if isinstance(each, Trace) else each for each in (unseen, trained_on))
    if np.shares_memory(one, other):
        raise InputError("unseen overlaps trained_on. Train on one of trace.halves() and score on the other")
    naive = naive_predictors(float(earlier.mean()))
    return PredictorScore(
        predictor=predictor.name,
        rmse_ms=rmse_ms(predictor, later),
        naive_rmse_ms={name: rmse_ms(each, later) for name, each in naive.items()},
        gaps=len(later) - 1,
    )


def rmse_ms(predictor: Predictor, gaps: Gaps) -> float:
    """The error over every gap but the first, which nothing precedes."""
    errors = predictor.predict(gaps[:-1])
    errors -= gaps[1:]
    return float(np.sqrt(np.square(errors, out=errors).mean()))
