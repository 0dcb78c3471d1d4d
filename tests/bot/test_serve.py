"""`noxrig bot serve` as a real process, and its queue."""

import json
import os
import random
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlencode

import pytest

from noxrig_bot.errors import InputError
from noxrig_bot.service.queue import JobQueue
from noxrig_bot.tracker.events import Job, Trigger

from .service_driver import SECRET, eventually

SETUP = "OS: Fedora\nPython: 3.12\nwidget 1.4\n"
OOM = "RuntimeError: CUDA out of memory."


def test_bad_deliveries_are_refused_and_good_ones_handled(github, serve, opened):
    service, event = serve(github), opened(OOM, github.open(OOM))
    assert service.deliver(event, secret="wrong") == 401
    assert service.client.post("/webhook", json=event).status_code == 401
    assert service.client.post("/webhook", headers={"X-Hub-Signature-256": b"\xff"}).status_code == 401
    assert service.deliver(b" " * (2 * 2**20 + 1)) == 413
    assert service.client.post("/webhook", content=iter([b" " * 2**20] * 3)).status_code == 413
    for junk in (
        b"{",
        b"[]",
        b"[" * 100_000,
        b'{"issue": {"number": "1"}}',
        opened("", repo="../admin"),
    ):
        assert service.deliver(junk) == 400
    assert [service.deliver(nothing) for nothing in (b"", b"null", {"zen": "A ping."})] == [200] * 3
    assert service.deliver({**event, "sender": {"login": "other", "type": "Bot"}}) == 200
    assert [service.client.get(path).status_code for path in ("/webhook", "/")] == [405, 404]
    assert github.requests == []

    assert service.deliver(urlencode({"payload": json.dumps(event)}).encode()) == 202
    assert service.deliver(opened(None, github.open(None))) == 202
    service.drain()
    assert [len(github.answers(number)) for number in (1, 2)] == [1, 1]
    if os.name != "nt":  # which has no such signal
        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait(30) == 0
    assert "Traceback" not in service.log.read_text()
    assert service.log.read_text().count("refused a delivery") == 3


def test_a_refused_job_is_retried_and_does_not_hold_up_the_next(github, serve, opened):
    github.faults.append(("GET", "/issues/1", 403, {}, False))
    service = serve(github)
    for _ in range(2):
        service.deliver(opened(OOM, github.open(OOM)))
    service.drain()
    assert github.answers(2)[0]["id"] < github.answers(1)[0]["id"]


def test_200_deliveries_with_duplicates_and_a_kill_leave_one_comment_on_each_issue_that_needs_one(
    gitea, serve, opened
):
    bodies = [SETUP + OOM, "It broke.", SETUP + "The sum is off by one."] * 14
    needed = {gitea.open(body): int("off by one" not in body) for body in bodies}
    seeded = random.Random(7)
    # Some issues are delivered only before the kill, so only the queue can remember them.
    before = [*needed, *seeded.choices(list(needed), k=100 - len(needed))]
    after = seeded.choices(list(needed)[::2], k=100)

    def deliver(service, numbers):
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(lambda n: service.deliver(opened("", n, gitea.repo)), numbers)) == {202}

    first = serve(gitea)
    deliver(first, before)
    eventually(lambda: "comment" in first.log.read_text())
    assert first.health()["queued"] > 0
    first.process.kill()
    first.process.wait()

    second = serve(gitea)
    deliver(second, after)
    second.drain()
    assert second.health()["failed"] == 0
    assert {number: len(gitea.answers(number)) for number in needed} == needed


@pytest.mark.parametrize("content_type", ["json", "form"])
def test_giteas_own_webhook_drives_the_bot(gitea, serve, content_type):
    service = serve(gitea)
    config = {"url": f"{service.url}/webhook", "content_type": content_type, "secret": SECRET}
    events = ["issues", "issue_comment", "pull_request"]
    gitea.call("POST", "/hooks", {"type": "gitea", "active": True, "events": events, "config": config})
    number = gitea.open(OOM)
    eventually(lambda: gitea.answers(number))
    gitea.say(number, SETUP, by="rita")
    eventually(lambda: "Please add" not in gitea.answers(number)[0]["body"])
    assert (len(gitea.answers(number)), gitea.labels(number)) == (1, {"gpu", "os:linux"})


def test_an_event_that_arrives_while_its_twin_is_in_hand_is_not_lost(tmp_path):
    job = Job(Trigger.REPORT, "acme/widget", 1)
    with JobQueue.open(tmp_path / "queue") as jobs:
        jobs.put(job)
        in_hand = jobs.next()
        jobs.put(job)
        jobs.put(job)
        jobs.finish(in_hand)
        assert jobs.counts() == {"queued": 1, "failed": 0}


def test_a_job_that_was_set_aside_gets_another_turn_after_a_restart(tmp_path):
    job = Job(Trigger.PULL, "acme/widget", 0, "abc")
    with JobQueue.open(tmp_path / "queue") as jobs:
        jobs.put(job)
        jobs.postpone(jobs.next(), None)
        assert jobs.counts() == {"queued": 0, "failed": 1}
    with JobQueue.open(tmp_path / "queue") as jobs:
        assert jobs.next().job == job


def test_another_programs_file_is_not_taken_over(tmp_path):
    (tmp_path / "text").write_text("Not a database, but long enough to be asked.")
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE theirs (a)")
    for name in ("text", "other"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match="queue"), JobQueue.open(tmp_path / name):
            pass
        assert (tmp_path / name).read_bytes() == before


def test_the_service_does_not_start_without_a_secret(cli):
    ran = cli("serve", "--port", "0")
    assert (ran.status, ran.err.splitlines()[0]) == (2, "error: NOXRIG_BOT_SECRET is not set")
