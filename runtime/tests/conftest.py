"""Runs the whole suite on the device that `--device` names."""

import os
from contextlib import suppress

import pytest

import tensorlet as tl

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests import ONNX Runtime themselves.


def pytest_addoption(parser):
    parser.addoption("--device", choices=["cpu", "gpu"], default="cpu", help="where tensorlet runs its ops")


@pytest.fixture
def link():
    """Makes a symbolic link. Windows lets only some users; Wine 8 reports success and makes none."""

    def make(path, target):
        with suppress(OSError):
            path.symlink_to(target)
        if not path.is_symlink():
            pytest.skip("the machine refuses to make a symbolic link")

    return make


@pytest.fixture(autouse=True)
def device(request):
    """Put every test in the device's scope, and give the device's short name."""
    # The option is unknown when pytest starts above this folder.
    name = f"{request.config.getoption('--device', 'cpu').upper()}:0"
    try:
        tl.eager_context().find_device(name)
    except tl.errors.InvalidArgumentError as error:
        pytest.skip(f"no GPU: {error}")
    # The CPU is the default, and with no scope the ops take the short cuts that users' do.
    with tl.device(None if name == "CPU:0" else name):
        yield name
