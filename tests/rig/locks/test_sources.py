"""A package that the project takes from a folder, from git or from a named index comes from there alone."""

import json

import pytest

ONE = "python: HERE\nrequirements: []\ncommand: python check.py\n"
POETRY = """
[build-system]
requires = ["poetry-core"]
build-backend = "poetry.core.masonry.api"
[tool.poetry]
name = "pkg"
version = "1.0"
description = ""
authors = []
"""
BREAK = "VALUE = 0"


@pytest.fixture(autouse=True)
def namesakes(index):
    for name in ("core", "helper", "liba"):
        index.add(name, "9.0", code="VALUE = 'stranger'")
    index.add("libb")


@pytest.fixture
def workspace(project):
    sources = "[tool.uv.sources]\ncore = {workspace = true}\n"
    project.package("app", ["core"], "packages/app", sources).package("core", ["libb"], "packages/core")
    test = (
        "import core, libb\ndef test_it():\n    assert core.VALUE == 1 and 'site-packages' in core.__file__"
    )
    return project.write(
        {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["packages/*"]', "packages/app/test_a.py": test}
    )


@pytest.mark.parametrize("cwd", [".", "packages/app"])
def test_a_workspace_member_is_built_and_never_fetched(workspace, index, cwd):
    words = ["--python", workspace.python]
    workspace.test(*words, cwd=cwd)
    assert workspace.test(*words, cwd=cwd).cell["cached"]
    workspace.write({"packages/core/core/__init__.py": BREAK}).test(*words, cwd=cwd, expect=1)
    assert not index.was_asked_for("core")


def test_inputs_and_changed_since_follow_a_local_dependency(workspace):
    workspace.config("python: HERE\nproject: packages/app\ninputs: packages/app").test()
    workspace.commit().write({"packages/core/core/__init__.py": BREAK})
    workspace.test("--changed-since", "HEAD", expect=1)


@pytest.mark.parametrize("folder", ["../helper", "libs/helper"])
@pytest.mark.parametrize("table", ["group.dev.dependencies", "dependencies"])
def test_poetrys_path_is_built_and_its_lock_holds_no_path_of_the_machine(new_project, folder, table):
    locks = []
    for place in ("a/project", "b/deeper/project"):
        project = new_project(place).package("helper", ["libb"], folder)
        text = f'{POETRY}[tool.poetry.{table}]\nhelper = {{path = "{folder}"}}\n'
        project.write({"pyproject.toml": text, "pkg/__init__.py": ""})
        project.write({"test_a.py": "import helper, libb\ndef test_it(): assert helper.VALUE == 1"})
        project.config("python: HERE").test()
        locks.append([path.read_bytes() for path in sorted(project.root.glob("requirements/*"))])
    assert len(locks[0]) == 2
    assert locks[0] == locks[1]
    project.write({f"{folder}/helper/__init__.py": BREAK}).test(expect=1)


@pytest.mark.parametrize(
    ("declared", "requirements"),
    [
        ("", "-e ./libs/helper"),
        ("", "libs/helper  # ours"),
        ("", "helper @ file:./libs/helper"),
        ('[tool.uv.sources]\nhelper = {path = "libs/helper", editable = true}', "helper>=0.1"),
        ('[tool.pdm.dev-dependencies]\nt = ["-e file:///${PROJECT_ROOT}/libs/helper#egg=helper"]', ""),
        ('[dependency-groups]\nt = ["helper @ file:///${PROJECT_ROOT}/libs/helper"]', ""),
        ('[tool.hatch.envs.t]\ndependencies = ["helper @ {root:uri}/libs/helper"]', ""),
    ],
)
def test_a_folder_is_followed_at_any_depth_however_it_is_written(project, declared, requirements):
    deeper = '[tool.uv.sources]\ncore = {path = "../core"}'
    project.package(more=declared).package("helper", ["core"], "libs/helper", deeper)
    project.package("core", ["libb"], "libs/core")
    project.write(
        {"r.in": f".\n{requirements}", "check.py": "import core, helper, libb\nassert core.VALUE == 1"}
    )
    project.config(ONE.replace("[]", "r.in" if requirements else "[r.in, group:t]")).test()
    assert set(project.pins(project.lock_name.replace("requirements", "r"))) == {"libb"}


def test_a_folder_that_only_a_third_party_requires_is_refused_not_fetched(workspace, index):
    index.add("plugin", requires=["core"])
    workspace.write({"r.in": "plugin"}).config("python: HERE\nproject: null\nrequirements: r.in")
    workspace.write({"pyproject.toml": workspace.read("pyproject.toml") + '\n[project]\nname = "top"'})
    assert "core comes from a folder, but only plugin requires it" in workspace.run("lock", expect=2).err


def test_a_git_tag_is_pinned_to_its_commit_until_it_is_upgraded(project, new_project):
    origin = new_project("origin").package("liba", ["libb"], more='license = "MIT"').commit()
    origin.require_cloning()
    origin.git("tag", "v1")
    source = f'[tool.uv.sources]\nliba = {{git = "{origin.root.as_uri()}", tag = "v1"}}'
    project.package(dependencies=["liba"], more=source).config(ONE)
    project.write({"check.py": "import liba, libb\nassert liba.VALUE == 1"}).test()
    lock, commit = f"requirements/{project.lock_name}", origin.git("rev-parse", "HEAD").strip()
    assert f"@{commit}" in project.read(lock)
    origin.write({"liba/__init__.py": BREAK}).commit().git("tag", "--force", "v1")
    project.run("lock")
    assert project.test().cell["cached"]
    dump = project.run("env", project.cell, "--json")
    assert dump.json["origins"] == {"liba": f"git commit {commit}", "pkg": "a local path"}
    (project.root.parent / "dump.json").write_text(dump.out)
    assert "liba: it came from git commit" in project.run("repro", "../dump.json", "--", "python", "-V").err
    found = {each["name"]: each for each in project.run("licenses", "--json", expect=None).json["packages"]}
    assert found["liba"]["spdx"] == "MIT"
    project.run("lock", "--upgrade-package", "liba")
    project.test(expect=1)
    assert project.run("why", project.cell, "--json").json["culprits"][0]["name"] == "liba"
    project.write({"pyproject.toml": project.read("pyproject.toml").replace('"v1"', '"v2"')})
    assert "the source of liba has changed" in project.run("lock", "--check", expect=1).err


def test_each_job_takes_torch_from_its_own_index_and_nothing_else(project, index, new_index):
    """The recipe of docs/how-to/pytorch.md."""
    cpu, cuda = new_index(), new_index()
    index.add("torch", "3.0")
    for own, version in ((cpu, "2.0+cpu"), (cuda, "2.0+cu130")):
        own.add("torch", version, requires=["libb"])
        own.add("libb", "0.1")
    settings = f"""
        optional-dependencies = {{cpu = ["torch"], cuda = ["torch"]}}
        [tool.uv]
        conflicts = [[{{extra = "cpu"}}, {{extra = "cuda"}}]]
        sources.torch = [{{index = "cpu", extra = "cpu"}}, {{index = "cuda", extra = "cuda"}}]
        index = [
            {{name = "cpu", url = "{cpu.url}", explicit = true}},
            {{name = "cuda", url = "{cuda.url}", explicit = true}},
        ]
    """
    project.package(more=settings).write(
        {"check.py": "import torch, libb\nprint(torch.VERSION, libb.VERSION)"}
    )
    project.config(ONE + "jobs: {cpu: {requirements: extra:cpu}, cuda: {requirements: extra:cuda}}")
    said = [project.read(cell["log"]).split("\n")[-2] for cell in project.test().json["cells"]]
    assert said == ["2.0+cpu 1.0", "2.0+cu130 1.0"]
    assert len(list(project.root.glob("requirements/*_build_lock_*"))) == 1
    assert "127.0.0.1" not in "".join(path.read_text() for path in project.root.glob("requirements/*"))
    assert project.run("licenses", "--json", expect=None).json["packages"]
    project.config(ONE.replace("[]", "[extra:cpu, extra:cuda]"))
    assert "extra:cpu and extra:cuda conflict" in project.run("test", expect=2).err


@pytest.mark.parametrize("owner", ["uv", "keyring", "poetry", "pdm"])
def test_a_named_index_gets_its_login_and_the_secret_is_nowhere(project, new_index, owner, tool):
    private, secret = new_index(), "made/up@secret"
    private.add("liba", "1.0")
    private.require_login(f"me:{secret}")
    url = private.url.replace("://", "://me@") if owner == "keyring" else private.url
    of_uv = '[tool.uv]\nsources.liba.index = "my-own"\n'
    of_uv += f'index = [{{name = "my-own", url = "{url}", explicit = true}}]'
    settings, env = {
        "uv": (of_uv, {"UV_INDEX_MY_OWN_USERNAME": "me", "UV_INDEX_MY_OWN_PASSWORD": secret}),
        "keyring": (of_uv, {"UV_KEYRING_PROVIDER": "subprocess", "STORED": secret}),
        "poetry": (
            f'[tool.poetry]\ndependencies.liba.source = "my-own"\n'
            f'source = [{{name = "my-own", url = "{url}", priority = "explicit"}}]',
            {"POETRY_HTTP_BASIC_MY_OWN_USERNAME": "me", "POETRY_HTTP_BASIC_MY_OWN_PASSWORD": secret},
        ),
        "pdm": (
            f'[[tool.pdm.source]]\nname = "own"\nurl = "{url}"\nusername = "me"\npassword = "${{PW}}"\n'
            'include_packages = ["lib[a]"]\nexclude_packages = ["*"]',
            {"PW": secret},
        ),
    }[owner]
    tool("keyring", 'echo "$STORED"')
    project.env.update(env)
    project.package(dependencies=["liba"], more=settings).config(ONE)
    done = project.write({"check.py": "import liba\nassert liba.VERSION == '1.0'"}).test()
    said = (
        done.text
        + project.run("licenses", expect=None).text
        + project.read(f"requirements/{project.lock_name}")
    )
    assert "liba 1.0" in said
    assert b"secret" not in said.encode() + project.state_bytes().replace(b"secrets", b"")


def test_two_projects_share_a_namespace_package(project):
    for name in ("one", "two"):
        text = f"""
            [build-system]
            requires = ["hatchling"]
            build-backend = "hatchling.build"
            [project]
            name = "acme-{name}"
            version = "1"
            [tool.hatch.build]
            packages = ["src/acme"]
        """
        test = "import acme.one, acme.two\ndef test_it(): assert 'site-packages' in acme.one.__file__"
        files = {"pyproject.toml": text, f"src/acme/{name}/__init__.py": "", f"tests/test_{name}.py": test}
        project.write({f"{name}/{path}": text for path, text in files.items()})
    project.config("python: HERE\nproject: [one, two]\ncommand: [pytest, pytest -o pythonpath=one/src]")
    assert project.test().cell["tests"]["passed"] == 4


def test_hatchs_features_and_inherited_dependencies_are_installed(project):
    settings = """
        optional-dependencies.fast = ["libb"]
        [tool.hatch.envs.default]
        dependencies = ["liba"]
        [tool.hatch.envs.test]
        features = ["fast"]
    """
    done = project.package(more=settings).run("lock", "--python", project.python, "--json")
    assert {"liba", "libb"} <= set(project.pins(done.json["locks"][0]["path"]))


@pytest.mark.parametrize(
    "text",
    [
        '[project]\nname = "app"\nversion = "1"\ndependencies = ["libb"]',
        '[project]\nname = "app"\nversion = "1"\ndependencies = ["libb"]\n[tool.uv]\npackage = false',
        '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.9"\nlibb = "^1"',
    ],
)
def test_an_application_is_tested_from_the_snapshot_with_its_dependencies(project, text):
    test = "import libb, shop, cart\ndef test_it(): assert shop.VALUE"
    files = {"shop/__init__.py": "VALUE = 1", "cart/__init__.py": "", "tests/test_a.py": test}
    project.write({"pyproject.toml": text, **files}).config("python: HERE").test()
    project.run("shell", project.cell, "--in-place", "--", "pytest")
    project.write({"shop/__init__.py": BREAK}).test(expect=1)
    checks = {
        each["name"]: each["status"] for each in project.run("check", "--json", expect=None).json["checks"]
    }
    assert checks["wheel"] == "skipped"


def test_a_build_lock_does_not_depend_on_the_machines_ninja(new_project, index, tool, project):
    asks = (
        "def get_requires_for_build_wheel(settings=None): return [] if shutil.which('ninja') else ['ninja']"
    )
    index.add("ninja")
    index.add(
        "backend", requires=["flit_core"], code=f"import shutil\nfrom flit_core.buildapi import *\n{asks}"
    )
    tool("ninja", "true")
    text = project.package().read("pyproject.toml").replace("flit_core.buildapi", "backend")
    project.write({"pyproject.toml": text.replace("flit_core", "backend")}).config(ONE).run("lock")
    (lock,) = project.root.glob("requirements/*_build_lock_*")
    assert "ninja==1.0" in lock.read_text()


def test_check_fails_where_the_sdist_lacks_what_the_build_needs(project):
    setup = (
        "import setuptools\nsetuptools.setup(name='pkg', packages=['pkg'], version=open('VERSION.in').read())"
    )
    project.write({"setup.py": setup, "VERSION.in": "1", "pkg/__init__.py": ""}).config(ONE).run("lock")

    def wheel_check():
        return next(
            c for c in project.run("check", "--json", expect=None).json["checks"] if c["name"] == "wheel"
        )

    assert "cannot be built from the sdist" in json.dumps(wheel_check())
    project.write({"MANIFEST.in": "include VERSION.in"})
    assert wheel_check()["status"] == "passed"


@pytest.mark.parametrize(
    "declared",
    [
        '[tool.pdm.workspace]\nmembers = ["libs/*"]',
        '[tool.hatch.envs.default]\nworkspace.members = ["libs/*"]',
        '[tool.hatch.envs.test]\nworkspace.members = [{path = "libs/core"}]\nsources.core.workspace = true',
        '[tool.hatch.sources]\ncore = "libs/core"',
        '[tool.hatch.envs.test]\ndependencies = ["libb"]\n'
        'sources.core = {path = "libs", subdirectory = "core"}',
    ],
)
def test_pdms_and_hatchs_members_and_folders_are_built_and_never_fetched(project, index, declared):
    project.package(dependencies=["core"], more=declared).package("core", ["libb"], "libs/core")
    project.write({"test_a.py": "import core, libb\ndef test_it(): assert core.VALUE == 1"})
    project.config("python: HERE").test()
    assert not index.was_asked_for("core")


def test_hatchs_index_serves_its_package_and_the_lock_has_no_address(project, new_index):
    private = new_index()
    private.add("liba", "1.0")
    project.package(dependencies=["liba"], more=f'[tool.hatch.sources]\nliba.index = "{private.url}"')
    project.write({"check.py": "import liba\nassert liba.VERSION == '1.0'"}).config(ONE).test()
    assert "127.0.0.1" not in project.read(f"requirements/{project.lock_name}")


def test_a_hatch_environment_adds_to_the_group_of_its_own_name(project):
    settings = """
        optional-dependencies.fast = ["libb"]
        [dependency-groups]
        test = ["liba"]
        [tool.hatch.envs.test]
        dependency-groups = ["test"]
        features = ["fast"]
    """
    done = project.package(more=settings).run("lock", "--python", project.python, "--json")
    assert {"liba", "libb"} <= set(project.pins(done.json["locks"][0]["path"]))


def test_pdms_include_packages_holds_for_indirect_dependencies(project, index, new_index):
    private = new_index()
    private.add("acme-app", requires=["acme-core"])
    private.add("acme-core", requires=["acme-base"])
    private.add("acme-base")
    index.add("acme-core", "9.0")
    source = f'[[tool.pdm.source]]\nname = "own"\nurl = "{private.url}"\n'
    source += 'include_packages = ["acme-*"]\nexclude_packages = ["*"]'
    project.package(dependencies=["acme-app"], more=source).config(ONE)
    project.write({"check.py": "import acme_base, acme_core\nassert acme_core.VERSION == '1.0'"}).test()
    project.run("lock", "--check")


@pytest.mark.parametrize("python", ["HERE", "<=HERE"])
def test_poetrys_python_constraint_takes_in_every_patch_release(project, python):
    group = f'[tool.poetry.group.test.dependencies]\nlibb = {{version = "*", python = "{python}"}}'
    project.package(more=group).write({"check.py": "import libb"})
    project.config(ONE.replace("[]", "group:test")).test()
