"""What must be the same on every system, and the ways of Windows and macOS that Linux can follow too."""

import os
import shutil
import subprocess
import sys

import pytest

from noxrig.config import shell_words
from noxrig.system import file_status, processes, snapshot, storage
from noxrig.system.checkout import Checkout
from noxrig.system.manifests import Scope

LOCK = """\
# Written by `noxrig lock`. Install with `pip install --require-hashes -r FILE`.
# format: 1
# python: 3.12
# jobs: test
# settings: none
# needs app 1.0: colour, loop

app==1.0 \\
    --hash=sha256:{app}
    # via -r deps/more/base.in
colour==1.0 ; sys_platform == 'win32' \\
    --hash=sha256:{colour}
    # via app
loop==1.0 ; os_name != 'nt' \\
    --hash=sha256:{loop}
    # via app
"""


def test_a_lock_is_the_same_bytes_on_every_system(project, index):
    wheels = {
        "app": index.add("app", requires=['colour ; sys_platform == "win32"', 'loop ; os_name != "nt"']),
        "colour": index.add("colour"),
        "loop": index.add("loop"),
    }
    project.write({"deps/all.in": b"-r more\\base.in\r\n", "deps/more/base.in": "# é\r\napp\r\n".encode()})
    project.config("python: '3.12'\nproject: null\nrequirements: deps\\all.in\ncommand: python -V").run(
        "lock"
    )
    expected = LOCK.format(**{name: storage.file_digest(wheel) for name, wheel in wheels.items()})
    assert (project.root / "deps/all_lock_3_12.txt").read_bytes().decode() == expected


@pytest.mark.parametrize("program", ["noxrig", "nox"])
def test_output_that_its_encoding_lacks_is_escaped(project, program):
    project.script("import sys; sys.stdout.buffer.write('✓'.encode())")
    project.write({"noxfile.py": "import noxrig\nnoxrig.register()"})
    words = ["test"] if program == "noxrig" else []
    assert "\\u2713" in project.run(*words, program=program, env={"PYTHONIOENCODING": "cp1252"}).out


def test_a_file_name_that_is_no_text_can_be_printed():
    code = "from noxrig.system import streams; streams.prepare(); print('a\\udcff')"
    done = subprocess.run(
        [sys.executable, "-c", code], env={**os.environ, "PYTHONIOENCODING": "utf-8"}, capture_output=True
    )
    assert done.stdout.strip() == b"a\\udcff"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"python tools\new\x.py ..\y", ["python", r"tools\new\x.py", r"..\y"]),
        (r'"C:\Program Files\a.exe" my\ file \"a\"', [r"C:\Program Files\a.exe", "my file", '"a"']),
        (
            r"pytest '\\server\share' a\\b tests\{args} d" + "\\",
            ["pytest", r"\\server\share", r"a\b", r"tests\{args}", "d\\"],
        ),
    ],
)
def test_on_windows_a_backslash_separates_folders(text, words):
    assert shell_words.split(text, windows=True) == words


def test_where_links_need_a_privilege_their_targets_are_copied(project, tmp_path, monkeypatch, symlinks):
    monkeypatch.setattr(file_status, "KEEPS_LINKS", False)
    project.write({"data/a.txt": "a"})
    for name, target in {"file": "data/a.txt", "folder": "data", "data/loop": "..", "broken": "none"}.items():
        (project.root / name).symlink_to(target)
    tree = tmp_path / "tree"
    snapshot.sync(project.root, Checkout(project.root).manifest(Scope()), tree, tmp_path / "stamps")
    assert {name: path.read_text() for name, path in storage.listing(tree).items()} == dict.fromkeys(
        ["data/a.txt", "file", "folder/a.txt"], "a"
    )
    assert not any(path.is_symlink() for path in tree.rglob("*"))


def test_a_file_that_cannot_be_written_is_not_left_out_of_a_snapshot(project, tmp_path, monkeypatch):
    """Windows says that a path which is too long was not found, as for a file that has gone."""
    manifest = Checkout(project.write({"tests/test_a.py": ""}).root).manifest(Scope())
    (tmp_path / "tree").mkdir()
    monkeypatch.setattr(type(tmp_path), "mkdir", lambda *_, **__: None)
    with pytest.raises(FileNotFoundError):
        snapshot.sync(project.root, manifest, tmp_path / "tree", tmp_path / "stamps")


@pytest.mark.posix("it is the way of macOS")
@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_with_no_procfs_ps_finds_a_process_that_left_its_group(tmp_path, wait_until, ending):
    import psutil

    assert shutil.which("/bin/ps")
    stray = "import subprocess as s; print(s.Popen(['sleep', '300'], start_new_session=True).pid, flush=True)"
    stray += "; import time; time.sleep(300)" if ending == "kill" else ""
    code = f"""
import os, sys
from noxrig.system import process_group, processes
process_group.HAS_PROC = False
env = {{**os.environ, processes.OWNER: {processes.owner_tag(tmp_path)!r}}}
processes.run(processes.Command([sys.executable, "-c", {stray!r}], ".", env), lambda said: os.write(1, said))
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as runner:
        pid = int(runner.stdout.readline())
        if ending == "kill":
            runner.kill()

    def has_ended():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended, seconds=30)
