"""Starts `noxrig bot serve` as a real process, and delivers webhooks to it."""

import hmac
import json
import os
import re
import subprocess
import sys
import time

import httpx

SECRET = "made-up secret"


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Service:
    def __init__(self, world, folder, stack):
        (folder / "rules.yaml").write_text("product: widget")
        command = [sys.executable, "-m", "noxrig", "bot", "serve", "--port", "0", "--rules", "rules.yaml"]
        environ = {**os.environ, **world.environ, "NOXRIG_BOT_SECRET": SECRET}
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environ, stderr=log))
        stack.callback(self.process.kill)
        self.url = eventually(self._address)[1]
        self.client = stack.enter_context(httpx.Client(base_url=self.url, timeout=60))

    def _address(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"listening on (\S+)\n", self.log.read_text())

    def deliver(self, payload, secret=SECRET):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        signature = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
        return self.client.post(
            "/webhook", content=body, headers={"X-Hub-Signature-256": signature}
        ).status_code

    def health(self):
        return self.client.get("/healthz").raise_for_status().json()

    def drain(self):
        eventually(lambda: self.health()["queued"] == 0)
