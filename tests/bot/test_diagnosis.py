"""The default rules and the field readers, on whole reports."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from noxrig_bot.diagnosis import diagnose
from noxrig_bot.settings import RulesFile

REPORTS = yaml.safe_load(Path(__file__).with_name("reports.yaml").read_text(encoding="utf-8"))
SHORT_REPORTS = yaml.safe_load(Path(__file__).with_name("short_reports.yaml").read_text(encoding="utf-8"))
DESCRIBED = yaml.safe_load(Path(__file__).with_name("described_reports.yaml").read_text(encoding="utf-8"))
DESCRIPTIONS = yaml.safe_load(Path(__file__).with_name("short_descriptions.yaml").read_text(encoding="utf-8"))
TENSORFLOW = RulesFile("rules.yaml", b"product: tensorflow").settings("o/r")
DUMP = {
    "schema": 1,
    "python": {"version": "3.12.1"},
    "os": {"system": "darwin"},
    "gpus": [],
    "packages": {"tensorflow-addons": "0.9", "tensorflow_cpu": "2.21.0"},
    "variables": {"PATH": "/usr/local/cuda-11.2/bin"},
    "cuda": {"toolkit": "12.4", "driver": "12.8"},
}


def answer(title, body):
    diagnosis = diagnose(title, body, TENSORFLOW)
    fields = " ".join(value or "-" for value in diagnosis.fields.as_dict().values())
    return diagnosis.cause and diagnosis.cause.rule.id, fields


def env_block(dump):
    return (
        f"<details><summary>noxrig env</summary>\n\n```json\n{json.dumps(dump, indent=2)}\n```\n\n</details>"
    )


SAVED_AS = {
    "typed": lambda body: body,
    "with a BOM and CRLF": lambda body: "\ufeff" + body.replace("\n", "\r\n"),
    "quoted": lambda body: "\n".join(f"> {line}" for line in body.split("\n")),
    "by a word processor": lambda body: body.replace(" ", "\u00a0").replace("n't", "n\u2019t"),
}


@pytest.mark.parametrize("report", REPORTS, ids=lambda report: report["title"])
def test_a_report_gets_its_cause_and_fields_however_it_is_saved(report):
    for how, save in SAVED_AS.items():
        assert answer(report["title"], save(report["body"])) == (report["cause"], report["fields"]), how


@pytest.mark.parametrize("cause", SHORT_REPORTS)
def test_a_fault_is_told_from_its_lookalikes(cause):
    given = {report: answer(*report.split("\n", 1))[0] or "none" for report in SHORT_REPORTS[cause]}
    assert {report: wrong for report, wrong in given.items() if wrong != cause} == {}


# "Illegal instruction" is the whole of its error, so a report that names it has quoted it.
UNQUOTED = [report for report in DESCRIBED if report["cause"] and "illegal instruction" not in report["body"]]
TEMPLATE = """<em>Please make sure that this is no feature request and no question on performance.</em>

- Bazel version (if compiling from source):

### What happened?

{}

### Logs

