"""The compile cache, tried on a copy of the package's few lowest modules."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import aidrx

CALLEE = "from aidrx._jit import inline\n\n@inline\ndef value():\n    return {}\n"
CALLER = "from aidrx._jit import kernel\n{}\n\n@kernel\ndef run():\n    return {}()\n"
FORMS = {
    "plain": ("from aidrx.top.plain_callee import value", "value"),
    "dotted": ("import os, aidrx.top.dotted_callee", "aidrx.top.dotted_callee.value"),
    "renamed": ("import aidrx.top.renamed_callee as other", "other.value"),
    "sibling": ("from .sibling_callee import value", "value"),
    "parent": ("from ..top import parent_callee", "parent_callee.value"),
    "indented": ("if True:\n    from aidrx.top.indented_callee import value", "value"),
    "listed": ("from . import (  # a note (in brackets)\n    listed_callee,\n)", "listed_callee.value"),
    "indirect": ("from aidrx.top.inner import value", "value"),
}


@pytest.fixture
def package(tmp_path):
    top = tmp_path / "aidrx" / "top"
    (top / "inner").mkdir(parents=True)
    for path in Path(aidrx.__file__).parent.glob("*.py*"):
        shutil.copy(path, top.parent)
    (top / "__init__.py").touch()
    (top / "inner" / "__init__.py").write_text("from ..indirect_callee import value\n")
    for name, form in FORMS.items():
        (top / f"{name}.py").write_text(CALLER.format(*form))
        (top / f"{name}_callee.py").write_text(CALLEE.format(1))
    return top


def run(package, *names, first=""):
    """In a new process, what each kernel returns, and whether it came from the cache."""
    root = package.parents[1]
    lines = (f"from aidrx.top.{name} import run; print(run(), len(run.stats.cache_hits))" for name in names)
    done = subprocess.run(
        [sys.executable, "-B", "-c", "\n".join([first, *lines])],
        cwd=root,
        env=os.environ | {"PYTHONPATH": str(root), "AIDRX_CACHE_DIR": str(root / "cache")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return [(int(line[0]), "cached" if line[-1] == "1" else "compiled") for line in done.stdout.splitlines()]


def test_an_edit_to_a_callee_is_noticed_however_it_was_imported(package):
    assert run(package, *FORMS) == [(1, "compiled")] * len(FORMS)
    assert run(package, *FORMS) == [(1, "cached")] * len(FORMS)
    for name in FORMS:
        (package / f"{name}_callee.py").write_text(CALLEE.format(2))
    assert run(package, *FORMS) == [(2, "compiled")] * len(FORMS)


def test_an_edit_to_a_module_that_is_only_named_for_its_types_keeps_the_cache(package):
    types = "TYPE_CHECKING = False\nif TYPE_CHECKING:\n    import os\n\n    from . import sibling_callee\n"
    (package / "plain.py").write_text(CALLER.format(types + FORMS["plain"][0], "value"))
    run(package, "plain")
    (package / "sibling_callee.py").write_text(CALLEE.format(2))
    assert run(package, "plain") == [(1, "cached")]
    (package / "plain_callee.py").write_text(CALLEE.format(2))
    assert run(package, "plain") == [(2, "compiled")]


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda old: old[: len(old) // 2],
        lambda old: old[::-1],
        lambda old: old.replace(b"text", b"test"),
    ],
    ids=["empty", "truncated", "garbage", "altered"],
)
def test_a_damaged_cache_is_rebuilt(package, damage):
    run(package, "plain")
    for path in (package.parents[1] / "cache").rglob("*.nb?"):
        path.write_bytes(damage(path.read_bytes()))
    assert run(package, "plain") == [(1, "compiled")]
    assert run(package, "plain") == [(1, "cached")]


def test_a_kernel_that_cannot_be_saved_still_runs(package):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(package, "plain", first=no_room) == [(1, "compiled")]
    assert not [path for path in (package.parents[1] / "cache").rglob("*") if path.is_file()]
