"""Stands in for git during a build: leaves its arguments for the host, and prints the host's answer."""

import json
import os
import sys
import time


def main() -> int:
    stem = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), os.urandom(8).hex())
    reads = any(word == "--stdin" or word.startswith("--batch") for word in sys.argv)
    feed = os.fsdecode(sys.stdin.buffer.read()) if reads else ""
    with open(stem, "w", encoding="utf-8") as request:
        json.dump({"cwd": os.getcwd(), "argv": sys.argv[1:], "input": feed}, request)
    os.rename(stem, f"{stem}.asked")
    while not os.path.exists(f"{stem}.answer"):
        time.sleep(0.005)
    with open(f"{stem}.answer", "rb") as answer:
        status, size = map(int, answer.readline().split())
        sys.stderr.buffer.write(answer.read(size))
        sys.stdout.buffer.write(answer.read())
    os.unlink(f"{stem}.answer")
    return status


if __name__ == "__main__":
    sys.exit(main())
