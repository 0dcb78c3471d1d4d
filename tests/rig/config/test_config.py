import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noxrig import config
from noxrig.config import shell_words
from noxrig.config.job import Device, Job
from noxrig.errors import UsageError
from noxrig.machine.python_versions import Python

CLEAN = """\
python: ["3.10", "3.13t", pypy3.11]
jobs:
  unit:
    command: pytest -k "a or b"
    env: {LEVEL: 010, "ON": yes}
    device: gpu
    memory: 1g
"""


def parse(text, root):
    return config.parse(root, text if isinstance(text, bytes) else text.encode())


def test_values_stay_as_typed(tmp_path):
    job = parse(CLEAN, tmp_path).jobs["unit"]
    assert [str(python) for python in job.python] == ["3.10", "3.13t", "pypy3.11"]
    assert job.command == (("pytest", "-k", "a or b"),)
    assert job.env == {"LEVEL": "010", "ON": "yes"}
    assert (job.device, job.memory) == (Device.GPU, 1 << 30)


def test_an_unquoted_3_10_is_not_3_1(tmp_path):
    assert parse("python: [3.10]", tmp_path).jobs["test"].python == (Python(10),)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("---\n# a comment\n\n" + CLEAN.replace("\n", "  \n\n")).encode(),
        CLEAN.replace("device: gpu", "Device: GPU").replace("1g", "1 GB").encode(),
    ],
)
def test_a_file_as_users_save_it_reads_the_same(tmp_path, saved):
    assert parse(saved, tmp_path).jobs == parse(CLEAN, tmp_path).jobs


def test_top_level_keys_are_defaults_and_a_job_replaces_them_whole(tmp_path):
    jobs = parse("env: {A: 1}\nretries: 2\njobs:\n  a:\n  b: {env: {B: 2}}", tmp_path).jobs
    assert jobs == {"a": Job("a", env={"A": "1"}, retries=2), "b": Job("b", env={"B": "2"}, retries=2)}


def test_anchors_and_merges_work(tmp_path):
    jobs = parse("jobs:\n  a: &a {retries: 1, timeout: 5}\n  b: {<<: *a, timeout: 9}", tmp_path).jobs
    assert jobs["b"] == Job("b", retries=1, timeout=9)


def test_an_empty_file_has_the_default_job(tmp_path):
    assert parse("# nothing\n", tmp_path).jobs == {"test": Job("test")}


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("\npyhton: 3.12", 2, "did you mean `python`"),
        ("jobs:\n  a:\n    comand: x", 3, "did you mean `command`"),
        ("python:\n- 3.12\n- 3.1", 3, "did you mean `3.10`"),
        ("python: 3.12.1", 1, "did you mean `3.12`"),
        ("python: py311", 1, "did you mean `3.11`"),
        ("python: 2.7", 1, "from 3.8 on"),
        ("python: []", 1, "is empty"),
        ("timeout: soon", 1, "timeout: 600"),
        ("timeout: 0", 1, "positive"),
        ("retries: -1", 1, "whole number"),
        ("cache: maybe", 1, "true or false"),
        ("tier: nightley", 1, "did you mean `nightly`"),
        ("memory: lots", 1, "8g"),
        ("env: [A]", 1, "a mapping"),
        ("jobs: [a]", 1, "a mapping"),
        ("- a", 1, "a mapping"),
        ("command: [pytest, -x]", 1, "whole command"),
        ("command: ruff check && pytest", 1, "no shell"),
        ("command: |\n  ruff check\n  pytest", 1, "no shell"),
        ("command: pytest 'a", 1, "close the quote"),
        ("inputs: [../other]", 1, "outside the project"),
        ("project: nowhere", 1, "no pyproject.toml"),
        ("requirements: absent.in", 1, "no file `absent.in`"),
        ("retries: 1\nretries: 2", 2, "twice"),
        ("jobs:\n  ../a: {}", 2, "cannot name a job"),
        ("jobs:\n  a: {needs: [bb]}\n  bbb:", 2, "did you mean `bbb`"),
        ("jobs:\n  a: {needs: b}\n  b: {needs: a}", 2, "a -> b -> a"),
        ("services: {db: {ready: x}}", 1, "no image"),
        ("jobs:\n\ta: {}", 2, "indent with spaces"),
        ("retries: 1\n---\nretries: 2", 3, "second YAML document"),
    ],
)
def test_a_mistake_names_its_line_and_the_fix(tmp_path, text, line, said):
    with pytest.raises(UsageError) as caught:
        parse(text, tmp_path)
    assert caught.value.message.startswith(f"ci/rig.yaml:{line}: ")
    assert said in f"{caught.value.message} {caught.value.hint}"


def test_shell_operators_in_quotes_are_text(tmp_path):
    assert parse("command: sh -c 'a && b'", tmp_path).jobs["test"].command == (("sh", "-c", "a && b"),)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("#" * (1 << 20) + "\n", "1 MiB"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)), "aliases"),
        ("env: " + "[" * 200_000, "nest"),
        ("env: &a [*a]", "no earlier anchor"),
        (b"python: \xff\xfe\xfa", "UTF-8"),
    ],
    ids=["size", "aliases", "depth", "recursion", "bytes"],
)
def test_oversized_or_exploding_files_are_refused(tmp_path, text, said):
    with pytest.raises(UsageError) as caught:
        parse(text, tmp_path)
    assert said in f"{caught.value.message} {caught.value.hint}"


def test_the_command_line_exits_2_with_the_line(project):
    done = project.config("jobs:\n  a:\n    pythn: 3.12\n").run("test", expect=2)
    assert done.err == "error: ci/rig.yaml:3: unknown key `pythn`\nhint: did you mean `python`?\n"


def test_the_root_is_found_from_a_subfolder(project):
    project.config("python: [3.12]").package(folder="sub")
    assert list(project.run("list", "--json", cwd="sub/pkg").cells) == ["test-3.12"]


def test_a_misnamed_file_is_not_passed_over(project):
    assert "mv ci/rig.yml ci/rig.yaml" in project.write({"ci/rig.yml": ""}).run("list", expect=2).err


@pytest.mark.parametrize(
    "line",
    ["command:\xa0pytest", "command: pytest\xa0-q", "\xa0\xa0timeout: 5", "env:\u202f{A: b}", "-\xa0a"],
)
def test_a_no_break_space_is_named_on_its_own_line(tmp_path, line):
    with pytest.raises(UsageError, match=r"rig.yaml:2: .*no-break space"):
        config.parse(tmp_path, f"cache: true\n{line}\nretries: 1\n".encode())


def test_a_no_break_space_in_a_value_or_a_comment_is_kept(tmp_path):
    text = "# a:\xa0b\ncommand: python a.py '1\xa0-' 2\xa0km\nenv: {A: x\xa0y}"
    job = config.parse(tmp_path, text.encode()).jobs["test"]
    assert (job.command, job.env) == ((("python", "a.py", "1\xa0-", "2\xa0km"),), {"A": "x\xa0y"})


@given(st.text("a \t\n'\"\\#\xa0$"))
def test_a_command_is_split_as_by_shlex(text):
    def outcome(split):
        try:
            return split(text)
        except ValueError:
            return None

    assert outcome(lambda text: shell_words.split(text, windows=False)) == outcome(shlex.split)
