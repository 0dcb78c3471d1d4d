"""Counts the failures that `--affected` and pytest-testmon miss: `ci/dev python benchmarks/mutations.py`.

A miss is a seeded mutation after which the selected tests pass and the whole suite fails.
"""

from __future__ import annotations

import argparse
import ast
import hashlib
import itertools
import json
import os
import random
import re
import sqlite3
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import mean

from suites import BARE, SUITES, Suite

from noxrig import scripts
from noxrig.affected import Unattributed, selection
from noxrig.affected.record import Record

SHARES = {"function": 0.6, "constant": 0.16, "fixture": 0.12, "data": 0.12}
SWAPS = {ast.Eq: ast.NotEq, ast.Lt: ast.GtE, ast.Gt: ast.LtE, ast.In: ast.NotIn, ast.Is: ast.IsNot}
SWAPS |= {new: old for old, new in SWAPS.items()}
# A path, where the replaced bytes start and end, and what replaces them.
Mutation = tuple[str, int, int, bytes]
TIMES = itertools.count(1_000_000_000)


def altered(node: ast.AST) -> str | None:
    if isinstance(node, ast.Constant) and isinstance(node.value, (int, str)):
        value = node.value
        return repr(not value if isinstance(value, bool) else value + (1 if isinstance(value, int) else "X"))
    if isinstance(node, ast.Compare) and type(node.ops[0]) in SWAPS:
        ops = [SWAPS[type(node.ops[0])](), *node.ops[1:]]
        return ast.unparse(ast.Compare(node.left, ops, node.comparators))
    if isinstance(node, ast.BoolOp):
        return ast.unparse(ast.BoolOp(ast.And() if isinstance(node.op, ast.Or) else ast.Or(), node.values))
    return "return None" if isinstance(node, ast.Return) and node.value else None


def sites(node: ast.AST, kind: str | None, in_tests: bool) -> Iterator[tuple[str, ast.AST]]:
    """Every node that may be mutated, with its kind. Docstrings and annotations are left alone."""
    if isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    ):
        return
    if kind:
        yield kind, node
    for field, value in ast.iter_fields(node):
        inner = kind
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and field == "body":
            is_fixture = "fixture" in " ".join(map(ast.unparse, node.decorator_list))
            inner = "fixture" if is_fixture else kind if in_tests else "function"
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                yield from sites(child, inner, in_tests)


def candidates(root: Path, known: Record) -> dict[str, list[Mutation]]:
    found = defaultdict(list)
    for path in (path for path in known.files if (root / path).exists()):
        text, in_tests = (root / path).read_bytes(), path.startswith("tests/")
        if path.endswith(".py") and (in_tests or path in known.wheels["copies"].values()):
            starts = [0, 0, *itertools.accumulate(map(len, text.splitlines(True)))]
            for kind, node in sites(ast.parse(text), None if in_tests else "constant", in_tests):
                if new := altered(node):
                    start, end = starts[node.lineno] + node.col_offset, starts[node.end_lineno]
                    new = new if isinstance(node, ast.Return) else f"({new})"
                    found[kind].append((path, start, end + node.end_col_offset, new.encode()))
        elif in_tests and not path.endswith(".zip"):
            words = itertools.islice(re.finditer(rb"[A-Za-z]+|;", text), 12)
            found["data"] += [(path, word.start(), word.end(), b"x;x") for word in words]
    return {kind: each for kind, each in found.items() if each}


def write(path: Path, text: bytes) -> None:
    path.write_bytes(text)
    os.utime(path, (moment := next(TIMES), moment))  # or Python might trust the last mutation's bytecode


def unaffected(known: Record, path: str, text: bytes) -> dict[str, object]:
    files = {**known.files, path: known.files[path][0] + hashlib.sha256(text).hexdigest()}
    try:
        choice = selection.choose(known, files, lambda _: text)
    except Unattributed:
        return {"unaffected": [], "idle": False}
    return {"unaffected": list(choice.unaffected), "idle": not (choice.affected or choice.may_have_new_tests)}


def trial(suite: Suite, count: int, seed: int) -> Iterator[tuple[str, Mutation, dict]]:
    known, chance = suite.record(), random.Random(seed)
    pool = candidates(suite.peer, known)
    wanted = {kind: min(round(count * SHARES[kind]), len(pool[kind])) for kind in pool}
    wanted["function"] += count - sum(wanted.values())
    drawn = [(kind, each) for kind in wanted for each in chance.sample(pool[kind], wanted[kind])]
    chance.shuffle(drawn)
    with closing(sqlite3.connect(suite.peer / ".testmondata")) as database:
        database.execute("VACUUM INTO ?", [str(suite.peer / ".testmondata-first")])
    argv = [
        suite.scripts / "python",
        Path(__file__).resolve().with_name("mutation_worker.py"),
        *scripts.__path__,
    ]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(argv, cwd=suite.peer, env=BARE, text=True, bufsize=1, **pipes) as worker:

        def ask(request: object) -> dict | None:
            print(json.dumps(request), file=worker.stdin)
            return json.loads(worker.stdout.readline())

        # Unchanged, the whole suite must pass, and testmon select only tests whose ids vary from run to run.
        first = ask({"unaffected": [], "idle": False})
        assert first["missed"] == [], first
        assert first["share"]["testmon"] < 0.05, first
        for kind, (path, start, end, new) in drawn:
            old = (suite.peer / path).read_bytes()
            write(suite.peer / path, text := old[:start] + new + old[end:])
            answer = ask(unaffected(known, path, text))
            write(suite.peer / path, old)
            yield kind, (path, start, end, new), answer or {"missed": [], "share": {}, "crashed": True}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--counts", type=int, nargs=len(SUITES), default=[400, 50, 50], help="for each suite")
    args = parser.parse_args()
    counts, shares = defaultdict(Counter), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for requirement, count in zip(SUITES, args.counts, strict=True):
            answers = trial(Suite.prepare(requirement, Path(folder)), count, args.seed) if count else ()
            for kind, mutation, answer in answers:
                counts[kind].update(
                    ["mutations", *answer["missed"], *(["crashed"] if "crashed" in answer else [])]
                )
                for tool, share in answer["share"].items():
                    shares[kind, tool].append(share)
                print(requirement, kind, mutation[:2], answer, flush=True)
    for kind, seen in counts.items():
        print(f"{kind}: {seen['mutations']} mutations, of which {seen['crashed']} ended the collection")
        for tool in ("noxrig", "testmon"):
            print(f"  {tool} missed {seen[tool]}, and chose {mean(shares[kind, tool]):.0%} of the tests")


if __name__ == "__main__":
    main()
