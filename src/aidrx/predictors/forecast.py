"""The learned scheduler's forecaster: what traffic to expect in each of the coming stretches of time.

An LSTM reads each packet. When a forecast is wanted, two dense layers turn its output and the moment's
features into three rates (per ms) for each stretch, all given that uplink has not woken the UE before it:

- of downlink packets, to which it adds as much of the echoes as it believes;
- of the first downlink packet, if none has come yet;
- of the UE being woken by its own uplink.

Gaps are heavy-tailed, so one predicted gap says little. These curves say when waking pays.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from aidrx._jit import inline, vectorised
from aidrx.errors import InputError
from aidrx.predictors.echoes import expected_rates
from aidrx.predictors.features import MOMENT_FEATURES, PACKET_FEATURES, History
from aidrx.predictors.lstm import GATES, Array, aligned, dense, lstm_shape, lstm_step
from aidrx.predictors.store import Arrays

# Where the stretches end, in ms. They are short where frames and round trips fall.
EDGES_MS = np.concatenate(
    [
        [0, 0.5, 1],
        np.arange(2.5, 30.1, 2.5),
        [33.5, 37, 40, 43, 47, 53, 60, 68, 80, 100, 125, 155, 190, 230, 280, 380, 600, 1100],
    ]
)
STRETCHES = len(EDGES_MS) - 1
PACKETS, FIRST_PACKET, UPLINK = 0, STRETCHES, 2 * STRETCHES  # where each curve starts in a forecast
# The rest of a forecast says how far to believe each of the two echoes, in groups of stretches.
ECHOES, GAINS, STRETCHES_PER_GAIN = 2 * STRETCHES, 3 * STRETCHES, 4
OUTPUTS = GAINS + ECHOES // STRETCHES_PER_GAIN
LOG_RATES = -13.0, 5.0

# The histogram's contexts: the last packet's direction and size, by the silence since, by the usual rate.
_SILENCES, _RATES = 14, 4
CONTEXTS = 4 * _SILENCES * _RATES
_LAYERS = ("cell", "hidden", "readout", "histogram")
_NO_LAYER = np.zeros((0, 0), np.float32)
_ONE, _HALF, _SIXTH, _STEP = (np.float32(value) for value in (1, 1 / 2, 1 / 6, 1 / 128))
_LOWEST, _HIGHEST = np.float32(LOG_RATES[0]), np.float32(LOG_RATES[1])


class Network(NamedTuple):
    """A forecaster's weights, and room to work in."""

    cell: Array
    hidden: Array
    readout: Array
    histogram: Array
    inputs: Array
    """The moment's features, then the LSTM's output."""
    echoes: Array
    scratch: Array
    rates: Array
    """The last forecast."""


@inline
def take_packet(network: Network, memory: Array) -> None:
    """Step the LSTM on the packet whose features begin `memory`."""
    if len(network.cell):
        lstm_step(network.cell, memory, network.scratch)


@inline
def context_of(packet: Array, moment: Array) -> int:
    kind = 2 * int(packet[0] > 0) + int(packet[5] > 0)
    silence = min(max(int((min(moment[0], moment[8]) + 1.2) * 3.6), 0), _SILENCES - 1)
    rate = min(max(int((moment[4] + 1.2) * 1.4), 0), _RATES - 1)
    return (kind * _SILENCES + silence) * _RATES + rate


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
    rates = network.rates
    if len(network.cell):
        inputs, scratch = network.inputs, network.scratch
        for unit in range(len(inputs) - MOMENT_FEATURES):
            inputs[MOMENT_FEATURES + unit] = memory[PACKET_FEATURES + unit]
        dense(network.hidden, inputs, scratch)
        for unit in range(network.hidden.shape[1]):
            scratch[unit] = scratch[unit] if scratch[unit] > 0 else np.float32(0)
        dense(network.readout, scratch, rates)
    else:
        context = context_of(memory, network.inputs)
        for output in range(OUTPUTS):
            rates[output] = network.histogram[context, output]
    _exponentiate(rates)
    echoes = network.echoes
    expected_rates(history.dl.echo, history.now_ns, EDGES_MS, echoes)
    expected_rates(history.ul.echo, history.now_ns, EDGES_MS, echoes[STRETCHES:])
    for echo in range(ECHOES):
        rates[PACKETS + echo % STRETCHES] += rates[GAINS + echo // STRETCHES_PER_GAIN] * echoes[echo]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Forecaster:
    """An LSTM's three layers, or in their place a `histogram` of log rates by context."""

    cell: Array = field(default_factory=_NO_LAYER.copy)
    hidden: Array = field(default_factory=_NO_LAYER.copy)
    readout: Array = field(default_factory=_NO_LAYER.copy)
    histogram: Array = field(default_factory=_NO_LAYER.copy)
    training: Mapping[str, Any] = field(default_factory=dict)
    """How it was trained, for the record."""

    def __post_init__(self) -> None:
        for layer in _LAYERS:
            object.__setattr__(self, layer, aligned(getattr(self, layer)))
        shapes, width, none = [getattr(self, layer).shape for layer in _LAYERS], self.hidden.shape[1], (0, 0)
        lstm = [
            lstm_shape(PACKET_FEATURES, self.units),
            (MOMENT_FEATURES + self.units + 1, width),
            (width + 1, OUTPUTS),
        ]
        if shapes != ([*lstm, none] if self.units else [none, none, none, (CONTEXTS, OUTPUTS)]):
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
        return f"LSTM of {self.units} units" if self.units else "histogram"

    def network(self) -> Network:
        sizes = (
            MOMENT_FEATURES + self.units,
            ECHOES,
            max(GATES * self.units, self.hidden.shape[1], 1),
            OUTPUTS,
        )
        return Network(
            *(getattr(self, layer) for layer in _LAYERS), *(aligned(np.zeros(size))[0] for size in sizes)
        )

    def new_memory(self) -> Array:
        return np.zeros(PACKET_FEATURES + 2 * self.units, np.float32)

    def stored(self) -> tuple[Arrays, dict[str, Any]]:
        layers = {layer: getattr(self, layer) for layer in _LAYERS if getattr(self, layer).size}
        return layers, {"training": dict(self.training)}

    @staticmethod
    def restored(arrays: Arrays, metadata: Mapping[str, Any]) -> "Forecaster":
        return Forecaster(**arrays, training=metadata["training"])
