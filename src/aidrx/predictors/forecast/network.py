"""The learned scheduler's forecaster: what traffic to expect in each of the coming bins of time.

An LSTM reads each packet. When a forecast is wanted, two dense layers turn its output and the moment's
features into three rates (per ms) for each bin, all given that uplink has not woken the UE before it:

- of downlink packets, to which it adds the two echoes (see `echoes.py`), each with a learnt gain;
- of the first downlink packet, if none has come yet;
- of the UE being woken by its own uplink.

Gaps are heavy-tailed, so one predicted gap says little. These curves say when waking pays.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from aidrx._jit import vectorised
from aidrx.errors import InputError
from aidrx.predictors.forecast.echoes import expected_rates
from aidrx.predictors.forecast.features import MOMENT_FEATURES, PACKET_FEATURES, History
from aidrx.predictors.lstm import GATES, Array, aligned, dense, lstm_shape
from aidrx.predictors.store import Arrays

# Where the bins end, in ms. They are short where frames and round trips fall.
EDGES_MS = np.concatenate(
    [
        [0, 0.5, 1],
        np.arange(2.5, 30.1, 2.5),
        [33.5, 37, 40, 43, 47, 53, 60, 68, 80, 100, 125, 155, 190, 230, 280, 380, 600, 1100],
    ]
)
BINS = len(EDGES_MS) - 1
PACKETS, FIRST_PACKET, UPLINK = 0, BINS, 2 * BINS  # where each curve starts in a forecast
# The rest of a forecast is the gains of the two echoes. A few neighbouring bins share one.
ECHOES, GAINS, BINS_PER_GAIN = 2 * BINS, 3 * BINS, 4
OUTPUTS = GAINS + ECHOES // BINS_PER_GAIN
LOG_RATES = -13.0, 5.0

_LAYERS = ("cell", "hidden", "readout")
_ONE, _HALF, _SIXTH, _STEP = (np.float32(value) for value in (1, 1 / 2, 1 / 6, 1 / 128))
_LOWEST, _HIGHEST = np.float32(LOG_RATES[0]), np.float32(LOG_RATES[1])


class Network(NamedTuple):
    """A forecaster's weights, and room to work in."""

    cell: Array
    hidden: Array
    readout: Array
    inputs: Array
    """The moment's features, then the LSTM's output."""
    echoes: Array
    scratch: Array
    rates: Array
    """The last forecast."""


@vectorised
def _exponentiate(values: Array) -> None:
    """Within 0.1%, as (e^(x/128))^128. Unlike the library's, this loop is vectorised."""
    for i in range(len(values)):
        x = values[i]
        x = _HIGHEST if x > _HIGHEST else x
        x = (x if x > _LOWEST else _LOWEST) * _STEP
        x = _ONE + x * (_ONE + x * (_HALF + x * _SIXTH))
        for _ in range(7):
            x *= x
        values[i] = x


@vectorised
def forecast(network: Network, history: History, memory: Array) -> None:
    """Fill `network.rates`, for the moment whose features begin `network.inputs`."""
    rates, inputs, scratch = network.rates, network.inputs, network.scratch
    for unit in range(len(inputs) - MOMENT_FEATURES):
        inputs[MOMENT_FEATURES + unit] = memory[PACKET_FEATURES + unit]
    dense(network.hidden, inputs, scratch)
    for unit in range(network.hidden.shape[1]):
        scratch[unit] = scratch[unit] if scratch[unit] > 0 else np.float32(0)
    dense(network.readout, scratch, rates)
    _exponentiate(rates)
    echoes = network.echoes
    expected_rates(history.dl.echo, history.now_ns, EDGES_MS, echoes)
    expected_rates(history.ul.echo, history.now_ns, EDGES_MS, echoes[BINS:])
    for echo in range(ECHOES):
        rates[PACKETS + echo % BINS] += rates[GAINS + echo // BINS_PER_GAIN] * echoes[echo]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Forecaster:
    """The weights of the LSTM and of the two dense layers."""

    cell: Array
    hidden: Array
    readout: Array
    training: Mapping[str, Any] = field(default_factory=dict)
    """How it was trained, for the record."""

    def __post_init__(self) -> None:
        for layer in _LAYERS:
            object.__setattr__(self, layer, aligned(getattr(self, layer)))
        shapes, width = [getattr(self, layer).shape for layer in _LAYERS], self.hidden.shape[1]
        fitting = [
            lstm_shape(PACKET_FEATURES, self.units),
            (MOMENT_FEATURES + self.units + 1, width),
            (width + 1, OUTPUTS),
        ]
        if shapes != fitting:
            raise InputError(
                f"the layers {', '.join(_LAYERS)} do not fit together: their shapes are {shapes}"
            )

    def __repr__(self) -> str:
        return f"<Forecaster: {self.name}>"

    @property
    def units(self) -> int:
        return int(self.cell.shape[1]) // GATES

    @property
    def name(self) -> str:
        return f"LSTM of {self.units} units"

    def network(self) -> Network:
        sizes = MOMENT_FEATURES + self.units, ECHOES, max(GATES * self.units, self.hidden.shape[1]), OUTPUTS
        return Network(
            *(getattr(self, layer) for layer in _LAYERS), *(aligned(np.zeros(size))[0] for size in sizes)
        )

    def new_memory(self) -> Array:
        return np.zeros(PACKET_FEATURES + 2 * self.units, np.float32)

    def stored(self) -> tuple[Arrays, dict[str, Any]]:
        return {layer: getattr(self, layer) for layer in _LAYERS}, {"training": dict(self.training)}

    @staticmethod
    def restored(arrays: Arrays, metadata: Mapping[str, Any]) -> "Forecaster":
        return Forecaster(**arrays, training=metadata["training"])
