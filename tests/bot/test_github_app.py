"""The bot as a GitHub App: signing in, renewing tokens, and serving several repositories."""

import sys
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from noxrig_bot import RulesFile, runner
from noxrig_bot.errors import ForgeError
from noxrig_bot.forges import connect
from noxrig_bot.tracker.events import Job, Trigger

from .github_app_standin import APP_ROUTES, GitHubWithApp, pem
from .github_standin import serving
from .service_driver import eventually

OOM = "OS: Fedora\nPython: 3.12\nwidget 1.4\nRuntimeError: CUDA out of memory."
MONTH = 30 * 86_400


def new_key():
    return rsa.generate_private_key(65537, 2048)


@pytest.fixture(scope="module")
def key():
    return new_key()


@pytest.fixture
def app(description, key):
    with serving(GitHubWithApp, description, key) as github:
        yield github


@pytest.fixture
def skip_ahead(monkeypatch):
    """Moves the clock of both the bot and GitHub."""
    clock, skipped = time.time, []
    monkeypatch.setattr(time, "time", lambda: clock() + sum(skipped))
    return skipped.append


@pytest.fixture
def answer(app, skip_ahead):
    """Opens an issue, has one long-lived connection handle it, and returns the bot's comments."""
    with connect(app.environ, sleep=skip_ahead) as connection:

        def handle(repo):
            job = Job(Trigger.REPORT, repo.repo, repo.open(OOM))
            runner.handle(connection.forge(repo.repo), job, RulesFile().settings(repo.repo), {})
            return repo.answers(job.number)

        yield handle


@pytest.mark.parametrize("form", ["text", "text on one line", "file", "file with a BOM and CRLF"])
def test_the_app_answers_once_under_its_own_name(app, key, cli, opened, tmp_path, form):
    repo, path = app.install("acme/widget"), tmp_path / "app.pem"
    path.write_bytes((pem(key) if form == "file" else "\ufeff" + pem(key).replace("\n", "\r\n")).encode())
    value = {"text": pem(key), "text on one line": pem(key).replace("\n", "\\n")}.get(form, str(path))
    environ = {**app.environ, "NOXRIG_BOT_APP_KEY": value, "GITHUB_TOKEN": "the-workflows-own"}
    event = opened(OOM, repo.open(OOM))
    assert [cli("triage", event=event, environ=environ).status for _ in range(2)] == [0, 0]
    assert (len(repo.answers(1)), repo.labels(1), app.refusals) == (1, {"gpu", "os:linux"}, [])


def test_each_repository_gets_one_token_that_can_do_no_more_than_the_bot_needs(app, answer):
    repos = [app.install(name) for name in ("acme/widget", "acme/gadget", "other/widget")]
    assert all(answer(repo) for repo in repos * 2)
    needed = {"issues": "write", "pull_requests": "write"}
    assert [(t["repos"], t["permissions"]) for t in app.tokens.values()] == [
        ([r.repo], needed) for r in repos
    ]


def test_a_token_is_renewed_before_it_expires(app, answer, skip_ahead):
    repo, issued = app.install("acme/widget"), []
    for minutes in (0, 50, 8, 600):
        skip_ahead(minutes * 60)
        assert answer(repo)
        issued.append(len(app.tokens))
    assert (issued, app.refusals) == ([1, 1, 2, 3], [])


def test_a_token_that_expires_during_a_rate_limits_wait_is_renewed(app, answer):
    app.faults.append(("POST", "/comments", 403, {"retry-after": 3650}, False))
    assert len(answer(app.install("acme/widget"))) == 1
    assert (len(app.tokens), app.refusals) == (2, [])


def test_a_revoked_token_is_replaced(app, answer):
    repo = app.install("acme/widget")
    answer(repo)
    app.tokens.clear()
    assert len(answer(repo)) == 1


@pytest.mark.parametrize("ahead", [-7200, -200, 900, 7200])
def test_a_machine_whose_clock_is_wrong_signs_in_and_keeps_its_token(app, answer, ahead):
    repo, app.ahead = app.install("acme/widget"), ahead
    assert all(answer(repo) for _ in range(2))
    assert (len(app.tokens), len(app.refusals)) == (1, 1)


def test_a_permission_that_is_granted_later_is_used_at_once(app, answer):
    repo = app.install("acme/widget", {"issues": "read"})
    with pytest.raises(ForgeError, match="got 403") as raised:
        answer(repo)
    assert "write access to Issues" in raised.value.hint
    app.installations["acme"]["permissions"]["issues"] = "write"
    assert answer(repo)


def test_an_outage_while_signing_in_is_retried(app, answer):
    app.faults += [("GET", "/installation", 502, {}, False), ("POST", "/access_tokens", None, {}, True)]
    assert answer(app.install("acme/widget"))


def test_the_app_labels_a_pull_request(app, cli):
    repo = app.install("acme/widget")
    number, head = repo.open_pull(["src/a.py"])
    run = {"event": "pull_request", "head_sha": head}
    event = {"action": "requested", "workflow_run": run, "repository": {"full_name": repo.repo}}
    assert (
        cli("triage", event=event, rules="components: {core: {paths: src/}}", environ=app.environ).status == 0
    )
    assert repo.labels(number) == {"comp:core"}


