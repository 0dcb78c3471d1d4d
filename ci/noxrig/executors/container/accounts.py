"""Writes /etc/passwd and /etc/group entries for the calling user inside a container."""

from pathlib import Path

from noxrig.executors.container.image_facts import ImageFacts


def name_of(number: int) -> str:
    """Returns the user's name in the container, which is the same on every machine."""
    return "noxrig" if number else "root"


def files(survey: ImageFacts, user: tuple[int, int], home: Path) -> dict[str, str]:
    """The texts of /etc/passwd and /etc/group."""
    uid, gid = user
    place = "/tmp" if {":", "\n"} & set(str(home)) else home
    return {
        "passwd": _with(survey.passwd, uid, f"{gid}::{place}:/bin/sh"),
        "group": _with(survey.group, gid, ""),
    }


def _with(text: str, number: int, rest: str) -> str:
    rows = [line.split(":") for line in text.splitlines()]
    others = [row for row in rows if row[0] != name_of(number) and row[2:3] != [str(number)]]
    return "\n".join([f"{name_of(number)}:x:{number}:{rest}", *map(":".join, others), ""])
