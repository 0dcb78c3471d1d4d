"""Pulls from a real registry on loopback, behind a proxy that can fail."""

import base64
import http.client
import http.server
import io
import json
import os
import shutil
import socket
import subprocess
import tarfile
import threading
import time
from contextlib import closing, suppress

import pytest

LOGIN = {"username": "tester", "password": "made-up"}
HTPASSWD = "tester:$2b$04$PGWoH3d4b/3PgrtJkV07p.ewbYPAwcpeRIyViUXFvCgYjJhBlqmrW"


@pytest.fixture(scope="module")
def registry(engine, tmp_path_factory):
    """The port of a registry that wants a login, and holds the image `data`."""
    if not shutil.which("docker-registry"):
        pytest.skip("docker-registry is not installed")
    folder = tmp_path_factory.mktemp("registry")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "version": "0.1",
        "storage": {"inmemory": {}},
        "http": {"addr": f"127.0.0.1:{port}"},
        "auth": {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}},
    }
    (folder / "htpasswd").write_text(HTPASSWD)
    (folder / "config.yml").write_text(json.dumps(settings))
    argv = ["docker-registry", "serve", folder / "config.yml"]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(300):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            layer, member = io.BytesIO(), tarfile.TarInfo("data")
            member.size = 2_000_000
            with tarfile.open(fileobj=layer, mode="w") as archive:
                archive.addfile(member, io.BytesIO(os.urandom(member.size)))
            name = f"127.0.0.1:{port}/data"
            engine.import_image_from_data(layer.getvalue(), name)
            assert "digest: sha256" in engine.push(name, "latest", auth_config=LOGIN)
            engine.remove_image(name)
            yield port
        finally:
            process.kill()


class Unsteady(http.server.BaseHTTPRequestHandler):
    def handle(self):
        if self.connection.recv(1, socket.MSG_PEEK).isalpha():  # the engine tries TLS first
            super().handle()

    def do_GET(self):
        if "/manifests/" in self.path and self.server.is_down():
            return self.send_error(503)
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.registry)) as connection:
            connection.request(self.command, self.path, headers=dict(self.headers))
            answer = connection.getresponse()
            self.send_response(answer.status)
            for header in answer.getheaders():
                self.send_header(*header)
            self.end_headers()
            return self.wfile.write(answer.read())

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def logged_in(project, host):
    secret = base64.b64encode("{username}:{password}".format(**LOGIN).encode()).decode()
    project.write({"../docker/config.json": json.dumps({"auths": {host: {"auth": secret}}})})
    return {"DOCKER_CONFIG": str(project.root.parent / "docker")}


def test_a_pull_uses_the_users_login_shows_progress_and_outlasts_a_fault(boxed, engine, registry):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Unsteady) as proxy:
        said, host = [], f"127.0.0.1:{proxy.server_port}"
        proxy.registry, proxy.is_down = registry, lambda: "tried again in 1 s" not in "".join(said)
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        boxed.write({"Dockerfile": f"FROM rig-test/python:HERE\nCOPY --from={host}/data /data /data"})
        boxed.script("import os; assert os.path.getsize('/data') == 2_000_000", "image: Dockerfile")
        with boxed.start("test", "--json", env=logged_in(boxed, host)) as process:
            for line in process.stderr:
                said.append(line)
            out = process.stdout.read()
        proxy.shutdown()
    assert process.returncode == 0, "".join(said)
    for image in (json.loads(out)["cells"][0]["image"], f"{host}/data"):
        engine.remove_image(image)
    assert "".join(said).count("tried again") == 1
    assert any(line.endswith(" of 2.0 MB\n") for line in said)
    assert b"made-up" not in boxed.state_bytes()


def test_a_missing_image_or_login_is_exit_3_at_once(boxed, registry):
    host = f"127.0.0.1:{registry}"
    done = boxed.script("", f"image: {host}/data").test(expect=3)
    assert "docker login" in done.cell["hint"]
    done = boxed.script("", f"image: {host}/data:absent").test(expect=3, env=logged_in(boxed, host))
    assert done.cell["reason"].startswith(f"could not pull the image {host}/data:absent: manifest for")
    assert "tried again" not in done.err
