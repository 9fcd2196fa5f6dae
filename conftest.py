"""For the tests and the docstrings' examples alike."""

import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def record_of_outputs(tmp_path_factory):
    """Keep what tests write out of the user's own record."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIDRX_STATE_DIR", str(tmp_path_factory.mktemp("state")))
        yield


def fail_a_skip_in_ci(report):
    """A skip would hide that a program, a library or the reference material is missing.

    Only a right that the machine does not grant excuses one, and its reason then starts with "no right".
    """
    if os.environ.get("CI") and report.skipped and not report.longrepr[2].startswith("Skipped: no right"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]}. In CI a skip fails"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_a_skip_in_ci((yield))
