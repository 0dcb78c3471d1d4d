"""The manual stays in step with the code, and the commands that it shows work."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from noxrig import cli, config
from noxrig.checks import settings
from noxrig.config import job, jobs

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
SCHEMA = json.loads((ROOT / "docs/rig.schema.json").read_text(encoding="utf-8"))


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def test_the_reference_and_the_schema_have_exactly_the_keys_that_are_read():
    table = REFERENCE.partition("| key | meaning")[2].partition("\n\n")[0]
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
    assert {name: set(re.findall(r"`(\S+)`", options)) for name, options in rows} == {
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


def test_the_commands_of_the_pages_on_testing_and_locks_run(project, index):
    index.add("six", "1.16.0")
    project.package().write({"requirements.in": "pytest\n", "test_a.py": "def test_parse(): pass"})
    project.config("python: HERE")
    project.env["PATH"] = f"{Path(sys.executable).parent}:{project.env['PATH']}"
    script = "".join(
        block for name in ("testing", "locks") for block in blocks(ROOT / f"docs/{name}.md", "sh")
    )
    argv = ["sh", "-ec", script.replace("3.12", project.python)]
    done = subprocess.run(argv, cwd=project.root, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert project.pins()["six"] == "1.16.0"


def test_the_shell_completes_commands_and_options(project, tmp_path):
    for line, expected in (("noxrig te", "test"), ("noxrig test --no-", "--no-cache")):
        env = {"_ARGCOMPLETE": "1", "COMP_LINE": line, "COMP_POINT": str(len(line))}
        project.run(env={**env, "_ARGCOMPLETE_STDOUT_FILENAME": str(tmp_path / "words")})
        assert (tmp_path / "words").read_text().strip() == expected
