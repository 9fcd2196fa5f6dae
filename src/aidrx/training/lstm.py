"""The LSTM of `aidrx.predictors.lstm` in JAX, with the same weights, and what a training loop needs.

Arrays are made with NumPy, because JAX compiles a program for each operation that runs outside `compiled`.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.typing import ArrayLike
from numpy.random import Generator

from aidrx.predictors.lstm import GATES, Array, lstm_shape

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

MAX_GRADIENT_NORM = 1.0  # an assumption; the paper gives no limit
_ADAM = optax.chain(optax.clip_by_global_norm(MAX_GRADIENT_NORM), optax.scale_by_adam())

# Left to look for itself, a JAX without plug-ins warns on every machine that has a GPU.
if not jax.config.values["jax_platforms"] and find_spec("jax_plugins") is None:
    jax.config.update("jax_platforms", "cpu")  # type: ignore[no-untyped-call]


def init_dense(rng: Generator, inputs: int, outputs: int) -> Array:
    """Glorot-uniform weights, and a last row of zero biases."""
    limit = np.sqrt(6 / (inputs + outputs))
    return np.vstack([rng.uniform(-limit, limit, (inputs, outputs)), np.zeros(outputs)], dtype=np.float32)


def init_lstm(rng: Generator, inputs: int, units: int) -> Array:
    """Glorot-uniform input weights, orthogonal recurrent ones, and a bias of 1 on the forget gate."""
    weights = np.zeros(lstm_shape(inputs, units), np.float32)
    weights[:inputs] = init_dense(rng, inputs, GATES * units)[:-1]
    weights[inputs:-1] = np.linalg.qr(rng.normal(size=(GATES * units, units)))[0].T
    weights[-1, :units] = 1
    return weights


def zero_state(batch: int, units: int) -> Array:
    """[2, batch, units]: h, then C."""
    return np.zeros((2, batch, units), np.float32)


def dense(weights: ArrayLike, inputs: ArrayLike) -> jax.Array:
    layer = jnp.asarray(weights)
    return jnp.matmul(inputs, layer[:-1]) + layer[-1]


def lstm_scan(weights: ArrayLike, state: ArrayLike, inputs: ArrayLike) -> tuple[jax.Array, jax.Array]:
    """Run over `inputs` [time, batch, inputs]. Gives the last state, and every h as [time, batch, units]."""
    layer, first = jnp.asarray(weights), jnp.asarray(state)
    count = jnp.shape(inputs)[-1]
    recurrent = layer[count:-1]

    def step(carried: tuple[jax.Array, jax.Array], from_input: jax.Array) -> tuple[Any, jax.Array]:
        hidden, cell = carried
        forget, admit, candidate, output = jnp.split(from_input + hidden @ recurrent, GATES, axis=-1)
        cell = _sigmoid(forget) * cell + _sigmoid(admit) * jnp.tanh(candidate)
        hidden = _sigmoid(output) * jnp.tanh(cell)
        return (hidden, cell), hidden

    last, outputs = jax.lax.scan(step, (first[0], first[1]), jnp.matmul(inputs, layer[:count]) + layer[-1])
    return jnp.stack(last), outputs


def _sigmoid(x: jax.Array) -> jax.Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)


def adam_init(weights: object) -> Any:
    """The optimiser's first state, for any tree of weights."""
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(_ADAM.init, weights))


def adam_update(weights: T, optimiser: object, gradients: T, learning_rate: ArrayLike) -> tuple[T, Any]:
    """One step of Adam on clipped gradients: the new weights, and the optimiser's new state."""
    steps, optimiser = _ADAM.update(gradients, optimiser)
    return jax.tree.map(lambda weight, step: weight - learning_rate * step, weights, steps), optimiser


def compiled(function: F, *examples: object) -> F:
    """`function`, compiled for the CPU and for arguments shaped like `examples`.

    The compiler runs in a thread and each call waits for its result, so that Ctrl-C never has long to wait.
    """
    cpu = jax.sharding.SingleDeviceSharding(jax.devices("cpu")[0])
    lowered = jax.jit(function, in_shardings=cpu, out_shardings=cpu).lower(*examples)
    worker = ThreadPoolExecutor(1)
    program = worker.submit(lowered.compile)
    worker.shutdown(wait=False)
    return cast(F, lambda *arguments: jax.block_until_ready(program.result()(*arguments)))  # type: ignore[no-untyped-call]
