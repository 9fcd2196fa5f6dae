"""Running the command as a process of its own, and watching it."""

import subprocess
import sys
import time
from contextlib import contextmanager

import psutil


@contextmanager
def started(*words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", *map(str, words)], **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def fleet_command(captures, state, *flags):
    return started(
        "aidrx",
        "fleet",
        captures,
        "--profiles",
        2,
        "--json",
        "--state",
        state,
        *flags,
        start_new_session=True,
    )


def until(condition, limit_s=120):
    """The limit only keeps a fault from hanging the tests."""
    deadline = time.monotonic() + limit_s
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def records(state):
    return sorted(state.glob("*/[!.]*.json"))


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
