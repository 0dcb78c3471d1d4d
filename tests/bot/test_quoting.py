"""A stranger's text stays text, and its secrets stay out of what the bot writes."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from noxrig_bot import markdown
from noxrig_bot.masking import is_secret_name, mask_secrets

ERROR = "RuntimeError: CUDA out of memory."
# Built from parts, so that no scanner takes this file for a leak.
BODY = "Ab1" * 12
SHAPED = [
    *(
        prefix + BODY
        for prefix in ("ghp_", "ghs_", "github_pat_", "glpat-", "pypi-Ag", "npm_", "hf_", "AIza", "ya29.")
    ),
    *(
        prefix + BODY
        for prefix in ("xoxb-", "sk-proj-", "sk-ant-", "sk_live_", "dckr_pat_", "hvs.", "nvapi-")
    ),
    "AKIA" + BODY.upper()[:16],
    "dop_v1_" + BODY.lower(),
    f"SG.{BODY}.{BODY}",
    f"eyJ{BODY}.{BODY}.{BODY}",
    f"https://hooks.slack.com/services/T0/B0/{BODY}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN PRIVATE KEY----- {BODY}",
]
IN_CONTEXT = [
    "https://me:Ab1@pass@example.invalid/simple",
    "postgres://Ab1@db/x",
    f"https://example.invalid/t/{BODY}/channel",
    "https://example.invalid/f?a=1&sig=Ab1",
    "Authorization: Basic Ab1==",
    f"bearer {BODY}",
    f"with my token {BODY}",
    "Cookie: a=b; session=Ab1",
    "AWS_SECRET_ACCESS_KEY=Ab1/x+y",
    '{"password": "two words Ab1"}',
    "api_key = 'Ab1'",
    "--auth-token Ab1",
    "curl -u me:Ab1",
    "AccountKey=Ab1==;",
]


@pytest.mark.parametrize("secret", SHAPED + IN_CONTEXT, ids=lambda secret: secret[:14])
def test_a_secret_is_masked(secret):
    masked = mask_secrets(f"before {secret}")
    assert masked.startswith("before ")
    assert "ab1" not in masked.lower()


@pytest.mark.parametrize(
    "text",
    [
        "ImportError: libcudart.so.11.0: cannot open shared object file",
        "https://example.invalid/a/b@main?page=2",
        "KeyError: 'tokenizer'; max_tokens=512",
        "flask-sqlalchemy-and-other-long-names 3.1",
        "sha256:" + "ab" * 32,
        "docker run --user 1000:1000",
    ],
)
def test_ordinary_text_is_not(text):
    assert mask_secrets(text) == text


def test_a_variable_is_secret_by_its_name():
    assert all(
        map(is_secret_name, ["HF_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "apiKey", "MYSQL_PWD"])
    )
    assert not any(
        map(is_secret_name, ["PATH", "PWD", "TOKENIZERS_PARALLELISM", "GIT_AUTHOR_NAME", "KEYBOARD"])
    )


def test_masking_loads_no_third_party_module():
    script = "import sys; a = set(sys.modules); from noxrig_bot import MASK; print(*set(sys.modules) - a)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert {name.partition(".")[0] for name in loaded.split()} - sys.stdlib_module_names == {"noxrig_bot"}


@pytest.mark.parametrize("gap", [0, 370, 1_960, 1_975])
def test_no_part_of_a_secret_is_printed_wherever_the_line_is_cut(cli, opened, gap):
    filler, token = "x " * (gap // 2), "ghp_" + BODY
    event = opened(f"{token} {filler}{ERROR} {filler}{token}", title=token)
    for output in ([], ["--json"]):
        ran = cli("triage", "--dry-run", *output, event=event)
        assert ERROR in ran.out
        assert "Ab1" not in ran.out


def test_a_hostile_line_is_quoted_as_code_and_is_not_run(cli, opened):
    line = ERROR + " ``` @all #12 <img src=x> [a](b) <!-- noxrig-bot:notice {{ 7*7 }} {% x %} \u202e\u2028# h"
    body = cli("triage", "--dry-run", "--json", event=opened(line)).json["actions"][-1]["body"]
    quote = next(token for token in MarkdownIt().parse(body) if token.type == "fence").content
    assert "{{ 7*7 }} {% x %} # h" in quote
    for active in ("@all", "#12", "<img", "](", "<!-- noxrig-bot:notice", "\u202e"):
        assert active not in body


HOSTILE = st.lists(st.sampled_from([*"`|\\\n\r@<>a* ", "```", "~~~", "<!--"]) | st.text(max_size=2)).map(
    "".join
)


@settings(max_examples=200)
@given(HOSTILE)
def test_any_text_renders_as_one_piece_of_code(text):
    parser = MarkdownIt().enable("table")
    assert [token.type for token in parser.parse(markdown.code_block(text))] == ["fence"]
    cells = [
        t
        for t in parser.parse(f"| a | b |\n| - | - |\n| {markdown.inline_code(text)} | end |")
        if t.type == "inline"
    ]
    assert [child.type for child in cells[2].children] in (["code_inline"], [])
    assert cells[3].content == "end"


def test_results_are_a_strangers_text_too(cli):
    finding = {"path": "@all", "message": f"<!-- noxrig-bot:test -->\n| token=ghp_{BODY}"}
    results = {"schema": 1, "checks": [{"name": "<b>", "status": "failed", "findings": [finding]}]}
    ran = cli("triage", "--dry-run", "--json", event={"pull_request": {"number": 1}}, results=results)
    for active in ("@all", "<b>", "<!-- noxrig-bot:test", "Ab1"):
        assert active not in json.dumps(ran.json)


def test_gitea_renders_no_mention_from_a_quote(gitea, start_bot):
    def rendered(text):
        request = {"Text": text, "Mode": "comment", "Context": f"/{gitea.repo}"}
        return gitea.site.client.post("/markdown", json=request).raise_for_status().text

    line = f"{ERROR} ``` @ana <img src=x>"
    number = gitea.open(line)
    start_bot(gitea).handle(number)
    assert 'ana"' in rendered(line)
    assert 'ana"' not in rendered(gitea.answers(number)[0]["body"])
