"""After any series of changes, a checkout with noxrig's state gives what a fresh copy of it gives.

NOXRIG_TEST_CHANGES sets how many changes each kind of project gets, and NOXRIG_TEST_SEED which ones.
"""

import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from noxrig.system import storage

CHANGES = int(os.environ.get("NOXRIG_TEST_CHANGES", 4))
SEED = os.environ.get("NOXRIG_TEST_SEED", "1")
HEAD = """
[build-system]
requires = ["{}"]
build-backend = "{}"
[project]
name = "pkg"
readme = "docs/intro.md"
"""
SETUPTOOLS = HEAD.format("setuptools", "setuptools.build_meta") + 'version = "1"\n[tool.setuptools]\n'
SETUPTOOLS += 'packages = ["pkg"]\npackage-data = {pkg = ["*.txt"]}\n'
HATCH = HEAD.format("hatchling", "hatchling.build") + 'dynamic = ["version"]\n'
HATCH += '[tool.hatch.version]\npath = "about.py"\n'
GENERATE = """
import sqlite3
(value,) = sqlite3.connect("data.db").execute("SELECT * FROM t").fetchone()
open("pkg/made.py", "w").write(f"VALUE = {value}")
"""
HOOK = "from hatchling.builders.hooks.plugin.interface import BuildHookInterface\n"
HOOK += "class Hook(BuildHookInterface): pass"
EXTENSION = """
#include <Python.h>
#include "value.h"
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, NULL};
PyMODINIT_FUNC PyInit_fast(void) {
    PyObject *made = PyModule_Create(&module);
    PyModule_AddIntConstant(made, "VALUE", VALUE);
    return made;
}
"""
KINDS = {
    "setuptools": {"pyproject.toml": SETUPTOOLS},
    "setup.py": {
        "pyproject.toml": SETUPTOOLS,
        "setup.py": GENERATE + "import setuptools\nsetuptools.setup()",
    },
    "hatchling": {"pyproject.toml": HATCH},
    "hook": {
        "pyproject.toml": HATCH + "[tool.hatch.build.hooks.custom]\n",
        "hatch_build.py": GENERATE + HOOK,
    },
    "flit": {
        "pyproject.toml": HEAD.format("flit_core", "flit_core.buildapi")
        + 'version = "1"\ndescription = "A"\n'
    },
    "extension": {
        "pyproject.toml": SETUPTOOLS,
        "setup.py": "from setuptools import *\nsetup(ext_modules=[Extension('pkg.fast', ['fast.c'])])",
        "fast.c": EXTENSION,
    },
}
# It prints every installed file and every value that it imports, so a stale one shows in a pass too.
CHECK = """
import hashlib, importlib.metadata, pkgutil, runpy, sys
import pkg
for file in sorted(importlib.metadata.files("pkg")):
    # A compiled module holds the path of its build, and uv's own files that of the wheel.
    if file.suffix not in (".so", ".pyd", ".pyc", ".json") and file.name != "RECORD":
        print("saw", file, hashlib.sha256(file.read_binary()).hexdigest(), file.locate().stat().st_mode)
names = ["pkg", "tests.aid", *(f"pkg.{module.name}" for module in pkgutil.iter_modules(pkg.__path__))]
values = [importlib.import_module(name).VALUE for name in names]
print("saw", names, values)
sys.exit(sum(values) % 3 == 0)
"""
# Files whose text holds one digit.
TEXTS = {
    **dict.fromkeys(["pkg/__init__.py", "pkg/a.py", "pkg/b.py", "tests/aid.py", "spare.py"], "VALUE = {}\n"),
    **dict.fromkeys(["pkg/data.txt", "docs/intro.md"], "{}\n"),
    "about.py": "VERSION = '{}'\n",
    "value.h": "#define VALUE {}\n",
}
MOVABLE = ["pkg/a.py", "pkg/b.py", "spare.py"]


class Changes:
    def __init__(self, project, chance):
        self.project, self.root, self.chance, self.earlier = project, project.root, chance, []

    def edit(self):
        name = self.chance.choice(list(TEXTS))
        self.project.write({name: TEXTS[name].format(self.chance.randrange(10))})

    def edit_keeping_size_and_time(self):
        before = {path: path.stat() for path in map(self.root.joinpath, TEXTS) if path.exists()}
        self.edit()
        for path, status in before.items():
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def edit_the_database(self):
        with closing(sqlite3.connect(self.root / "data.db")) as database, database:
            database.execute("DROP TABLE IF EXISTS t")
            database.execute("CREATE TABLE t AS SELECT ?", [self.chance.randrange(10)])

    def delete(self):
        (self.root / self.chance.choice([*MOVABLE, "pkg/data.txt"])).unlink(missing_ok=True)

    def rename(self):
        old, new = map(self.root.joinpath, self.chance.sample(MOVABLE, 2))
        if old.is_file() and not old.is_symlink() and not new.is_symlink():
            old.replace(new)

    def link(self):
        (self.root / "pkg/b.py").unlink(missing_ok=True)
        (self.root / "pkg/b.py").symlink_to("../tests/aid.py")

    def toggle_the_executable_bit(self):
        path = self.root / "pkg/__init__.py"
        path.chmod(path.stat().st_mode ^ 0o111)

    def toggle_an_ignore_rule(self):
        self.project.write({".gitignore": self.chance.choice(["", "data.txt", "a.py"])})

    def go_back(self):
        self.project.write(self.chance.choice(self.earlier))

    def commit(self):
        self.project.commit()

    def make_one(self):
        files = [name for name in (*TEXTS, "data.db") if (self.root / name).exists()]
        self.earlier.append({name: (self.root / name).read_bytes() for name in files})
        edits = [self.edit, self.edit_keeping_size_and_time] * 4 + [self.edit_the_database, self.go_back] * 2
        moves = [self.delete, self.rename]
        moves += [] if os.name == "nt" else [self.link, self.toggle_the_executable_bit]
        change = self.chance.choice([*edits, *moves, self.toggle_an_ignore_rule, self.commit])
        change()
        return change.__name__


def outcome(project):
    cell = project.test(expect=None).cell
    seen = [line for line in project.read(cell["log"]).splitlines() if line.startswith("saw ")]
    assert len(seen) > 3, project.read(cell["log"])
    return cell["status"], seen


@pytest.mark.parametrize("kind", KINDS)
def test_the_verdict_and_the_installed_files_equal_those_of_a_fresh_copy(project, new_project, request, kind):
    if kind == "extension":
        request.getfixturevalue("compiler")
    changes = Changes(project, random.Random(f"{SEED} {kind}"))
    project.write({name: text.format(1) for name, text in TEXTS.items()})
    project.write({**KINDS[kind], "check.py": CHECK})
    project.config("python: HERE\nrequirements: []\ncommand: python check.py")
    changes.edit_the_database()
    outcome(project)
    made = []
    for _ in range(CHANGES):
        made.append(changes.make_one())
        fresh = new_project("fresh")
        state = shutil.ignore_patterns(".noxrig")
        shutil.copytree(project.root, fresh.root, symlinks=True, ignore=state, dirs_exist_ok=True)
        assert outcome(project) == outcome(fresh), made
        storage.remove(fresh.root)