@pytest.mark.parametrize(
    ("fault", "hint"),
    [
        ("another key", "a current key of the app"),
        ("another id", "a current key of the app"),
        ("not installed", "install the app on that repository"),
        ("suspended", "not suspended"),
        ("no permission", "write access to Issues"),
        ("an answer of another shape", "check its address"),
    ],
)
def test_a_refused_sign_in_exits_3_and_says_what_to_mend(app, cli, opened, fault, hint):
    app.install("acme/other" if fault == "not installed" else "acme/widget")
    changes = {"suspended": {"suspended_at": "2026-01-01T00:00:00Z"}, "no permission": {"permissions": {}}}
    app.installations["acme"] |= changes.get(fault, {})
    if fault == "another key":
        app.public_key = new_key().public_key()
    if fault == "another id":
        app.environ["NOXRIG_BOT_APP_ID"] = "12345"
    if fault == "an answer of another shape":
        app.faults.append(("POST", "/access_tokens", 201, {}, False))
    ran = cli("triage", event=opened(OOM), environ=app.environ)
    assert (ran.status, ran.err.startswith("error: the app cannot sign in")) == (3, True)
    assert hint in ran.err
    assert "eyJ" not in ran.err


BAD_KEYS = {
    "cut short": lambda key: pem(key)[:900],
    "without its first line": lambda key: pem(key).partition("\n")[2],
    "encrypted": lambda key: pem(key, serialization.BestAvailableEncryption(b"made-up")),
    "not RSA": lambda key: pem(ec.generate_private_key(ec.SECP256R1())),
    "a missing file": lambda key: "no-such-private-key-file.pem",
}


@pytest.mark.parametrize("fault", BAD_KEYS)
def test_a_wrong_key_is_refused_without_being_shown(app, key, cli, opened, fault):
    value = BAD_KEYS[fault](key)
    ran = cli("triage", event=opened(OOM), environ={**app.environ, "NOXRIG_BOT_APP_KEY": value})
    assert (ran.status, ran.err.startswith("error: NOXRIG_BOT_APP_KEY is no"), app.requests) == (2, True, [])
    assert not any(line in ran.err for line in value.splitlines() if len(line) > 20)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"NOXRIG_BOT_APP_ID": ""}, "NOXRIG_BOT_APP_ID is not set"),
        ({"NOXRIG_BOT_APP_KEY": " "}, "NOXRIG_BOT_APP_KEY is not set"),
        ({"NOXRIG_BOT_APP_ID": "my app"}, "is not an app's id"),
        ({"GITEA_URL": "no forge"}, "Gitea has no apps"),
    ],
)
def test_half_an_app_is_refused_and_no_token_stands_in(app, cli, opened, change, message):
    ran = cli("triage", event=opened(OOM), environ={**app.environ, "GITHUB_TOKEN": "made-up", **change})
    assert (ran.status, app.requests) == (2, [])
    assert message in ran.err


def test_without_the_extra_the_error_names_it(app, cli, opened, monkeypatch):
    monkeypatch.setitem(sys.modules, "jwt", None)
    ran = cli("triage", event=opened(OOM), environ=app.environ)
    assert (ran.status, "`github-app`" in ran.err) == (2, True)


def silent_issue(repo):
    repo.clock = iter(range(int(time.time()) - MONTH, int(time.time())))
    repo.label(repo.open("It broke."), "awaiting-response")
    return repo


def test_a_sweep_covers_every_repository_that_the_app_can_work_in(app, cli):
    for index in range(100):
        app.install(f"acme/old-{index}", archived=True)
    swept = [silent_issue(app.install(name)) for name in ("acme/widget", "other/widget")]
    left = [app.install("acme/mirror", has_issues=False), app.install("paused/widget")]
    left = [silent_issue(repo) for repo in (*left, app.install("pulls/only", {"pull_requests": "write"}))]
    app.installations["paused"]["suspended_at"] = "2026-01-01T00:00:00Z"
    ran = cli("sweep", "--json", environ=app.environ)
    assert (ran.status, [issue["repo"] for issue in ran.json["issues"]]) == (0, [r.repo for r in swept])
    assert ["stale" in repo.labels(1) for repo in swept + left] == [True, True, False, False, False]
    assert "other/widget#1: add label stale" in ran.err


def test_one_repositorys_failure_does_not_stop_the_sweep_of_the_next(app, cli):
    _, second = (silent_issue(app.install(name)) for name in ("acme/gadget", "acme/widget"))
    app.faults.append(("GET", "/gadget/issues", 404, {}, False))
    ran = cli("sweep", environ=app.environ)
    assert (ran.status, "stale" in second.labels(1)) == (3, True)
    assert "acme/gadget: GET" in ran.out


def test_every_route_of_the_app_is_held_to_githubs_description(octokit, description, app, cli):
    description.seen.clear()
    app.install("acme/widget")
    assert cli("sweep", environ=app.environ).status == 0
    assert description.seen >= set(APP_ROUTES)


def test_one_owners_rate_limit_holds_up_no_other_owner_in_the_service(app, serve, opened):
    limited, free = app.install("acme/widget"), app.install("other/gadget")
    app.faults.append(("GET", "/acme/widget/issues/1", 403, {"retry-after": 3000}, False))
    service = serve(app)
    assert (
        service.deliver({"action": "created", "installation": {"id": 1}, "sender": {"login": "ana"}}) == 200
    )
    for repo in (limited, limited, free):
        assert service.deliver(opened(OOM, repo.open(OOM), repo.repo)) == 202
    eventually(lambda: free.answers(1) and service.health()["queued"] == 2)
    assert [path for _, path in app.requests if "acme/widget/issues" in path] == [
        "/repos/acme/widget/issues/1"
    ]
    assert service.health()["failed"] == 0
    assert not any(token in service.log.read_text() for token in app.tokens)
