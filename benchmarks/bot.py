"""Times the bot on the worst 65,536-character reports that we can write, against its budget of 200 ms.

The peer is markdown-it-py rendering the same text, which is what a forge spends to show the report.
Run: python benchmarks/bot.py
"""

from __future__ import annotations

import random
import re
import statistics
import sys
import time
from collections.abc import Callable
from datetime import datetime, timezone
from functools import partial
from importlib.resources import files

from markdown_it import MarkdownIt

from noxrig_bot.plans.issues import plan_issue
from noxrig_bot.report_text import LONGEST_BODY
from noxrig_bot.settings import RulesFile, Settings
from noxrig_bot.tracker.model import Issue, Thread, Timestamp, User

BUDGET_MS = 200
ROUNDS = 5
ERROR = "ImportError: libcuda.so.1: cannot open shared object file "
# Each is repeated to fill the body.
UNITS = {
    "an ordinary log": "2024-01-02 10:00:00.123: I trainer.cc:41] step 1200, loss 0.4312, 512 examples/s\n",
    "one word": "a",
    "short words": "a ",
    "short lines": "ab\n",
    "lines just long enough to be prose": "on my \n",
    "blank space": " \t",
    "digits and dots": "1.",
    "backslashes": "C:\\",
    "slashes": "/",
    "emphasis": "*_`",
    "comments that never close": "<!--",
    "empty comments": "<!---->",
    "examples that never close": "(e.g. ",
    "quote marks": "> ",
    "empty questions": "OS:\n",
    "headings": "### Python version\n",
    "versions that are not claims": "requires python 3.9 needs cuda 11.2 needs tf 2.1 not on linux ",
    "lists of systems": "linux/windows/",
    "nvidia-smi": "nvidia-smi ",
    "nested JSON": '{"a":',
    "JSON that never closes": '{"a":[\n',
    "excluded lines": "not illegal instruction, no oom when allocating on host, warning dll load failed\n",
    "near misses": "Error: gpu not libcuda.so no such file or directory: 'c:\\",
    "errors that are set aside": "the import fails, no cudnn found, a dll is missing, which is fixed ",
    "wrapped sentences": "the build fails on my machine when the path of the file is\n",
    "secrets on the quoted line": ERROR + "token=://eyJ-sk-password ",
    "mentions on the quoted line": ERROR + "@a <b> `",
    "Chinese": "\u7cfb\u7edf\uff1a\u663e\u5b58 ",
    "emoji": "\U0001f41b",
}


def bodies() -> dict[str, str]:
    filled = {name: (unit * LONGEST_BODY)[:LONGEST_BODY] for name, unit in UNITS.items()}
    # A random run of the rules' own words reaches the most states of their automata.
    defaults = sorted(files("noxrig_bot.settings").joinpath("defaults").iterdir(), key=str)
    rules = "".join(path.read_text(encoding="utf-8") for path in defaults)
    words = re.findall(r"[\w.']{2,}", rules)
    shuffled = random.Random(0)
    for name, gaps in {"the rules' words on one line": " ", "the rules' words in lines": "       \n"}.items():
        filled[name] = "".join(shuffled.choice(words) + shuffled.choice(gaps) for _ in range(20_000))[
            :LONGEST_BODY
        ]
    return filled


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


def measure(body: str, settings: Settings) -> tuple[float, float, float]:
    """The bot's first time, when RE2 builds its automata, then the medians of the bot and the peer."""
    issue = Issue(1, "Import fails", body, User("reporter"), Timestamp(datetime.now(timezone.utc)))
    bot, peer = partial(plan_issue, Thread(issue, "bot"), settings), partial(MarkdownIt().render, body)
    rounds = [(milliseconds(bot), milliseconds(peer)) for _ in range(ROUNDS)]
    ours, theirs = zip(*rounds, strict=True)
    return ours[0], statistics.median(ours), statistics.median(theirs)


def main() -> int:
    settings = RulesFile("rules.yaml", b"product: tensorflow").settings("")
    print(f"{'body':36} {'first':>8} {'median':>8} {'peer':>8} {'ratio':>7}")
    worst = 0.0
    for name, body in bodies().items():
        first, median, peer = measure(body, settings)
        worst = max(worst, first, median)
        print(f"{name:36} {first:5.0f} ms {median:5.0f} ms {peer:5.0f} ms {median / peer:7.2f}")
    print(f"worst: {worst:.0f} ms of a budget of {BUDGET_MS} ms")
    return 0 if worst < BUDGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
