import shutil

import pytest

from aidrx import generate, write_trace
from aidrx.fleet import plan_fleet

TRAFFIC = {
    "chat.csv": ("poisson", {"rate_per_s": 3}),
    "feed.pcap": ("poisson", {"rate_per_s": 20}),
    "meters/slow.csv": ("periodic", {"period_ms": 333}),
    "meters/quick.csv": ("periodic", {"period_ms": 47}),
    "voice.csv": ("voip", {}),
}


@pytest.fixture(scope="session")
def captures(tmp_path_factory):
    """Not to be changed: `folder` is a copy."""
    root = tmp_path_factory.mktemp("captures")
    (root / "meters").mkdir()
    for name, (model, options) in TRAFFIC.items():
        write_trace(generate(model, duration_s=40, **options), root / name)
    return root


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("saved")


@pytest.fixture(scope="session")
def plan(captures, saved):
    """From one uninterrupted run in this process."""
    return plan_fleet(captures, profiles=2, workers=1, state=saved)


@pytest.fixture
def folder(captures, tmp_path):
    return shutil.copytree(captures, tmp_path / "captures")


@pytest.fixture
def state(plan, saved, tmp_path):
    """A copy of that run's work."""
    return shutil.copytree(saved, tmp_path / "state")
