"""Answers, for each mutation of `mutations.py`, whether each selection of tests fails.

It runs in the project's environment. It collects once for a mutation, and forks for each selection.
"""

import json
import os
import resource
import shutil
import signal
import sys

import pytest
from _pytest.main import pytest_runtestloop
from testmon.common import get_system_packages
from testmon.testmon_core import TestmonData

sys.path.append(sys.argv[1])
from node_ids import key_of

PACKAGES = get_system_packages()
# A mutation that loops for ever counts as a failure after this many seconds of processor time.
SECONDS = 3


def fails(work):
    if not (child := os.fork()):
        status = 1
        try:
            status = int(work())
        finally:
            os._exit(status)
    return bool(os.waitpid(child, 0)[1])


class Trial:
    def __init__(self, left_out):
        self.left_out, self.failed = left_out, None

    def pytest_runtest_logstart(self):
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)

    def pytest_runtestloop(self, session):
        known = {}

        def run(items):
            session.items = list(items)
            pytest_runtestloop(session)
            return bool(session.testsfailed)

        def verdict(items):
            if items not in known:
                known[items] = bool(items) and fails(lambda: run(items))
            return known[items]

        if not session.testsfailed:
            whole = tuple(session.items)
            chosen = {
                tool: tuple(item for item in whole if key_of(item.nodeid) not in keys)
                for tool, keys in self.left_out.items()
            }
            parts = {tool: items for tool, items in chosen.items() if items != whole}
            passed = [tool for tool, items in parts.items() if not verdict(items)]
            broken = verdict(whole) if passed else None
            self.failed = {
                "missed": passed if broken else [],
                "share": {tool: len(items) / len(whole) for tool, items in chosen.items()},
            }
        return True


def answer(request, out):
    shutil.copyfile(".testmondata-first", os.environ["TESTMON_DATAFILE"])
    data = TestmonData.for_local_run(os.getcwd(), system_packages=PACKAGES)
    data.determine_stable()
    trial = Trial({"noxrig": set(request["unaffected"]), "testmon": set(map(key_of, data.stable_test_names))})
    signal.setitimer(signal.ITIMER_VIRTUAL, 10 * SECONDS)
    pytest.main(["-qx", "--tb=no", "--assert=plain", "-p", "no:cacheprovider"], plugins=[trial])
    # Where the tests cannot be collected, any tool that starts pytest on some of them sees that.
    idle = {"noxrig": request["idle"], "testmon": not data.unstable_test_names}
    found = trial.failed or {"missed": [tool for tool in idle if idle[tool]], "share": {}}
    print(json.dumps(found), file=out, flush=True)
    return False


def main():
    out = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(1, 2)
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    for name in sys.modules["_pytest.config"].default_plugins:
        __import__(f"_pytest.{name}")
    for number, line in enumerate(sys.stdin):
        os.environ["TESTMON_DATAFILE"] = f".testmondata-{number}"
        if fails(lambda line=line: answer(json.loads(line), out)):
            print("null", file=out, flush=True)


if __name__ == "__main__":
    main()
