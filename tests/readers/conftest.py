import itertools
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Writes bytes or text to a new file whose name says nothing of its format."""
    folder, numbers = tmp_path_factory.mktemp("inputs"), itertools.count()

    def write(content):
        path = folder / f"input{next(numbers)}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[3] / "shared"
    if not folder.is_dir():
        pytest.skip("the public sample files are not here")
    return folder
