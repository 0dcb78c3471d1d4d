"""The manual stays in step with the code, and the commands that it shows work."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import jsonschema
import pytest
import yaml

from noxrig import cli, config
from noxrig.checks import settings
from noxrig.config import job, jobs

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
KEYS, REFERENCE = (
    (ROOT / f"docs/reference/{name}.md").read_text("utf-8") for name in ("configuration", "commands")
)
SCHEMA = json.loads((ROOT / "docs/rig.schema.json").read_text(encoding="utf-8"))


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def test_the_reference_and_the_schema_have_exactly_the_keys_that_are_read():
    table = KEYS.partition("| key | meaning")[2].partition("\n\n")[0]
    properties = SCHEMA["definitions"]["job"]["properties"]
    assert set(re.findall(r"(?m)^\| `(\w+)`", table)) == set(properties) == set(jobs.ALL_KEYS)
    assert set(SCHEMA["properties"]) == {*jobs.ALL_KEYS, "jobs", *config.SECTIONS}
    assert SCHEMA["properties"]["checks"]["propertyNames"]["enum"] == settings.NAMES
    kinds = {
        "tier": job.Tier,
        "device": job.Device,
        "executor": job.ExecutorKind,
        "resolution": job.Resolution,
    }
    for key, kind in kinds.items():
        assert properties[key]["enum"] == [member.value for member in kind]


def test_the_reference_has_exactly_the_commands_and_options_that_exist():
    rows = re.findall(r"(?m)^\| `noxrig (\w+).*?` \|(.*?)\|", REFERENCE)
    parsers = cli.build_parser(list(cli.COMMANDS))._subparsers._group_actions[0].choices
    assert {name: set(re.findall(r"`(-\S+)`", options)) for name, options in rows} == {
        name: set(parser._option_string_actions) - {"-h", "--help"} for name, parser in parsers.items()
    }


def test_the_reference_has_every_key_of_a_cells_json(project):
    table = REFERENCE.partition("| key | value |")[2].partition("\n\n")[0]
    documented = {key for row in table.splitlines()[2:] for key in re.findall(r"`(\w+)`", row.split("|")[1])}
    assert documented == set(project.script("").test().cell)


def test_every_configuration_in_the_manual_fits_the_schema():
    texts = [text for page in PAGES if not page.name.startswith("bot") for text in blocks(page, "yaml")]
    documents = [yaml.safe_load(text) for text in [*texts, (ROOT / config.PATH).read_text(encoding="utf-8")]]
    ours = [document for document in documents if set(SCHEMA["properties"]) & set(map(str, document))]
    assert len(ours) > 5
    for document in ours:
        jsonschema.validate(document, SCHEMA)
    for wrong in ({"pyton": "3.12"}, {"jobs": {"a": {"tier": "weekly"}}}, {"python": ["py312"]}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, SCHEMA)


def test_every_command_line_in_the_manual_parses():
    text = "\n".join(block for page in PAGES for block in blocks(page, "(?:sh|console)"))
    lines = re.findall(
        r"(?m)^(?:\$ )?(?:ci/dev )?noxrig ([a-z].*?)(?: -- .*| [|>&].*)?$", text.replace("\\\n", "")
    )
    assert len(lines) > 25
    for line in lines:
        words = shlex.split(line, comments=True)
        assert cli.build_parser(words[:1]).parse_args(words).command == words[0]


def test_the_site_and_the_index_lead_to_every_page():
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in PAGES[1:]}
    assert set(re.findall(r'"(\S+\.md)"', (ROOT / "zensical.toml").read_text("utf-8"))) == pages
    linked = set(re.findall(r"\]\((\S+\.md)\)", (ROOT / "docs/index.md").read_text("utf-8")))
    assert {page for page in pages - linked if not page.startswith(("tensorlet", "contributing"))} == {
        "index.md"
    }


def shell(project, script):
    """Runs a script in the project's folder, and returns its status and output."""
    env = {**project.env, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{project.env['PATH']}"}
    env |= {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    done = subprocess.run(["sh", "-ec", script], cwd=project.root, env=env, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.posix("it runs sh")
def test_the_commands_of_the_page_on_locks_run(project, index):
    index.add("six", "1.16.0")
    project.package().write({"requirements.in": "pytest\n"}).config("python: HERE")
    status, said = shell(project, "".join(blocks(ROOT / "docs/reference/locks.md", "sh")))
    assert status == 0, said
    assert project.pins()["six"] == "1.16.0"


def test_the_guide_to_coverage_gives_one_report_for_the_checkouts_files(project, two_pythons):
    (text,) = blocks(ROOT / "docs/how-to/coverage.md", "yaml")
    pythons = dict(zip(("3.12", "3.13"), two_pythons, strict=True))
    code = f"import sys\nif sys.version.startswith('{two_pythons[0]}'):\n    A = 1\nelse:\n    A = 2\n"
    project.package("widget").write({"widget/__init__.py": code, "test_a.py": "def test_it(): import widget"})
    project.config(re.sub(r"3\.1[23]", lambda found: pythons[found[0]], text))
    assert re.search(r"widget.__init__.py +4 +0 +100%", project.run("test", "coverage").out)
    assert (project.root / f".noxrig/out/coverage-{two_pythons[1]}/htmlcov/index.html").is_file()


@pytest.mark.posix("it runs sh")
def test_the_tutorial_prints_what_it_says(project, index, two_pythons, tmp_path, wait_until):
    for version in ("2.10", "3.10"):
        index.add("idna", version, code="def encode(text): return text.encode('idna')")
    pythons = dict(zip(("3.12", "3.13"), two_pythons, strict=True))
    page = re.sub(
        r"3\.1[23]", lambda found: pythons[found[0]], (ROOT / "docs/tutorial.md").read_text("utf-8")
    )

    def plain(text):
        return re.sub(r" +", " ", re.sub(r"\d+\.\d s\b", "", text))

    def shows(text, lines):
        return all(plain(line).strip() in plain(text) for line in lines.splitlines())

    said, watched, checked = "", tmp_path / "watched", 0
    with ExitStack() as stack:
        for language, text in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page):
            if text.startswith("noxrig watch"):
                watch = project.start(*text.split()[1:], stdout=stack.enter_context(watched.open("w")))
                stack.callback(stack.enter_context(watch).terminate)
            elif language == "sh":
                said = shell(project, text)[1]
                project.root /= "hosts" if text.startswith("mkdir hosts") else ""
            elif "Waiting for a save" in text:
                wait_until(lambda text=text: shows(watched.read_text("utf-8"), text))
            else:
                assert shows(said, text), said
                checked += 1
    assert checked > 5


@pytest.mark.posix("it plays bash")
def test_the_shell_completes_commands_and_options(project, tmp_path):
    for line, expected in (("noxrig te", "test"), ("noxrig test --no-", "--no-cache")):
        env = {"_ARGCOMPLETE": "1", "COMP_LINE": line, "COMP_POINT": str(len(line))}
        project.run(env={**env, "_ARGCOMPLETE_STDOUT_FILENAME": str(tmp_path / "words")})
        assert (tmp_path / "words").read_text().strip() == expected
