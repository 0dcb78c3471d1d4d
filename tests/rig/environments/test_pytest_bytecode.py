"""New environments share pytest's bytecode, and no test can alter what they get."""

SPOIL = """
import pathlib, pluggy
def test_spoils():
    path = pathlib.Path(pluggy.__cached__)
    path.write_bytes(path.read_bytes()[:16] + b"spoilt")
"""
CHECK = """
import sys
compiled = []
sys.addaudithook(lambda event, details: event == "compile" and compiled.append(str(details[1])))
import pytest
assert not [name for name in compiled if "_pytest" in name or "pluggy" in name], compiled
assert pytest.main.__code__.co_filename.startswith(sys.prefix)
"""


def test_a_new_environment_does_not_compile_pytest(new_project):
    new_project("first").write({"test_a.py": SPOIL}).config("python: HERE").test()
    second = new_project("second").write({"check.py": CHECK, "requirements.in": "pytest"})
    assert second.config("python: HERE\ncommand: python check.py").test().cell["status"] == "passed"
