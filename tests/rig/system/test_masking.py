"""A secret that a cell is given reaches no log or report."""

import base64
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noxrig.system import masking
from noxrig.system.logs import Rewriter


def test_a_secret_reaches_no_log_report_or_state_but_still_counts_in_the_key(project):
    project.write({"test_a.py": "import os\ndef test_it():\n    assert not print(os.environ['MY_TOKEN'])"})
    project.config("python: HERE\npass_env: MY_TOKEN\ncommand: pytest -o junit_logging=all -rP")
    done = project.test(env={"MY_TOKEN": "made<up>&first"})
    assert "***" in project.read(done.cell["log"])
    assert "***" in project.read(done.cell["junit"])
    assert b"first" not in done.text.encode() + project.read(done.cell["junit"]).encode()
    assert b"made<up>" not in project.state_bytes()
    assert project.test(env={"MY_TOKEN": "made<up>&first"}).cell["cached"]
    assert not project.test(env={"MY_TOKEN": "made-up-second"}).cell["cached"]


@given(st.lists(st.text("abc", min_size=1, max_size=4), max_size=3), st.lists(st.text("abc", max_size=5)))
def test_a_stream_is_rewritten_the_same_however_it_is_cut(olds, chunks):
    replacements = {old: f"<{len(old)}>" for old in olds}
    rewriter = Rewriter(replacements)
    streamed = b"".join(rewriter.feed(chunk.encode()) for chunk in chunks) + rewriter.feed(b"", last=True)
    assert streamed.decode() == Rewriter(replacements).text("".join(chunks))
    assert not any(old in streamed.decode() for old in olds)


def test_a_url_that_is_its_own_password_is_a_secret():
    assert masking.is_secret("NOTIFY", "https://hooks.example.invalid/services/T0/B0/madeUpMadeUpMadeUp1234")
    assert masking.is_secret("CHAT_WEBHOOK", "https://example.invalid/a")
    assert not masking.is_secret("SERVER", "https://example.invalid/api/v1")


def test_the_ends_of_a_secret_that_pytest_shortens_are_masked(project):
    test = "import os\ndef test_it():\n    secret = os.environ['MY_TOKEN']\n    assert [secret] == 0"
    project.write({"test_a.py": test}).config("python: HERE\npass_env: MY_TOKEN")
    done = project.test(env={"MY_TOKEN": "opening" + "-made-up" * 8 + "closing"}, expect=1)
    said = done.text + project.read(done.cell["log"]) + project.read(done.cell["junit"])
    assert "***" in said
    assert "opening" not in said
    assert "closing" not in said


LEAKS = r"""
import base64, json, os, pytest, shlex, urllib.parse
secret = os.environ["MY_PASSWORD"]
forms = [secret, repr(secret), [f"it's {secret}"], {"a": f'"{secret}"'}, secret.encode(), json.dumps(secret)]
forms += [urllib.parse.quote_plus(secret), shlex.quote(secret), base64.b64encode(f"me:{secret}".encode())]
@pytest.mark.parametrize("form", forms)
def test_it(form):
    print(form)
    assert form is None
def test_message():
    raise ValueError(repr(secret))
"""


@pytest.mark.parametrize("secret", ["ZQXpa\\ss&w0rd", "ZQX'p\"a <é>\t%w0rd"])
def test_an_escaped_secret_reaches_no_report(project, secret):
    project.write({"test_a.py": LEAKS}).config(
        "python: HERE\npass_env: MY_PASSWORD\noutputs: own.xml\n"
        "command: pytest -vv --showlocals --color=yes --junitxml=own.xml -o junit_logging=all"
    )
    done = project.test(env={"MY_PASSWORD": secret}, expect=1)
    project.run("report", expect=1)
    assert done.cell["tests"]["failed"] == 10
    kept = [*project.root.glob(".noxrig/[ro]*/*/*"), *project.root.glob(".noxrig/*.*ml")]
    assert len(kept) > 5
    for text in (done.text, *(path.read_text() for path in kept)):
        assert "ZQX" not in text
        assert "w0rd" not in text
        assert base64.b64encode(secret.encode()).decode()[:12] not in text


def test_masking_leaves_the_junit_file_well_formed(project):
    project.write({"test_a.py": "def test_it(): pass"}).config("python: HERE\npass_env: MY_PASSWORD")
    cell = project.test(env={"MY_PASSWORD": "testcase"}).cell
    assert len(ElementTree.parse(project.root / cell["junit"]).findall("*/testcase")) == 1


@pytest.mark.parametrize("runner", ["pytest", "python -m unittest"])
@pytest.mark.parametrize("start", ["", "https://example.invalid/hook/"])
def test_no_part_of_a_secret_survives_truncation(project, runner, start):
    token = "ZQXk9fJ3mN8pL2vB7xC4tR6yU1wE5aS0dG8hJ2kZQY"
    test = """
        import os, unittest
        K = os.environ["API_TOKEN"]
        class A(unittest.TestCase):
            def test_a(self): self.assertEqual(K + "a" * 30, "b" * 90)
            def test_b(self): assert K == "x"
    """
    project.write({"test_a.py": test}).config(f"python: HERE\npass_env: API_TOKEN\ncommand: {runner}")
    done = project.test(env={"API_TOKEN": start + token}, expect=1)
    said = done.text + project.read(done.cell["log"]) + project.read(done.cell["junit"])
    assert not [part for at in range(len(token) - 7) if (part := token[at : at + 8]) in said]
