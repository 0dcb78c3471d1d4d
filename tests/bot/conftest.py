"""The forges that the bot is tested on, and ways to run it against them."""

import json
import os
from contextlib import ExitStack
from datetime import datetime, timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

import pytest

from noxrig.cli import main
from noxrig_bot import runner
from noxrig_bot.forges import connect
from noxrig_bot.settings import RulesFile
from noxrig_bot.tracker.events import Job, Trigger

from .gitea_driver import Gitea, Site
from .github_standin import Description, GitHub, serving
from .service_driver import Service

GITEA_URL, GITEA_TOKEN = os.environ.get("GITEA_URL"), os.environ.get("GITEA_TOKEN")


@pytest.fixture(autouse=True)
def no_real_forge(monkeypatch):
    """Whatever token the caller has, a test cannot use it, and GitHub's address is never the default."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GITEA_", "NOXRIG_BOT_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GITHUB_API_URL", "no forge")


@pytest.fixture(scope="session")
def octokit():
    if not os.environ.get("OCTOKIT_DIR"):
        pytest.skip("OCTOKIT_DIR does not name npm's @octokit folder, with openapi and webhooks-examples")
    return Path(os.environ["OCTOKIT_DIR"])


@pytest.fixture(scope="session")
def description():
    if folder := os.environ.get("OCTOKIT_DIR"):
        return Description(json.loads(Path(folder, "openapi/generated/api.github.com.json").read_bytes()))
    return None


@pytest.fixture
def github(description):
    with serving(GitHub, description) as forge:
        yield forge


@pytest.fixture(scope="session")
def gitea_site():
    if not (GITEA_URL and GITEA_TOKEN):
        pytest.skip("GITEA_URL and GITEA_TOKEN do not name a Gitea to test on")
    site = Site(GITEA_URL, GITEA_TOKEN)
    yield site
    site.client.close()


@pytest.fixture
def gitea(gitea_site):
    forge = Gitea(gitea_site)
    yield forge
    forge.call("DELETE", "")


@pytest.fixture(params=["github", "gitea"])
def world(request):
    return request.getfixturevalue(request.param)


class Bot:
    """The bot, connected to a forge. `waits` records the sleeps that it asked for and was spared."""

    def __init__(self, world, stack, rules):
        self.repo, self.waits = world.repo, []
        self.forge = stack.enter_context(connect(world.environ, sleep=self.waits.append)).forge(world.repo)
        self.settings = RulesFile("rules.yaml", f"product: widget\n{rules}".encode()).settings(world.repo)

    def handle(self, number, trigger="report", head="", results=None):
        job = Job(Trigger(trigger), self.repo, number, head)
        return runner.handle(self.forge, job, self.settings, results or {})

    def sweep(self, days):
        now = datetime.now(timezone.utc) + timedelta(days=days)
        return list(runner.sweep(self.forge, self.repo, self.settings, now))


@pytest.fixture
def start_bot():
    with ExitStack() as stack:
        yield lambda world, rules="": Bot(world, stack, rules)


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:
        yield lambda world: Service(world, tmp_path, stack)


@pytest.fixture
def cli(tmp_path, capsys, monkeypatch):
    """Runs `noxrig bot WORDS`. Each keyword is written to a file and passed as that option."""

    def run(*words, environ=None, **files):
        for option, content in files.items():
            path = tmp_path / f"{option}.{'yaml' if option == 'rules' else 'json'}"
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
            words += (f"--{option}", path.name)
        for name, value in (environ or {}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        status = main(["bot", *words])
        out, err = capsys.readouterr()
        return SimpleNamespace(
            status=status, out=out, err=err, json=json.loads(out) if out[:1] == "{" else None
        )

    return run


@pytest.fixture
def opened():
    def event(body, number=1, repo="acme/widget", title="A problem", by="rita"):
        issue = {"number": number, "title": title, "body": body, "user": {"login": by}}
        return {
            "action": "opened",
            "issue": issue,
            "repository": {"full_name": repo},
            "sender": {"login": by},
        }

    return event