_No response_"""


@pytest.mark.parametrize("report", DESCRIBED, ids=lambda report: report["source"])
def test_an_error_in_the_reporters_own_words_is_recognised(report):
    forms = {**SAVED_AS, "wrapped": lambda body: textwrap.fill(body, 72), "in a template": TEMPLATE.format}
    given = {how: answer(report["title"], save(report["body"]))[0] for how, save in forms.items()}
    assert given == dict.fromkeys(forms, report["cause"])


def test_the_held_out_reports_get_no_wrong_answer_and_most_get_their_cause():
    reports = yaml.safe_load(Path(__file__).with_name("held_out_reports.yaml").read_text(encoding="utf-8"))
    given = [(answer(report["title"], report["body"])[0], report["cause"]) for report in reports]
    assert [pair for pair in given if pair[0] not in (None, pair[1])] == []
    found = [cause == truth for cause, truth in given if truth]
    assert sum(found) >= 0.85 * len(found) > 0


@pytest.mark.parametrize("cause", DESCRIPTIONS)
def test_a_description_is_told_from_other_uses_of_its_words(cause):
    reports = [item for report in DESCRIPTIONS[cause] for item in report.items()]
    given = {body: answer(title, body)[0] or "none" for title, body in reports}
    assert {body: wrong for body, wrong in given.items() if wrong != cause} == {}


@pytest.mark.parametrize("report", UNQUOTED, ids=lambda report: report["source"])
def test_a_quoted_traceback_outranks_a_description(report):
    assert answer(report["title"], f"{report['body']}\n\nKeyError: 'accuracy'")[0] is None


@pytest.mark.parametrize(
    ("body", "fields"),
    [
        ("nvidia-smi reports\ndriver version 446.14 cuda version 11.0", "- - - -"),
        ("Driver Version: 535.1, CUDA Version: 12.2\nnvcc: release 11.8", "- - - 11.8"),
        ("CUDA/cuDNN version: 8.1/11.2", "- - - 11.2"),
        ("CUDA/cuDNN version: 9.0/7.1", "- - - 9.0"),
        ("I use Arch, with tensorflow-gpu (version 2.3.0)", "linux - 2.3.0 -"),
        ("Arch: x86_64", "- - - -"),
        ("On Big Sur I ran pip install tensorflow[and-cuda]==2.16.1", "macos - 2.16.1 -"),
        ("windows laptop, Tensorflow r1.15", "windows - 1.15 -"),
        ('File "E:/proj/train.py", line 3', "windows - - -"),
        ("- TensorFlow version and how it was installed (source or binary): 2.5.0, pip", "- - 2.5.0 -"),
        ('The output of `python -c "print(tensorflow.__version__)"`: 0.9.0', "- - 0.9.0 -"),
    ],
)
def test_a_field_is_read_as_people_write_it(body, fields):
    assert answer("", body) == (None, fields)


def test_the_shared_reports_meet_the_bar(shared, tmp_path):
    folder = shared / "triage"
    rules = RulesFile.read(folder / "rules.yaml").settings("o/r")
    with (tmp_path / "answers.jsonl").open("w") as out:
        for row in map(json.loads, (folder / "reports.jsonl").read_bytes().splitlines()):
            found = diagnose(row["title"], row["body"], rules)
            print(
                json.dumps({"cause": found.cause and found.cause.rule.id, "fields": found.fields.as_dict()}),
                file=out,
            )
    command = [sys.executable, folder / "score.py", folder / "reports.jsonl", out.name]
    scored = subprocess.run(command, capture_output=True, text=True)
    assert scored.returncode == 0, scored.stdout


@pytest.mark.parametrize("how", SAVED_AS)
def test_an_env_block_outranks_what_was_typed(how):
    body = SAVED_AS[how](f"Python version: 3.9, on Windows\n\n{env_block(DUMP)}")
    assert answer("", body) == (None, "macos 3.12 2.21.0 12.4")


def test_an_env_block_is_not_taken_for_the_reporters_words():
    assert answer("", f"The converter runs out of memory.\n{env_block(DUMP)}")[0] is None


@pytest.mark.parametrize(("flags", "cause"), [("sse4_2", "cpu_avx"), ("avx2", None)])
def test_an_illegal_instruction_is_not_blamed_on_avx_that_an_env_block_shows(flags, cause):
    dump = f'{{\n  "schema": 1,\n  "python": {{}},\n  "cpu": {{"flags": ["fpu", "{flags}"]}}\n}}'
    assert answer("", f"Illegal instruction (core dumped)\n{dump}")[0] == cause


def test_the_drivers_cuda_in_an_env_block_is_not_the_installed_one():
    dump = {**DUMP, "cuda": {"toolkit": None, "driver": "12.8"}}
    assert answer("", env_block(dump)) == (None, "macos 3.12 2.21.0 -")


@pytest.mark.parametrize(
    "dump", [{**DUMP, "python": [], "os": 3, "packages": None, "cuda": "x"}, {"a": [[]]}]
)
def test_a_damaged_env_block_leaves_the_rest_readable(dump):
    assert answer("", f"{env_block(dump)}\nOS: Fedora") == (None, "linux - - -")


def test_the_error_at_the_end_of_an_overlong_log_is_found():
    body = "OS: Fedora\n" + "step done\n" * 20_000 + "AttributeError: _ARRAY_API not found"
    assert answer("", body) == ("numpy_abi", "linux - - -")


def test_a_terminals_colours_do_not_hide_an_error():
    assert (
        answer("", "\x1b[31mImportError\x1b[0m: libcuda.so.1: cannot open shared object file")[0]
        == "cuda_libs"
    )


FRAGMENTS = st.sampled_from(
    ["### ", "OS", "Python ", "version", ":", "\n", "3.", "1", "<!--", "-->", '{"a', "\ud800"]
)


@settings(max_examples=150)
@given(st.lists(FRAGMENTS | st.text(max_size=5), max_size=30).map("".join))
def test_any_text_gives_fields_of_a_known_shape(body):
    fields = diagnose(body, body, TENSORFLOW).fields
    assert fields.os in (None, "linux", "windows", "macos")
    assert all(value.replace(".", "").isdecimal() for value in (fields.python, fields.cuda) if value)
