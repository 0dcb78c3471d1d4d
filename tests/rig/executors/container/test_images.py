"""Default images, Dockerfiles, and the faults of images and engines."""

import hashlib
import json
import os
import signal
import socket
import uuid
from pathlib import Path

import pytest

from noxrig import config
from noxrig.executors.container import dockerfile
from noxrig.machine.python_versions import Python
from noxrig.workspace import Workspace

DOCKERFILE = """
ARG PYTHON
FROM rig-test/python:${PYTHON}
COPY tools/ /usr/local/bin/
ENV FROM_IMAGE=yes PYTHONPATH=/usr/local/bin
"""


def test_with_no_configuration_the_default_image_is_used(project, engine):
    name = f"python:{project.python}-slim"
    absent = not engine.images(name)
    if absent:
        engine.tag(f"rig-test/python:{project.python}", name)
    try:
        project.write({"test_it.py": "def test_it(): pass"})
        cell = project.test("--executor", "docker", "--python", project.python).cell
        assert (cell["tests"]["passed"], cell["image"]) == (1, engine.inspect_image(name)["Id"])
    finally:
        if absent:
            engine.remove_image(name)


def test_a_dockerfile_is_built_again_only_when_its_inputs_change(boxed, built_images):
    def run(*words, expect=0):
        done = boxed.test(*words, expect=expect)
        built_images.add(done.cell["image"])
        return "building ci/Dockerfile" in done.err, done.cell

    def tool(name, text):
        (boxed.write({f"tools/{name}": text}).root / "tools" / name).chmod(0o755)

    check = "import os; assert os.environ['FROM_IMAGE'] == 'yes' and 'PYTHONPATH' not in os.environ"
    test = "{command: [python check.py, native, sh -c '! mypy']}"
    jobs = f"jobs: {{test: {test}, borrower: {{command: linter, tier: nightly}}}}"
    boxed.write({"ci/Dockerfile": DOCKERFILE}).script(check, f"image: ci/Dockerfile\n{jobs}")
    tool("native", f"#!/bin/sh\n# {uuid.uuid4()}\n")
    tool("linter", "#!/usr/local/bin/python3\n")
    tool("mypy", "#!/usr/local/bin/python3\n")
    boxed.write({".dockerignore": "**/notes"})
    assert run()[0]
    boxed.write({"unrelated.txt": "", "tools/deep/notes/ignored.txt": ""})
    built, cell = run("borrower", expect=1)
    assert not built
    assert cell["reason"].startswith("linter is not in its lock")
    tool("native", f"#!/bin/sh\nexit 7 # {uuid.uuid4()}\n")
    built, cell = run(expect=1)
    assert (built, cell["reason"]) == (True, "`native` exited with 7")


@pytest.mark.parametrize(
    ("steps", "said"),
    [("RUN echo the cause; exit 4", "\n  the cause\n"), ("FLY away", "FLY"), ("COPY absent /", "absent")],
)
def test_a_failing_dockerfile_is_exit_1_with_its_cause(boxed, steps, said):
    boxed.write({"Dockerfile": f"FROM rig-test/python:{{python}}\n{steps}\n"}).script("", "image: Dockerfile")
    reason = boxed.test(expect=1).cell["reason"]
    assert reason.startswith("could not build Dockerfile:")
    assert said in reason


def test_an_image_without_the_cells_python_is_exit_3(boxed):
    boxed.config("python: 3.9\nproject: null\nrequirements: []\nimage: rig-test/python:3.12")
    reason = boxed.test(expect=3).cell["reason"]
    assert reason == "the image rig-test/python:3.12 has no Python 3.9: its `python3` is 3.12"


@pytest.mark.posix("noxrig starts no container there")
def test_with_no_engine_a_required_cell_is_exit_3_and_an_optional_one_is_skipped(project):
    project.script("", "executor: docker\njobs: {may: {optional: true}, must: {}}")
    may, must = project.test(expect=3, env={"DOCKER_HOST": f"unix://{project.root}/s"}).json["cells"]
    assert (may["status"], must["status"]) == ("skipped", "error")
    assert must["reason"].startswith(f"no container engine answers at unix://{project.root}/s: ")
    assert "Traceback" not in must["reason"]
    assert "--executor host" in must["hint"]


@pytest.mark.parametrize(
    ("image", "said"),
    [
        ("ci/gone.Dockerfile", "there is no Dockerfile"),
        ("Two Words", "neither an image's name nor a file"),
        ("ci/box", "write `image: ci/box/Dockerfile`"),
    ],
)
@pytest.mark.posix("noxrig starts no container there")
def test_an_image_that_can_be_neither_a_name_nor_a_file_is_exit_2(project, image, said):
    project.write({"ci/box/Dockerfile": ""}).script("", f"executor: docker\nimage: {image}")
    assert said in project.run("test", expect=2, env={"DOCKER_HOST": f"unix://{project.root}/s"}).err


def test_the_engine_is_that_of_the_current_docker_context(boxed):
    meta = {"Name": "mine", "Metadata": {}, "Endpoints": {"docker": {"Host": os.environ["DOCKER_HOST"]}}}
    boxed.script("").write(
        {
            "docker/config.json": '{"currentContext": "mine"}',
            f"docker/contexts/meta/{hashlib.sha256(b'mine').hexdigest()}/meta.json": json.dumps(meta),
        }
    )
    env = {"DOCKER_HOST": None, "DOCKER_CONTEXT": None, "DOCKER_CONFIG": str(boxed.root / "docker")}
    boxed.test(env=env)
    assert "no Docker context `gone`" in boxed.test(expect=3, env={**env, "DOCKER_CONTEXT": "gone"}).out


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ('{"credsStore": "absent"}', "the credential helper failed: docker-credential-absent"),
        ('{"auths": {"registry.invalid": {"auth": "YWJj"}}}', "config.json is damaged"),
        ("[]", "config.json is damaged"),
    ],
)
def test_a_fault_in_the_users_logins_is_exit_3_and_not_blamed_on_the_engine(boxed, settings, said):
    boxed.write({"Dockerfile": "FROM rig-test/python:HERE\nRUN false", "../settings/config.json": settings})
    assert said in boxed.script("", "image: Dockerfile").test(expect=3).cell["reason"]


