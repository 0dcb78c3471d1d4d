"""The project's resolver settings are obeyed or refused, and locks stay few and consistent."""

import re

import pytest

ONE = "python: HERE\nrequirements: r.in\ncommand: python -c 'import liba'\n"


@pytest.fixture
def project(project, index):
    index.add("liba", "1.0", requires=["libb<2"])
    index.add("liba", "2.0", requires=["libb<2"], year=2024)
    for version in ("1.0", "1.5", "2.0"):
        index.add("libb", version)
    project.lock = project.lock_name.replace("requirements", "r")
    return project.package().write({"r.in": "liba"}).config(ONE)


@pytest.mark.parametrize(
    ("setting", "pins", "then"),
    [
        ('[tool.uv]\nconstraint-dependencies = ["liba<2"]', {"liba": "1.0", "libb": "1.5"}, ("<2", "<3")),
        ('[tool.uv]\noverride-dependencies = ["libb>=2"]', {"liba": "2.0", "libb": "2.0"}, (">=2", ">=1")),
        ('[tool.uv]\nexclude-newer = "2022-01-01"', {"liba": "1.0", "libb": "1.5"}, ("2022", "2021")),
        ('[tool.uv]\nexclude-dependencies = ["libb"]', {"liba": "2.0"}, ("libb", "libc")),
        ('[tool.pdm.resolution.overrides]\nlibb = "2.0"', {"liba": "2.0", "libb": "2.0"}, ('"2.0', '">1')),
    ],
)
def test_a_setting_is_obeyed_and_a_change_to_it_makes_the_lock_stale(project, setting, pins, then):
    project.package(more=setting).test()
    assert project.pins(project.lock) == pins
    project.run("lock", "--check")
    project.package(more=setting.replace(*then))
    assert "has changed" in project.run("lock", "--check", expect=1).err


def test_a_new_setting_makes_a_lock_stale(project):
    project.run("lock")
    project.package(more='[tool.uv]\nexclude-newer = "2022-01-01"')
    assert "`exclude-newer` has changed" in project.test().err
    assert project.pins(project.lock)["liba"] == "1.0"


def test_build_constraints_bind_the_build_lock(project):
    project.package(more='[tool.uv]\nbuild-constraint-dependencies = ["flit_core<1"]')
    assert "allows only flit-core<1" in project.run("lock", expect=1).err


def test_the_users_own_uv_settings_do_not_change_a_lock(project, tmp_path):
    project.run("lock")
    before = project.read(project.lock)
    (project.root / project.lock).unlink()
    own = 'exclude-newer = "2022-01-01"\n[pip]\nrequire-hashes = true\nemit-index-url = true'
    project.write({"../settings/uv/uv.toml": own}).test(env={"UV_EXCLUDE_NEWER": "2022-01-01"})
    assert project.read(project.lock) == before


def test_a_setting_that_is_not_obeyed_is_refused_but_only_warns_for_an_earlier_lock(project):
    project.run("lock")
    project.package(more="[tool.uv]\nno-build-isolation = true")
    said = project.run("test", expect=2).err
    assert "pyproject.toml:12: noxrig cannot obey `no-build-isolation`" in said
    assert "extra-build-dependencies" in said
    for path in project.root.glob("*_lock_*"):
        path.write_text(re.sub(r"(?m)^# (settings|bounds .*): .*\n", "", path.read_text()))
    for words in (["test"], ["lock", "--check"], ["lock"]):
        assert project.run(*words).err.count("warning: pyproject.toml:12") == 1


def test_an_invalid_bump_of_an_indirect_pin_fails_the_check_and_a_valid_one_does_not(project):
    project.run("lock")
    text = project.read(project.lock)
    project.write({project.lock: text.replace("libb==1.5", "libb==1.0")}).run("lock", "--check")
    project.write({project.lock: text.replace("libb==1.5", "libb==2.0")})
    assert "liba 2.0 needs libb <2, but 2.0 is pinned" in project.run("lock", "--check", expect=1).err


def test_lowest_keeps_the_other_jobs_pin_of_an_unbounded_tool(project):
    project.write({"r.in": "liba>=1\nlibb"}).run("lock", "--upgrade-package", "libb==1.0")
    project.config(ONE + "jobs: {test: {}, oldest: {resolution: lowest}}").run("lock")
    assert project.pins(project.lock.replace("r_", "oldest_")) == {"liba": "1.0", "libb": "1.0"}
    assert len(list(project.root.glob("*_build_lock_*"))) == 1


def test_prune_removes_only_the_locks_that_no_job_can_use(project):
    project.write({"other.in": "libb", "example/pyproject.toml": ""})
    jobs = "jobs: {any: {}, gone: {python: HERE, requirements: r.in}}"
    project.config(jobs).run(
        "lock", "--python", project.python, "--python", "3.8", env={"REQUIREMENTS_FILE_NAME": "other.in"}
    )
    project.write({f"example/{project.lock}": project.read(project.lock)})
    before = set(project.root.rglob("*_lock_*"))
    project.config("jobs: {any: {}}")
    assert f"no job uses {project.lock}" in project.run("lock", "--check", expect=None).err
    project.run("lock", "--prune", "--python", project.python)
    assert {path.name for path in before if not path.exists()} == {project.lock}


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("uv.workspace.members", '"libs/*"', "a list of strings"),
        ("uv.conflicts", '[{extra = "a"}, {extra = "b"}]', "a list of lists"),
        ("poetry.group.test.dependencies.liba.extras", "[1]", "a list of strings"),
        ("pdm.source", '{name = "own"}', "a list of tables"),
        ("hatch.envs.test.template", "false", "a string"),
    ],
)
def test_a_setting_of_the_wrong_type_is_refused_with_its_line(project, key, value, expected):
    said = project.package(more=f"[tool]\n{key} = {value}").run("lock", expect=2).err
    assert f"pyproject.toml:12: `tool.{key}` must be {expected}" in said
