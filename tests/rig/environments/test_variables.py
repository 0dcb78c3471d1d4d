import json
from types import SimpleNamespace

from noxrig.config.job import Job
from noxrig.environments import variables

SHOW = "import json, os\nprint('seen', json.dumps(dict(os.environ)))"


def seen(done):
    return json.loads(done.err.partition("seen ")[2].partition("\n")[0])


def test_a_cell_gets_only_what_its_job_allows(project):
    project.script(SHOW, "env: {SET: 1}\npass_env: [HF_*]")
    env = seen(project.test(env={"HF_HOME": "h", "OTHER": "x", "CI": "true", "PYTHONPATH": "p", "TZ": "UTC"}))
    assert (env["SET"], env["HF_HOME"], env["TZ"], env["CUDA_VISIBLE_DEVICES"]) == ("1", "h", "UTC", "")
    assert not {"OTHER", "CI", "PYTHONPATH"} & set(env)
    assert env["HOME"].startswith(str(project.root / ".noxrig"))


def test_a_passed_variable_misses_and_a_volatile_one_hits(project):
    project.script(SHOW, "jobs: {a: {pass_env: BUILD}, b: {volatile_env: BUILD}}")
    assert seen(project.test("b", env={"BUILD": "1"}))["BUILD"] == "1"
    project.test("a", env={"BUILD": "1"})
    a, b = project.test(env={"BUILD": "2"}).json["cells"]
    assert (a["cached"], a["miss"], b["cached"]) == (False, "the variable BUILD changed", True)


def test_what_windows_and_its_compiler_need_passes_by_default():
    names = (
        "SystemRoot ProgramFiles ProgramFiles(x86) ProgramData ComSpec PATHEXT INCLUDE LIB VSCMD_ARG_TGT_ARCH"
    )
    caller = dict.fromkeys([*names.split(), "AWS_SECRET_ACCESS_KEY"], "x")
    passed = variables.for_job(Job("a"), SimpleNamespace(on_host=True, inherited={}), caller).passed
    assert set(passed) - {"CARGO_HOME", "RUSTUP_HOME"} == set(names.split())
