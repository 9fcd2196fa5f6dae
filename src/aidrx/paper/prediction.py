"""Figures 8 and 9: the paper's LSTM, by the literal recipe and by a causal one, beside the naive predictors."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from aidrx.paper.traffic import Arrivals, Role
from aidrx.predictors import LstmPredictor, naive_predictors
from aidrx.predictors.gap.interface import Gaps
from aidrx.predictors.gap.network import MIN_STD_MS

if TYPE_CHECKING:
    from aidrx.training.gaps import Recipe

RECIPES = ("causal", "literal")
QUICK_UNITS, QUICK_UPDATES = 32, 1000
# The literal network is first shown a window's opening time this often. Started cold, its first few errors would
# swamp the window's RMSE, which would be unfair to the paper. An assumption.
_SETTLING_STEPS = 64


@dataclass(frozen=True, kw_only=True, eq=False)
class Forecast:
    arrivals: Arrivals
    t_dy_ms: Mapping[str, Gaps]
    """By predictor: after each packet of the test part, the predicted time to the next."""

    def errors_ms(self, predictor: str) -> Gaps:
        """One row for each whole test window. The error of a gap is also that of the arrival which ends it."""
        errors = self.t_dy_ms[predictor][:-1] - np.diff(self.arrivals.test_ms)
        size = self.arrivals.window
        return errors[: len(errors) // size * size].reshape(-1, size)

    def rmse_ms(self, predictor: str) -> Gaps:
        """Equation 7, for each window."""
        return np.asarray(np.sqrt(np.square(self.errors_ms(predictor)).mean(axis=1)))


def recipe_for(role: Role, *, full: bool, seed: int) -> "Recipe":
    from aidrx.training.gaps import Recipe  # JAX takes a second to import

    paper = Recipe(units=role.units, epochs=role.epochs, seed=seed)
    return paper if full else replace(paper, units=QUICK_UNITS, max_updates=QUICK_UPDATES)


def forecast(arrivals: Arrivals, recipe: "Recipe", checkpoints: Path | None = None) -> Forecast:
    """Train on the first tenth by both recipes, and predict all the rest."""
    learnt_ms, gaps = arrivals.time_ms[: arrivals.split], np.diff(arrivals.time_ms)
    learnt_gaps, seen_gaps = gaps[: arrivals.split - 1], gaps[arrivals.split - 1 :]
    predicted = {
        "causal": _trained(learnt_gaps, recipe, checkpoints).predict(seen_gaps),
        "literal": literal_t_dy(_trained(learnt_ms, recipe, checkpoints), arrivals.test_ms, arrivals.window),
    }
    for name, naive in naive_predictors(float(learnt_gaps.mean())).items():
        predicted[name] = naive.predict(seen_gaps)
    return Forecast(arrivals=arrivals, t_dy_ms=predicted)


def _trained(values_ms: Gaps, recipe: "Recipe", checkpoints: Path | None) -> LstmPredictor:
    from aidrx.training.gaps import fit

    name = hashlib.sha256(values_ms.tobytes() + repr(recipe).encode()).hexdigest()[:16]
    return fit(values_ms, recipe, checkpoint=checkpoints and checkpoints / f"{name}.safetensors")


def literal_t_dy(lstm: LstmPredictor, time_ms: Gaps, window: int) -> Gaps:
    """The predicted arrival less the last one. Each window is standardised by itself, which looks ahead."""
    t_dy_ms = np.empty_like(time_ms)
    for first in range(0, len(time_ms), window):
        end = min(first + window, len(time_ms))
        times = time_ms[end - window : end]  # a short last window borrows from the one before
        scaled = replace(lstm, mean_ms=float(times.mean()), std_ms=max(float(times.std()), MIN_STD_MS))
        predicted = scaled.predict(np.pad(times, (_SETTLING_STEPS, 0), mode="edge"))
        t_dy_ms[first:end] = predicted[first - end :] - times[first - end :]
    return t_dy_ms


def window_table(forecasts: list[Forecast]) -> pl.DataFrame:
    """The RMSE of each predictor on each test window."""
    return pl.DataFrame(
        {
            "traffic": each.arrivals.label,
            "predictor": predictor,
            "window": window,
            "first_packet": each.arrivals.split + window * each.arrivals.window + 1,
            "rmse_ms": rmse,
        }
        for each in forecasts
        for predictor in each.t_dy_ms
        for window, rmse in enumerate(each.rmse_ms(predictor).tolist())
    )


def rmse_table(windows: pl.DataFrame) -> pl.DataFrame:
    rmse = pl.col("rmse_ms")
    return windows.group_by("traffic", "predictor", maintain_order=True).agg(
        windows=pl.len(),
        first_ms=rmse.first(),
        best_ms=rmse.min(),
        median_ms=rmse.median(),
        all_ms=(rmse**2).mean().sqrt(),
    )


def prediction_table(forecasts: list[Forecast]) -> pl.DataFrame:
    """Prediction against observation, on the first test window and on each recipe's best."""
    parts = []
    for each in forecasts:
        arrivals = each.arrivals
        for recipe in RECIPES:
            for which, window in (("first", 0), ("best", int(each.rmse_ms(recipe).argmin()))):
                last = np.arange(arrivals.window) + window * arrivals.window
                last_ms, next_ms = arrivals.test_ms[last], arrivals.test_ms[last + 1]
                columns = {
                    "traffic": arrivals.label,
                    "predictor": recipe,
                    "window": which,
                    "packet": arrivals.split + last + 1,
                    "observed_s": next_ms / 1000,
                    "predicted_s": (last_ms + each.t_dy_ms[recipe][last]) / 1000,
                    "observed_gap_ms": next_ms - last_ms,
                    "predicted_gap_ms": each.t_dy_ms[recipe][last],
                }
                parts.append(pl.DataFrame(columns))
    return pl.concat(parts)
