"""In CI a skipped test fails, unless the machine lacks a right."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest
def test_program(): pytest.skip("no tshark")
def test_right(): pytest.skip("no right to make network namespaces")
"""


@pytest.mark.parametrize(("ci", "summary"), [("true", "1 failed, 1 skipped, 1 error"), ("", "3 skipped")])
def test_a_skip_fails_only_in_ci(tmp_path, ci, summary):
    shutil.copy(Path(__file__).parents[1] / "conftest.py", tmp_path)
    (tmp_path / "test_one.py").write_text(TESTS)
    (tmp_path / "test_two.py").write_text("import pytest; pytest.importorskip('no_such_library')")
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | {"CI": ci}, capture_output=True, text=True)
    assert summary in run.stdout
