"""For the tests and the docstrings' examples alike."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def record_of_outputs(tmp_path_factory):
    """Keep what tests write out of the user's own record."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIDRX_STATE_DIR", str(tmp_path_factory.mktemp("state")))
        yield
