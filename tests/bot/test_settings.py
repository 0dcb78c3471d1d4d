"""Rules files: what they can say, how they are checked, and TensorFlow's own format."""

import codecs

import pytest

SETUP = "OS: Fedora\nPython: 3.12\nwidget 1.4\n"
LOCKED = """
rules:
  locked:
    match: 'database is locked'
    unless_line: retrying
    unless: 'disk is full'
    fields: {os: [linux, macos], version: '<2'}
    comment: '{{ product }} {{ version }} cannot share a database.'
    labels: [storage]
    assignees: '@ana'
"""
TENSORFLOW = """
assignees: [ana, ben]
compiler_assignees: [cam]
filesystem_path: [tensorflow/c/experimental/filesystem]
security_path: [tensorflow/security]
segfault_memory: [segfault, memory leaks]
filesystem_security_assignee: [dee]
tflite_micro_path: [tensorflow/lite/micro]
tflite_micro_comment: >
   Thanks for the {{ micro }} change.
cuda_comment: >
   Check the table, and {% your %PATH%.
windows_comment: >
   Lift the path limit.
"""


@pytest.fixture
def triage(cli, opened):
    def run(body, rules, *words, event=None):
        ran = cli("triage", "--dry-run", "--json", *words, event=event or opened(body), rules=rules)
        assert ran.status == 0, ran.err
        ran.json["did"] = [
            action.get("label") or action.get("login")
            for action in ran.json["actions"]
            if "body" not in action
        ]
        ran.json["said"] = "".join(action.get("body", "") for action in ran.json["actions"])
        return ran.json

    return run


@pytest.mark.parametrize("name", ["locked", "sqlite3", "Locked", "db-lock"])
def test_a_term_of_any_name_is_filled_in(triage, name):
    rules = f"terms: {{{name}: is locked}}\nrules: {{busy: {{match: 'database {{{name}}}'}}}}"
    assert triage("The database is locked", rules)["cause"] == "busy"


def test_a_term_that_no_pattern_could_name_is_refused(cli):
    ran = cli("check", rules="terms: {64bit: x64}")
    assert (ran.status, "`64bit` cannot be a term's name" in ran.err) == (2, True)


def test_a_projects_rule_answers_before_the_defaults(triage):
    answer = triage(SETUP + "CUDA out of memory, and the Database is locked", LOCKED)
    assert (answer["cause"], answer["did"]) == ("locked", ["storage", "os:linux", "ana"])
    assert "widget 1.4 cannot share a database." in answer["said"]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (SETUP, "no line matches"),
        (SETUP + "database is locked, retrying", "`unless_line` excludes each such line"),
        (SETUP + "database is locked\nThe disk is full.", "`unless` found: The disk is full."),
        ("OS: Windows\nwidget 1.4\ndatabase is locked", "os is windows"),
        ("OS: Fedora\nwidget 2.1\ndatabase is locked", "version is 2.1"),
        ("OS: Fedora\ndatabase is locked", "version is missing"),
    ],
)
def test_a_rule_that_does_not_match_says_why(triage, body, why):
    answer = triage(body, LOCKED)
    assert answer["cause"] is None
    assert answer["rules"][0]["why"].endswith(why)


def test_tested_versions_are_read_as_written_and_reach_rules_and_comments(triage):
    rules = (
        "tested: {python: [3.10, 3.11], cuda: 12.4}\nrules: {old: {fields: {cuda: untested, os: missing}}}"
    )
    assert [triage(body, rules)["cause"] for body in ("CUDA 11.8", "CUDA 12.4", "")] == ["old", None, None]
    answer = triage("I can't install widget on Python 3.1.", rules)
    assert "tested on Python 3.10, 3.11, and your report names Python 3.1." in answer["said"]
    assert triage("I can't install widget on Python 3.10.", rules)["cause"] is None


def test_a_default_rule_can_be_reworded_replaced_or_turned_off(triage):
    oom = "CUDA out of memory"
    reworded = triage(oom, "rules: {gpu_oom: {comment: Buy more.}}")
    assert ("Buy more." in reworded["said"], reworded["did"][0]) == (True, "gpu")
    for rules in ("rules: {gpu_oom: off}", "default_rules: false", "rules: {gpu_oom: {match: full}}"):
        assert triage(oom, rules)["cause"] is None


