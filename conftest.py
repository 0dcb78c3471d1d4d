"""What every suite shares: public test files, marks for platforms, and the rule that CI skips nothing."""

import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The only things that a CI machine may lack. CI runs the tests that are only for Windows under Wine.
EXCUSES = ("no GPU", "the machine refuses", "only on Windows", "not on Windows")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parent.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared, which holds the public test files, is absent")
    return folder


def pytest_configure(config):
    config.addinivalue_line("markers", "windows: runs only on Windows")
    config.addinivalue_line("markers", "posix(reason): does not run on Windows, for this reason")


def pytest_collection_modifyitems(items):
    for item in items:
        if os.name != "nt" and item.get_closest_marker("windows"):
            item.add_marker(pytest.mark.skip("only on Windows"))
        elif os.name == "nt" and (mark := item.get_closest_marker("posix")):
            item.add_marker(pytest.mark.skip(f"not on Windows: {mark.args[0]}"))


@pytest.fixture(scope="session")
def symlinks(tmp_path_factory):
    """Windows lets only some users make one. Wine 8 reports success and makes none."""
    link = tmp_path_factory.mktemp("symlinks") / "link"
    with suppress(OSError):
        link.symlink_to("target")
    if not link.is_symlink():
        pytest.skip("the machine refuses to make a symbolic link")


def _fail_unexcused_skip(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not any(excuse in reason for excuse in EXCUSES):
            report.outcome = "failed"
            report.longrepr = f"CI may not skip this. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_unexcused_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_unexcused_skip((yield))