@pytest.mark.posix("noxrig starts no container there")
def test_an_engine_that_never_answers_can_be_interrupted(project, tmp_path_factory):
    path = tmp_path_factory.mktemp("silent") / "s"
    project.script("", "executor: docker\nimage: any").run("lock")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        server.settimeout(60)
        with project.start("test", env={"DOCKER_HOST": f"unix://{path}"}) as process:
            server.accept()[0].close()  # the look without the SDK
            with server.accept()[0]:
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == 130


@pytest.fixture
def read(project, monkeypatch):
    monkeypatch.chdir(project.script("").root)

    def read(text, path="ci/Dockerfile"):
        project.write({path: text})
        return dockerfile.read(Workspace(config.load()).checkout, path, Python(12))

    return read


def test_a_recipe_finds_every_base_and_copied_file_however_it_is_saved(project, read):
    project.write(dict.fromkeys(["a b.txt", "req-3.12.txt", "src/deep/x.py", "other.txt", "made.bin"], ""))
    project.write({".gitignore": "made.bin"})
    text = (
        '# FROM commented\nARG PYTHON=3.9\nARG KIND="slim"\n'
        "from --platform=linux/amd64 python:$PYTHON-${KIND} AS First\n"
        'copy --chown=1:1 ["a b.txt", "/"]\nADD req-${PYTHON}.txt \\\n# why\n\n  ./src /made.bin /app/\n'
        "FROM first\nCOPY --from=0 other.txt /\nCOPY --from=tools:1 other.txt /\nFROM ${UNSET:-debian}\n"
    )
    clean = read(text)
    assert clean.bases == ["python:3.12-slim", "tools:1", "debian"]
    assert set(clean.files) == {"a b.txt", "req-3.12.txt", "src/deep/x.py", "made.bin"}
    assert read(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()).tag(["id"]) == clean.tag(["id"])
    assert clean.tag(["a newer base"]) != clean.tag(["id"])


@pytest.mark.posix("noxrig starts no container there")
def test_a_recipe_holds_what_the_engine_would_copy_and_no_more(project, read):
    names = "a.py src/b.py src/Keep.md src/keep.md src/x/y/keys/id src/docs/c src/docs/d real.txt".split()
    project.write(dict.fromkeys(names, ""))
    project.write({".dockerignore": "# a note\n**/keys\n/src/docs/\n! src/docs/d\nsrc/[k]eep.m?\nb.py\n"})
    (project.root / "link.txt").symlink_to("real.txt")
    assert set(read("FROM scratch\nCOPY ?.py link.txt /").files) == {"a.py", "link.txt", "real.txt"}
    assert set(read("FROM scratch\nCOPY src /").files) == {"src/b.py", "src/Keep.md", "src/docs/d"}
    assert "src/b.py" in read("FROM scratch\nARG NAME\nCOPY ${NAME}.py /").files


def test_a_dockerfile_may_copy_the_files_beside_it(project, read):
    project.write({"ci/beside.txt": ""})
    assert read("FROM scratch\nCOPY beside.txt /").context == project.root / "ci"
    assert read("FROM scratch\nCOPY ci/beside.txt /").context == project.root


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_the_shipped_dockerfiles_follow_the_cells_python(read, name):
    recipe = read((Path(__file__).parents[4] / f"ci/containers/{name}.Dockerfile").read_text())
    assert recipe.bases[0].startswith("python:3.12-slim")
    assert not recipe.files


def test_empty_folders_are_copied(boxed, built_images):
    steps = "COPY empty /a\nCOPY tree /b\nCOPY logs /c\nCOPY sp*e /d\n"
    files = {
        "tree/file": "",
        "logs/ignored": "",
        ".dockerignore": "logs/*\n**/left-out",
        ".gitignore": "build",
    }
    boxed.write({"Dockerfile": f"FROM rig-test/python:{{python}}\n{steps}", **files})
    for name in ("empty", "tree/x/y", "tree/left-out", "tree/build/z", "spare/inner"):
        (boxed.root / name).mkdir(parents=True)
    check = "import os; print('has', *sorted(top for n in 'abcd' for top, _, _ in os.walk('/' + n)))"
    done = boxed.script(check, "image: Dockerfile").commit().test()
    built_images.add(done.cell["image"])
    assert "has /a /b /b/x /b/x/y /c /d /d/inner\n" in done.err


@pytest.mark.parametrize("in_git", [False, True])
def test_an_empty_folder_is_an_input_of_the_image_and_a_tools_folder_is_not(project, in_git):
    def inputs():
        return dockerfile.read(Workspace(config.load(project.root)).checkout, "Dockerfile", Python(12))

    project.write({"Dockerfile": "FROM a\nCOPY . /app", ".gitignore": "out", "out/deep/file": ""})
    before = (project.commit() if in_git else project) and inputs()
    for name in (".venv/lib", ".noxrig/cells", "__pycache__"):
        (project.root / name).mkdir(parents=True, exist_ok=True)
    assert inputs().tag([]) == before.tag([])
    (project.root / "uploads").mkdir()
    assert inputs().files.keys() - before.files.keys() == {"uploads"}
    assert inputs().tag([]) != before.tag([])