def test_what_is_asked_for_is_a_setting(triage):
    answer = triage(
        "wdg 1.4", "aliases: wdg\nask: {fields: [cuda, version], command: widget info, label: needs-info}"
    )
    assert answer["did"] == ["needs-info"]
    assert "your CUDA version**" in answer["said"]
    assert "```sh\nwidget info\n```" in answer["said"]
    assert triage("", "ask: {fields: []}")["actions"] == []
    assert triage("### Issue type\n\nFeature Request\n\nAdd a flag.", "")["actions"] == []


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + LOCKED.replace("\n", "\r\n").encode(),
        LOCKED.encode("utf-16"),
        LOCKED.replace("database is", "database\u00a0is").encode(),
        f"# Ours.\n---\n{LOCKED}\n\ncomponents:\nassignees:\n".encode(),
    ],
    ids=["BOM and CRLF", "UTF-16", "a pasted pattern", "comments and empty keys"],
)
def test_a_file_reads_the_same_however_it_is_saved(triage, saved):
    assert triage(SETUP + "database is locked", saved) == triage(SETUP + "database is locked", LOCKED)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("product: a\nasignees: [b]", ":2: unknown key `asignees`\nhint: did you mean `assignees`?"),
        ("product: a\nproduct: b", ":2: `product` is given twice"),
        ("- a", ":1: `the file` must be a mapping"),
        ("rules:\n\ta: b", ":2: not valid YAML"),
        (b"product: caf\xe9 x", "not UTF-8"),
        ("a: " + "[" * 30, "nested more than 20 deep"),
        ("#" * (2**20 + 1), "larger than 1 MiB"),
        ("schema: 2", "reads `schema: 1` only"),
        ("assignees: ana, ben", "`ana, ben` is not a user name"),
        ("tested: {python: 3.12.1}", "not a major.minor version"),
        ("sweep: {mark_after_days: -1}", "number of days"),
        ("rules:\n  a:\n    match: '(?<!x)y'", ":3: `match` is not a valid pattern"),
        ("rules: {a: {match: '{gpus}'}}", "unknown term `gpus`\nhint: did you mean `gpu`?"),
        ("rules: {a: {comment: Hello.}}", "would match every report"),
        ("rules: {a: {match: x, cases: [{match: y}]}}", "more than one `match`"),
        ("rules: {a: {fields: {os: ubuntu}}}", "unknown system `ubuntu`"),
        ("rules: {a: {fields: {python: new}}}", "not a version or a range"),
        ("rules: {a: {match: x, comment: '{{ body }}'}}", "uses `body`, which is not defined"),
        ("rules: {a: {match: x, comment: '{% if %}'}}", "not a valid template"),
        ("rules: {a: {match: x, comment: '{{ os.nope }}'}}", "cannot be rendered"),
        ("rules: {'a -->': {match: x}}", "cannot be a rule's id"),
        ("rules: {gpu_om: off}", "did you mean `gpu_oom`?"),
        ("lite_assignees: [a]", "add `lite_path`"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_wrong_file_is_refused_with_its_line(cli, rules, message):
    ran = cli("check", rules=rules)
    assert ran.status == 2
    assert ran.err.startswith("error: rules.yaml")
    assert message in ran.err


@pytest.mark.parametrize(
    ("rules", "hint"),
    [
        ("```yaml\nproduct: widget\n```\n", "remove the ``` lines"),
        ("ask:\n\tlabel: waiting\n", "not tabs"),
        ("product:\u00a0widget\n", "non-breaking spaces"),
        ("product:\u00a0widget\nask: {label: waiting}\n", "non-breaking spaces"),
        ("ask:\n  label:\u00a0waiting\n", "non-breaking spaces"),
    ],
)
def test_a_file_that_pasting_has_damaged_is_refused_with_the_cause(cli, rules, hint):
    ran = cli("check", rules=rules)
    assert (ran.status, hint in ran.err) == (2, True)


def test_a_product_in_full_width_letters_is_found_in_reports(cli, opened):
    ran = cli("triage", "--dry-run", "--json", event=opened("jax 0.4.1"), rules="product: \uff4a\uff41\uff58")
    assert ran.json["fields"]["version"] == "0.4.1"


def test_the_default_rules_pass_their_own_examples(cli):
    ran = cli("check", "--json")
    assert ran.status == 0
    assert {rule["id"] for rule in ran.json["rules"] if rule["examples"] >= 4} == {
        *("cuda_libs", "cpu_avx", "windows_dll", "windows_long_path"),
        *("python_unsupported", "numpy_abi", "gpu_oom"),
    }


def test_check_fails_on_each_kind_of_wrong_example(cli):
    rules = "rules:\n  greedy:\n    match: memory\n    examples: [disk]\n    counterexamples: [a memory]"
    ran = cli("check", rules=rules)
    assert ran.status == 1
    assert "rules.yaml:4: this example does not match" in ran.out
    assert "rules.yaml:5: this counterexample matches" in ran.out
    assert "`greedy` comes first and takes this example" in ran.out


def test_tensorflows_comments_are_used_as_they_are(triage):
    answer = triage("TF 2.4\nImportError: libcuda.so.1: cannot open shared object file", TENSORFLOW)
    assert (answer["cause"], answer["fields"]["version"], answer["did"][-1]) == (
        "cuda_libs",
        "2.4",
        "awaiting-response",
    )
    assert "Check the table, and {% your %PATH%." in answer["said"]
    assert "ben" in answer["did"]
    assert (
        "Lift the path limit."
        in triage("[WinError 206] The filename or extension is too long", TENSORFLOW)["said"]
    )
    assert "dee" in triage("A memory leak in the reader", TENSORFLOW)["did"]


@pytest.mark.parametrize(
    ("path", "assignee", "said"),
    [
        ("tensorflow/compiler/xla/a.cc", "cam", False),
        ("tensorflow/security/README.md", "dee", False),
        ("tensorflow/c/experimental/filesystem/a.cc", "dee", False),
        ("tensorflow/lite/micro/a.cc", "ana", True),
    ],
)
def test_tensorflows_paths_route_pull_requests(triage, path, assignee, said):
    answer = triage("", TENSORFLOW, "--changed", path, event={"pull_request": {"number": 2}})
    assert (answer["did"], "{{ micro }}" in answer["said"]) == ([assignee], said)
