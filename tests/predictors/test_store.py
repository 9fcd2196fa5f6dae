import hashlib
import json
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from aidrx import InputError
from aidrx.predictors import LstmPredictor
from aidrx.predictors.store import model_kind, save_model

LAYERS = {
    "cell": np.linspace(-1, 1, 32, dtype=np.float32).reshape(4, 8),
    "readout": np.array([[1], [2], [3]], np.float32),
}
METADATA = {"mean_ms": 4.5, "std_ms": 0.1, "training": {"seed": 3}}
PREDICTOR = LstmPredictor(**LAYERS, **METADATA)


def write_format_1(path, arrays=LAYERS, **changes):
    """The format as the manual describes it. Files like this must open in every later release."""
    header = {"format_version": 1, "kind": "gap-lstm", "metadata": METADATA, **changes}
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(f"{name} float32 {arrays[name].shape}".encode() + arrays[name].tobytes())
    save_file(arrays, path, {"aidrx": json.dumps({**header, "sha256": digest.hexdigest()})})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gaps.safetensors"


@pytest.mark.parametrize("write", [PREDICTOR.save, write_format_1])
def test_a_loaded_model_predicts_as_the_saved_one(path, write):
    write(path)
    loaded = LstmPredictor.load(path)
    assert np.array_equal(loaded.predict([4.4, 4.6, 4.5]), PREDICTOR.predict([4.4, 4.6, 4.5]))
    assert loaded.training == {"seed": 3}
    assert model_kind(path) == "gap-lstm"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "Is a directory"),
        (lambda path: path.touch(), "not a model file"),
        (lambda path: path.write_text("time_s,bytes,direction\n0,100,dl\n"), "not a model file"),
        (lambda path: save_file(LAYERS, path), "not a model written by aidrx"),
        (lambda path: save_file(LAYERS, path, {"aidrx": "[]"}), "damaged"),
        (lambda path: write_format_1(path, format_version=2), "format 2.*Upgrade"),
        (lambda path: write_format_1(path, kind="scheduler"), "holds a 'scheduler' model"),
        (lambda path: write_format_1(path, metadata={}), "lacks 'mean_ms'"),
        (lambda path: write_format_1(path, metadata={**METADATA, "std_ms": 0}), "damaged: std_ms"),
        (lambda path: write_format_1(path, {"cell": LAYERS["cell"]}), "lacks 'readout'"),
        (lambda path: write_format_1(path, {**LAYERS, "cell": LAYERS["cell"][1:]}), "damaged.*shapes"),
        (lambda path: write_format_1(path, {**LAYERS, "cell": LAYERS["cell"] * np.nan}), "cell.*not finite"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_with_the_cause(path, spoil, message):
    spoil(path)
    with pytest.raises(InputError, match=message) as caught:
        LstmPredictor.load(path)
    assert str(path) in str(caught.value)


def test_every_flipped_byte_and_every_cut_is_noticed(path):
    PREDICTOR.save(path)
    good = path.read_bytes()
    for i in range(len(good)):
        for bad in (good[:i], good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :]):
            path.write_bytes(bad)
            with pytest.raises(InputError, match=path.name):
                LstmPredictor.load(path)


def test_a_refused_save_loses_nothing(path):
    path.write_text("precious")
    with pytest.raises(InputError, match="is an input"):
        PREDICTOR.save(path, inputs=[path])
    with pytest.raises(InputError, match="not finite"):
        save_model(path, "gap-lstm", {"cell": np.array([np.inf])}, {})
    assert [each.read_text() for each in path.parent.iterdir()] == ["precious"]


def test_loading_and_predicting_need_no_jax(path):
    PREDICTOR.save(path)
    program = (
        "import sys; from aidrx.predictors import LstmPredictor;"
        "LstmPredictor.load(sys.argv[1]).predict([1]); sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, path], check=False).returncode == 0
