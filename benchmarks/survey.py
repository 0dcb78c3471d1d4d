"""Runs `noxrig test` with no configuration on real source archives, and counts those that pass.

Each line of a list is `NAME==VERSION`. A comment on it says why the archive is counted apart: it ships no
tests, or they cannot pass by its own instructions. Results stay in the folder, so a run can be resumed.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from timing import ENV

PYTHON = "3.12"


def read_list(path: Path) -> dict[str, str]:
    """Each archive's requirement, with the reason to count it apart, if there is one."""
    lines = (line.partition("#") for line in path.read_text(encoding="utf-8").splitlines())
    return {name.strip(): reason.strip() for name, _, reason in lines if name.strip()}


def download(requirement: str, folder: Path) -> Path:
    if not any(folder.glob("archive/*")):
        name = requirement.partition("=")[0]
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", f"--no-binary={name}"]
        subprocess.run([*pip, "--dest", folder / "archive", requirement], env=ENV, check=True)
    return next(folder.glob("archive/*"))


def run_one(requirement: str, folder: Path, seconds: float) -> dict[str, object]:
    shutil.rmtree(folder / "source", ignore_errors=True)
    shutil.unpack_archive(download(requirement, folder), folder / "source")
    argv = [sys.executable, "-m", "noxrig", "test", "--json", "--python", PYTHON]
    source, started = next((folder / "source").iterdir()), time.monotonic()
    with (
        (folder / "log.txt").open("wb") as log,
        subprocess.Popen(
            argv, cwd=source, env=ENV, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
        ) as process,
    ):
        try:
            said = process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            process.terminate()  # noxrig then ends the cell's processes
            process.communicate()
            return {"status": "timeout", "seconds": seconds}
    cell = json.loads(said)["cells"][0] if said else {"status": f"exit {process.returncode}"}
    lines = (folder / "log.txt").read_text("utf-8", "replace").splitlines()
    return {
        **{key: cell.get(key) for key in ("status", "reason", "tests")},
        "chose": next((line.partition(": ")[2] for line in lines if line.startswith("Chose for")), None),
        "seconds": round(time.monotonic() - started, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path, help="such as benchmarks/survey_tuned.txt")
    parser.add_argument("folder", type=Path, help="for the archives, logs and results")
    parser.add_argument("--again", nargs="+", default=[], metavar="NAME", help="run only these, once more")
    parser.add_argument("--seconds", type=float, default=300, help="the time limit for each (default: 300)")
    args = parser.parse_args()
    archives, passed = read_list(args.list), set()
    for requirement, reason in archives.items():
        folder = args.folder.resolve() / requirement.replace("==", "-")
        path = folder / "result.json"
        if requirement.partition("=")[0] in args.again or not (args.again or path.exists()):
            path.write_text(json.dumps(run_one(requirement, folder, args.seconds)))
        result = json.loads(path.read_text()) if path.exists() else {"status": "not run"}
        passed.update([requirement] if result["status"] == "passed" else [])
        count = (result.get("tests") or {}).get("passed", "")
        note = f"apart: {reason}" if reason else result.get("chose") or ""
        print(f"{requirement:<36} {result['status']:<8} {count:>6}  {note}", flush=True)
    counted = {name for name, reason in archives.items() if not reason}
    print(f"{len(passed & counted)} of {len(counted)} passed; {len(archives) - len(counted)} counted apart.")


if __name__ == "__main__":
    main()
