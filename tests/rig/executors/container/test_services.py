"""Each cell has its own services, at localhost, once they are ready."""

import textwrap

import pytest

SERVER = """
import os, socket, sys, time
if "CRASH" in os.environ:
    sys.exit("refused " + os.environ["DB_PASSWORD"])
assert os.getpid() == 1, "a supervisor such as s6 would refuse to start"
with socket.create_server(("", 5000)) as server:
    started, served = time.monotonic(), 0
    while True:
        with server.accept()[0] as client:
            if "FRAIL" in os.environ:
                sys.exit("gave up")
            if time.monotonic() > started + 3:
                served += client.recv(5) == b"count"
                client.sendall(f"{os.environ['WORD']} {served}".encode())
"""
ASK = """
import socket, sys
with socket.create_connection((sys.argv[1], 5000)) as server:
    server.sendall(sys.argv[2].encode())
    answer = server.recv(100).decode()
print("answer:", answer)
sys.exit(not answer)
"""
SERVICE = """
FROM rig-test/python:{python}
COPY server.py check.py /
HEALTHCHECK CMD python /check.py localhost ready
CMD ["python", "/server.py"]
"""


@pytest.fixture
def serve(boxed):
    boxed.write({"server.py": SERVER, "db.Dockerfile": SERVICE})
    return lambda text: boxed.script(ASK, textwrap.dedent(text))


def test_each_cell_gets_its_own_service_once_that_answers(serve):
    project = serve(
        """
        jobs:
          ready:
            command: python check.py localhost count
            services: {db: {image: db.Dockerfile, env: {WORD: one}, ready: python /check.py localhost ready}}
          healthy:
            command: python check.py db count
            services: {db: {image: db.Dockerfile, env: {WORD: two}}}
        """
    )
    cells = project.test("-j", "2").json["cells"]
    assert "answer: one 1\n" in project.read(cells[0]["log"])
    assert "answer: two 1\n" in project.read(cells[1]["log"])
    assert project.run("shell", "healthy", "--", "python", "check.py", "db", "count").out == "answer: two 1\n"


def test_a_service_that_cannot_get_ready_or_stops_is_shown_with_its_own_words(serve):
    project = serve(
        """
        jobs:
          crash: {services: {db: {image: db.Dockerfile, env: {CRASH: 1, DB_PASSWORD: nuthatch}}}}
          typo: {services: {db: {image: db.Dockerfile, ready: pg_isready}}}
          frail:
            command: sh -c 'python check.py db count; sleep 5; exit 1'
            services: {db: {image: db.Dockerfile, env: {FRAIL: 1}, ready: grep -qi :1388 /proc/net/tcp}}
          never: {timeout: 1, services: {db: {image: db.Dockerfile, ready: sh -c 'echo not yet; exit 1'}}}
        """
    )
    crash, typo, frail, never = project.test("-j", "4", expect=1).json["cells"]
    assert [cell["status"] for cell in (crash, typo, frail, never)] == ["error", "error", "failed", "error"]
    assert frail["reason"] == "the service `db` exited with 1 while the cell ran"
    assert "\n  gave up\n" in project.read(frail["log"])
    assert crash["reason"] == "the service `db` exited with 1 before it was ready:\n  refused ***"
    assert typo["reason"] == "the service `db` has no program `pg_isready`"
    assert never["reason"].startswith("the service `db` was not ready after 10 s:")
    assert never["reason"].endswith("\n  not yet")
