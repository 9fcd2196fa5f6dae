"""The paper's predictor: one LSTM layer and a linear output, on standardised values."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from aidrx._files import PathLike
from aidrx.errors import InputError
from aidrx.predictors.compiled import LSTM, GapModel
from aidrx.predictors.interface import BuiltInPredictor
from aidrx.predictors.lstm import Array, lstm_shape
from aidrx.predictors.store import Arrays, load_model, save_model

KIND = "gap-lstm"
_LAYERS = ("cell", "readout")
_SCALES = ("mean_ms", "std_ms", "log_mean", "log_std")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LstmPredictor(BuiltInPredictor):
    """Trained weights, and the scales of the traffic that they were trained on.

    The input is the standardised gap. If `cell` has room for two, the second is its standardised logarithm.
    """

    name = "lstm"
    cell: Array
    readout: Array
    """[units + 1, 1]: from h to the standardised next gap."""
    mean_ms: float
    std_ms: float
    log_mean: float = 0.0
    log_std: float = 1.0
    training: Mapping[str, Any] = field(default_factory=dict)
    """How it was trained, for the record."""

    def __post_init__(self) -> None:
        for layer in _LAYERS:
            object.__setattr__(self, layer, np.array(getattr(self, layer), np.float32, order="C", ndmin=2))
        shapes = self.cell.shape, self.readout.shape
        if self.units < 1 or shapes not in [(lstm_shape(n, self.units), (self.units + 1, 1)) for n in (1, 2)]:
            raise InputError(
                f"cell and readout have shapes {shapes[0]} and {shapes[1]}; "
                "they must be (1 or 2 inputs + units + 1, 4 * units) and (units + 1, 1)"
            )
        if not (np.isfinite(self.cell).all() and np.isfinite(self.readout).all()):
            raise InputError("cell and readout must hold finite weights")
        for scale in _SCALES:
            value = float(getattr(self, scale))
            if not math.isfinite(value) or ("std" in scale and value <= 0):
                raise InputError(f"{scale} is {value}; scales must be finite, and deviations above 0")
            object.__setattr__(self, scale, value)

    def __repr__(self) -> str:
        return f"<LstmPredictor: {self.units} units, trained on a mean gap of {self.mean_ms:.3g} ms>"

    @property
    def units(self) -> int:
        return len(self.readout) - 1

    @property
    def model(self) -> GapModel:
        return GapModel(LSTM, **{name: getattr(self, name) for name in (*_SCALES, *_LAYERS)})

    def save(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write it to a safetensors file, unless that is one of `inputs`."""
        metadata = {name: getattr(self, name) for name in _SCALES} | {"training": dict(self.training)}
        save_model(path, KIND, {name: getattr(self, name) for name in _LAYERS}, metadata, inputs)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` wrote."""

        def build(arrays: Arrays, metadata: Mapping[str, Any]) -> Self:
            scalars = {name: metadata[name] for name in (*_SCALES, "training")}
            return cls(cell=arrays["cell"], readout=arrays["readout"], **scalars)

        return load_model(path, KIND, build)
