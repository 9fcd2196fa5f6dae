"""The LSTM's speed and accuracy, and the generators' speed.

python -m benchmarks.lstm [--full]

`--full` also trains at the paper's sizes. The last part, accuracy, needs the suite of traces.
"""

import argparse
import subprocess
import sys
import time

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from aidrx._jit import kernel
from aidrx.generators import generate
from aidrx.predictors import gaps_ms, score_predictor
from aidrx.predictors.lstm import aligned, lstm_step
from aidrx.training.gaps import Recipe, fit, train_predictor
from aidrx.training.lstm import compiled, init_lstm, lstm_scan, zero_state
from benchmarks.suite import best_time, suite

INPUTS, UNITS, STEPS = 8, 32, 20_000


@kernel
def run_steps(weights, state, gates, xs):
    for t in range(len(xs)):
        for i in range(xs.shape[1]):
            state[i] = xs[t, i]
        lstm_step(weights, state, gates)


def onnx_lstm(weights):
    """ONNX Runtime's own LSTM operator with these weights, on one thread. It orders the gates I, O, F, G."""
    ordered = weights.reshape(-1, 4, UNITS)[:, [1, 3, 0, 2]].reshape(-1, 4 * UNITS)
    bias = np.concatenate([ordered[-1], np.zeros_like(ordered[-1])])
    constants = {"w": ordered[:INPUTS].T, "r": ordered[INPUTS:-1].T, "b": bias}
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 3) for name in "xhcHC"]
    graph = helper.make_graph(
        [helper.make_node("LSTM", ["x", "w", "r", "b", "", "h", "c"], ["", "H", "C"], hidden_size=UNITS)],
        "lstm",
        values[:3],
        values[3:],
        [numpy_helper.from_array(array[None], name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def step_speed():
    rng = np.random.default_rng(0)
    weights = aligned(init_lstm(rng, INPUTS, UNITS))
    xs = rng.normal(size=(STEPS, 1, INPUTS)).astype(np.float32)
    runtime, scan = onnx_lstm(weights), compiled(lstm_scan, weights, zero_state(1, UNITS), xs)

    def ours():
        state = np.zeros(INPUTS + 2 * UNITS, np.float32)
        run_steps(weights, state, np.empty(4 * UNITS, np.float32), xs[:, 0])
        return state[INPUTS : INPUTS + UNITS]

    def onnx(pieces):
        hidden, cell = zero_state(1, UNITS)[:, None]
        for piece in pieces:
            hidden, cell = runtime.run(None, {"x": piece, "h": hidden, "c": cell})
        return hidden[0, 0]

    contenders = {
        "aidrx": ours,
        "ONNX Runtime, a step a call": lambda: onnx(xs[:, None]),
        "ONNX Runtime, the whole sequence": lambda: onnx([xs]),
        "JAX, the whole sequence": lambda: scan(weights, zero_state(1, UNITS), xs)[0][0, 0],
    }
    print(f"One step of {INPUTS} inputs and {UNITS} units")
    expected, our_s = ours(), best_time(ours)
    for name, action in contenders.items():
        np.testing.assert_allclose(action(), expected, atol=1e-5)
        seconds = our_s if action is ours else best_time(action)
        print(f"  {name:34}{seconds / STEPS * 1e6:7.2f} us {seconds / our_s:6.1f}x")


def training_speed():
    print("Training in a new process, with imports and compilation, against one that only imports JAX")

    def process_s(program):
        return best_time(lambda: subprocess.run([sys.executable, "-c", program], check=True), 2)

    floor_s = process_s("import jax")
    for packets in (1000, 30_000, 10_000_000):
        seconds = process_s(
            "from aidrx.generators import generate; from aidrx.training.gaps import train_predictor;"
            f"train_predictor(generate('poisson', duration_s={packets / 50}))"
        )
        print(f"  {packets:10,} packets {seconds:6.1f} s {seconds / floor_s:6.1f}x")


def paper_sizes():
    print("Training at the paper's sizes, on 6,000 gaps")
    gaps = gaps_ms(generate("call"))[:6000]
    for recipe in (Recipe(units=200, epochs=600), Recipe(units=125, epochs=1000)):
        start = time.perf_counter()
        fit(gaps, recipe)
        print(f"  {recipe.units} units, {recipe.epochs:5,} epochs {time.perf_counter() - start:6.1f} s")


def generator_speed():
    print("Generating 10 M packets, against drawing and summing as many exponential gaps in NumPy")
    floor_s = best_time(lambda: np.random.default_rng(0).standard_exponential(10_000_000).cumsum(), 3)
    for name in ("poisson", "ftp", "voip", "xr", "video", "web", "call"):
        duration_s = 1e7 / len(generate(name, duration_s=3000)) * 3000
        start = time.perf_counter()
        seconds = 1e7 / len(generate(name, duration_s=duration_s)) * (time.perf_counter() - start)
        print(f"  {name:8}{seconds:6.2f} s {seconds / floor_s:6.1f}x")


def accuracy(traces):
    print("RMSE of the next gap in ms: trained on the first half, scored on the second")
    ratios = []
    for trace in traces:
        earlier, later = trace.halves()
        score = score_predictor(train_predictor(earlier), later, trained_on=earlier)
        ratios.append(score.rmse_ms / min(score.naive_rmse_ms.values()))
        errors = {"lstm": score.rmse_ms, **score.naive_rmse_ms}
        print(f"  {trace.origin.name:16}", *(f"{name} {rmse:8.2f} " for name, rmse in errors.items()))
    print(f"  LSTM over the best naive predictor, geometric mean: {np.exp(np.mean(np.log(ratios))):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    arguments = parser.parse_args()
    step_speed()
    training_speed()
    if arguments.full:
        paper_sizes()
    generator_speed()
    accuracy(trace for trace, _ in suite())


if __name__ == "__main__":
    main()
