import io
import json
import os
import subprocess
import tarfile

SHOW = (
    "import importlib.metadata as m, json, os, sys; print(json.dumps({'python': sys.version.split()[0], "
    "'packages': {d.name: d.version for d in m.distributions()}, 'variables': dict(os.environ)}))"
)


def rebuilt(project, name, *words, **options):
    return project.run("repro", name, *words, "--", "python", "-c", SHOW, **options)


def test_a_dump_is_rebuilt_on_its_python_and_what_differs_is_listed(project, index, two_pythons):
    index.add("liba", "1.0", requires=["libb>=2"])
    for name, version in (
        ("liba", "2.0"),
        ("libb", "1.0"),
        ("libb", "2.0"),
        ("libc", "1.0"),
        ("libd", "1.0"),
    ):
        index.add(name, version)
    index.add(
        "libw", tag="py3-none-" + ("win_amd64" if project.other_platform == "windows" else "linux_x86_64")
    )
    dump = {
        "schema": 1,
        "python": {"version": f"{two_pythons[0]}.98"},
        "os": {"system": project.other_platform},
        "gpus": [{"model": "NVIDIA Z9", "driver": "1.0"}],
        "packages": {
            "liba": "1.0",
            "libb": "1.0",
            "libc": "9.0",
            "libd": "1.0+cu128",
            "libw": "1.0",
            "mine": "1",
        },
    }
    done = rebuilt(project.write({"issue.md": f"Help!\n```json\n{json.dumps(dump)}\n```"}), "issue.md")
    assert done.json["python"].startswith(f"{two_pythons[0]}.")
    assert done.json["packages"] == {"liba": "1.0", "libb": "1.0", "libd": "1.0"}
    for part in (
        "with 3 of 6 packages",
        f"{project.other_platform} in the report",
        "NVIDIA Z9 in the report",
        ".98 in the report",
        "libc 9.0: the index has no such release",
        "libd 1.0+cu128: the index has no such release; trying 1.0",
        "libw 1.0: it is not for this Python or platform",
        "mine 1: the index has no such package",
    ):
        assert part in done.err


def test_only_names_and_versions_are_taken_from_a_report(project, index, new_index):
    other = new_index()
    index.add("liba")
    wheel = other.add("libx")
    url = f"{other.url}/libx/{wheel.name}"
    lines = [f"--extra-index-url {other.url}", f"liba==1.0 --find-links {other.url}/libx/", f"libx @ {url}"]
    lines += [f"-e {wheel}", str(wheel), url, "-r other.txt", "libx==1.0"]
    packages = {
        "liba": "1.0",
        f"libx @ {url} #": "1.0",
        "libx": f"1.0\n{url}",
        "--help": "1",
        wheel.name: "1.0",
    }
    dump = {
        "schema": 1,
        "python": {"version": project.python, "executable": "/bin/false"},
        "packages": packages,
        "variables": {"PYTHONWARNINGS": "error", "PIP_INDEX_URL": other.url},
    }
    project.write({"freeze.txt": "\n".join(lines), "dump.json": json.dumps(dump), "other.txt": url})
    for name in ("freeze.txt", "dump.json"):
        done = rebuilt(project, name, env={"MY_TOKEN": "of-the-maintainer"})
        assert done.json["packages"] == {"liba": "1.0"}
        assert not {"PYTHONWARNINGS", "PIP_INDEX_URL", "MY_TOKEN"} & set(done.json["variables"])
        assert "libx" in done.err
        assert other.token not in done.err
    assert not other.was_asked_for("libx")


def test_source_is_built_only_when_the_user_allows_it(project, index, tmp_path):
    mark, wheel = tmp_path / "ran", index.add("libs")
    built = wheel.rename(tmp_path / wheel.name)
    backend = (
        f"import shutil\nopen({str(mark)!r}, 'w')\n"
        f"def build_wheel(to, *_, **__):\n    shutil.copy({str(built)!r}, to)\n    return {built.name!r}\n"
    )
    settings = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
    with tarfile.open(wheel.with_name("libs-1.0.tar.gz"), "w:gz") as archive:
        for name, text in {"pyproject.toml": settings, "backend.py": backend}.items():
            member = tarfile.TarInfo(f"libs-1.0/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    wheel.with_name("index.html").write_text('<a href="libs-1.0.tar.gz">libs-1.0.tar.gz</a>')
    done = rebuilt(project.write({"freeze.txt": "libs==1.0\n"}), "freeze.txt")
    assert (done.json["packages"], mark.exists()) == ({}, False)
    assert "--allow-source" in done.err
    assert rebuilt(project, "freeze.txt", "--allow-source").json["packages"] == {"libs": "1.0"}


def test_it_exits_as_its_command_or_shell_does(project, index):
    index.add("liba")
    project.write({"list.txt": "Package Version\n------- -------\nliba    1.0\n", "bug.py": "exit(7)"})
    assert "the report names none" in project.run("repro", "list.txt", "--", "python", "bug.py", expect=7).err
    assert "not among the report's" in project.run("repro", "list.txt", "--", "pytest", expect=1).err
    with project.start("repro", "list.txt", stdin=subprocess.PIPE, env={"SHELL": "/bin/sh"}) as shell:
        out, _ = shell.communicate('python -c "import liba; print(liba.VERSION * 2)" && exit 4\n', timeout=60)
    assert shell.returncode == 4
    assert out == "1.01.0\n" or (os.name == "nt" and "1.01.0\n" in out)  # cmd.exe prints its prompt too


def test_a_python_that_is_not_here_or_no_environment_is_refused(project):
    project.write(
        {"new.md": json.dumps({"schema": 1, "python": {"version": "3.41.0"}}), "none.md": "It broke."}
    )
    assert "Python 3.41 is not installed" in project.run("repro", "new.md", expect=3).err
    assert "holds no environment" in project.run("repro", "none.md", expect=2).err


def test_the_machines_pip_is_out_of_reach(project, index, tool):
    index.add("liba")
    tool("pip", "echo installed")
    done = project.write({"list": "liba==1.0"}).run("repro", "list", "--", "sh", "-c", "pip", expect=127)
    assert done.out == ""
