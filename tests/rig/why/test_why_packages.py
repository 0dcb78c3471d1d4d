import pytest


def upgraded(project):
    project.run("lock", "--upgrade")
    project.test(expect=1)


def test_one_bad_package_among_32_takes_at_most_8_runs_and_its_pin_mends_the_cell(
    project, pinned, index, tmp_path
):
    names, tally = [f"lib{number:02}" for number in range(32)], tmp_path / "tally"
    project.env["UV_CONCURRENT_DOWNLOADS"] = "4"  # the index queues only five connections
    for name in names:
        index.add(name)
    pinned(f"open({str(tally)!r}, 'a').write('x')\nimport {', '.join(names)}", names)
    for name in names:
        index.add(name, "2.0", code="raise RuntimeError('broken')" * (name == "lib21"))
    upgraded(project)
    tally.write_text("")
    done = project.run("why", project.cell, "--json")
    (culprit,) = done.json["culprits"]
    assert culprit.items() >= {"kind": "package", "name": "lib21", "good": "1.0", "bad": "2.0"}.items()
    assert len(tally.read_text()) == done.json["runs"] <= 8
    assert "RuntimeError: broken" in done.err
    labels = [line.split(": ")[1] for line in done.err.splitlines() if line.startswith("  run ")]
    firsts = [label for label in labels if not label.startswith("as in run ")]
    assert len(set(firsts)) == len(firsts)
    line = done.err.splitlines()[-1]
    assert line == "lib21==1.0"
    project.write({"requirements.in": f"{project.read('requirements.in')}\n{line}\n"}).test()


def test_a_pair_that_fails_only_together_and_a_second_fault_are_all_named(pinned, index, why):
    names = ["liba", "libb", "libc", "libd"]
    for name in names:
        index.add(name)
    code = "import liba, libb, libc, libd\nassert '1.0' in (liba.VERSION, libc.VERSION)"
    project = pinned(code, names)
    for name in names:
        index.add(name, "2.0", code="1 / 0" * (name == "libd"))
    upgraded(project)
    answer = why()
    assert [(c["name"], c["fault"]) for c in answer["culprits"]] == [("libd", 1), ("liba", 2), ("libc", 2)]
    assert answer["remedy"] == ["libd==1.0", "libc==1.0"]


def test_every_set_that_is_tried_meets_its_requirements(pinned, index, why, blamed):
    index.add("app", requires=["core[fast]<2", "old"])
    index.add("core", requires=["speed<2 ; extra == 'fast'"])
    for name in ("old", "new", "speed", "zed"):
        index.add(name)
    project = pinned("import app, zed", ["app", "zed"])
    index.add("app", "2.0", requires=["core[fast]>=2", "new"])
    index.add("core", "2.0", requires=["speed>=2 ; extra == 'fast'"])
    index.add("speed", "2.0")
    index.add("zed", "2.0", code="import old")  # without saying so
    upgraded(project)
    assert sorted(blamed(why())) == [("package", "old"), ("package", "zed")]
    logs = [path.read_text() for path in project.root.glob(".noxrig/cells/*.why/logs/*")]
    assert len(logs) > 3
    assert all("$ python check.py" in log for log in logs)


def test_a_broken_build_backend_is_named(project, index, why):
    index.add("helper")
    project.package().write(
        {"check.py": "import pkg", "backend.py": "import helper\nfrom flit_core.buildapi import *"}
    )
    settings = project.read("pyproject.toml").replace('["flit_core"]', '["flit_core", "helper"]')
    settings = settings.replace('"flit_core.buildapi"', '"backend"\nbackend-path = ["."]')
    project.write({"pyproject.toml": settings}).config(
        "python: HERE\nrequirements: []\ncommand: python check.py"
    )
    project.test()
    index.add("helper", "2.0", code="import os, sys\nassert '\"wheel\"' not in ' '.join(sys.orig_argv)")
    upgraded(project)
    (culprit,) = why()["culprits"]
    assert (culprit["name"], culprit["bad"], culprit["detail"]) == ("helper", "2.0", "build")


@pytest.mark.parametrize("against", [(), ("--good", "HEAD~1")])
def test_a_committed_upgrade_blames_the_package_and_nothing_is_touched(pinned, index, why, blamed, against):
    index.add("liba")
    index.add("libb")
    project = pinned("import liba, libb", ["liba", "libb"]).commit()
    index.add("liba", "2.0")
    index.add("libb", "2.0", code="1 / 0")
    upgraded(project)
    project.commit().write({"staged.txt": "a"}).git("add", "staged.txt")
    project.write({"staged.txt": "b"})
    (project.root / "check.py").touch()  # a command that refreshed the index would now write it

    def everything():
        paths = (path for path in project.root.rglob("*") if path.is_file())
        ours = (".noxrig/cells/", ".noxrig/turns/", ".noxrig/hashes/")
        return {
            p: (p.stat().st_mtime_ns, p.read_bytes())
            for p in paths
            if not any(o in p.as_posix() for o in ours)
        }

    before = everything()
    assert blamed(why(*against)) == [("package", "libb")]
    assert everything() == before


def test_a_stale_lock_is_reported_and_not_written(pinned, index):
    index.add("liba")
    index.add("libb")
    project = pinned("import liba", ["liba"]).write({"requirements.in": "liba\nlibb\n"})
    before = project.read(project.lock_name)
    assert "run `noxrig lock`" in project.run("why", project.cell, expect=1).err
    assert project.read(project.lock_name) == before


def test_an_old_release_that_left_the_index_is_unproven_and_the_rest_are_tried(pinned, index, why, blamed):
    index.add("libbad")
    wheel = index.add("libgone")
    project = pinned("import libbad", ["libbad", "libgone"])
    index.add("libbad", "2.0", code="1 / 0")
    index.add("libgone", "2.0", requires=["libnew"])
    index.add("libnew")
    project.run("lock", "--upgrade")
    page = wheel.with_name("index.html")
    page.write_text(page.read_text().partition("\n")[2])
    answer = why(env={"UV_NO_CACHE": "1"})
    assert blamed(answer) == [("package", "libbad")]
    assert [(item["name"], item["reason"]) for item in answer["unproven"]] == [
        ("libgone", "1.0 can no longer be installed")
    ]
