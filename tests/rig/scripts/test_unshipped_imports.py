"""The wheel cannot lean on a test or a helper that it does not ship, however the import is made."""

import pytest

PYPROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "pkg"
version = "1.0"
[tool.hatch.build]
packages = ["pkg"]
exclude = ["tests"]
"""
UNSHIPPED = ["utils.py", "scripts/gen.py", "tests/__init__.py", "tests/aid.py", "pkg/tests/__init__.py"]
UNSHIPPED += ["tests/test_none.py", "pkg/tests/test_none.py", "pkg/__init__.py"]
IMPORTS = [
    ("utils", "import utils"),
    ("utils", "from utils import X"),
    ("utils", "import importlib; importlib.import_module('utils')"),
    ("utils", "from importlib import import_module; import_module('uti' + 'ls')"),
    ("utils", "from . import names, load; load.by_name(names.HELPER)"),
    ("utils", "__import__('utils')"),
    (
        "utils",
        "from . import load; load.by_name(eval(open(__file__.rpartition('uses')[0] + 'c.json').read()))",
    ),
    ("scripts.gen", "from scripts import gen"),
    ("tests.aid", "from tests.aid import X"),
    ("tests.aid", "import importlib; importlib.import_module('tests.aid')"),
    ("pkg.tests", "from . import tests"),
    ("pkg.tests", "import importlib; importlib.import_module('.tests', 'pkg')"),
]
LOADER = "import importlib\ndef by_name(name):\n    return getattr(0, 'tests', importlib.import_module(name))"


@pytest.fixture
def package(project):
    files = {**dict.fromkeys(UNSHIPPED, "X = 1"), "pkg/load.py": LOADER}
    return project.write({"pyproject.toml": PYPROJECT, **files})


def test_every_form_of_import_fails_whether_or_not_a_test_imported_the_module_first(package):
    check = """
        import subprocess, sys
        for number, name in enumerate(sys.argv[1:]):
            for first in ("", f"import {name}; "):
                code = f"{first}import pkg.uses{number}"
                said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
                assert "but not in its wheel" in said or "cannot import name 'tests'" in said, (code, said)
    """
    package.write({f"pkg/uses{number}.py": code for number, (_, code) in enumerate(IMPORTS)})
    package.write({"pkg/names.py": "HELPER = 'utils'", "pkg/c.json": '"utils"', "check.py": check})
    package.config("python: HERE\nrequirements: []\ncommand: python check.py")
    package.test("--", *(name for name, _ in IMPORTS))


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_under_pytest_too(package, mode):
    test = "def test_it():\n    import pkg.uses"
    package.write({"pkg/uses.py": "import conftest", "conftest.py": "", "tests/test_a.py": test})
    package.config(f"python: HERE\ncommand: python -m pytest --import-mode={mode}")
    (failure,) = package.test(expect=1).cell["failures"]
    assert "is in the project but not in its wheel" in failure["message"]


def test_the_wheel_may_load_and_unpickle_what_a_test_names(package):
    check = """
        import sys, warnings
        import utils
        from pkg import load, store
        assert load.by_name("tests.aid").X
        assert load.by_name(utils.Thing.__module__) is utils
        assert isinstance(store.copy(utils.Thing()), utils.Thing)
        try:
            __import__("absent")
        except ImportError:
            assert sys.exc_info()[2].tb_next is None  # how Flask and Twisted tell missing from broken
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            import pkg.old
        assert caught[0].filename.endswith("check.py"), caught[0]
    """
    package.write(
        {
            "utils.py": "class Thing: pass",
            "pkg/utils.py": "__all__ = ['utils']",
            "pkg/store.py": "import pickle\ndef copy(thing):\n    return pickle.loads(pickle.dumps(thing))",
            "pkg/old.py": "import warnings\nwarnings.warn('old', DeprecationWarning, stacklevel=2)",
            "check.py": check,
        }
    )
    package.config("python: HERE\nrequirements: []\ncommand: python check.py").test()


@pytest.mark.parametrize(
    ("code", "first"),
    [
        ("import helpers", ""),
        ("import helpers", "import helpers"),
        ("import logging.config as c; c.BaseConfigurator({}).resolve('utils.X')", ""),
    ],
)
def test_a_helper_beside_the_tests_or_behind_a_library_is_refused_too(package, code, first):
    test = f"{first}\ndef test_it():\n    import pkg.uses"
    package.write({"pkg/uses.py": code, "checks/helpers.py": "", "checks/test_a.py": test})
    (failure,) = (
        package.config("python: HERE\ncommand: python -m pytest checks").test(expect=1).cell["failures"]
    )
    assert "is in the project but not in its wheel" in failure["message"]
