"""Finds what a project now asks for that the versions in its lock cannot show: a tag, an index, an extra."""

from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from noxrig.locks.own_locks.entries import Entry
from noxrig.locks.spec import LockSpec
from noxrig.machine.indexes import without_login


def of_git(entries: Sequence[Entry], wanted: LockSpec) -> Iterator[str]:
    for item in (*wanted.requirements, *wanted.overrides):
        locked = [entry for entry in entries if entry.pin.name == item.name and entry.pin.commit]
        url = item.url or ""
        if url.startswith("git+") and locked and not any(_is_checkout_of(entry, url) for entry in locked):
            yield f"{item.where} asks for another revision or folder of {item.name} than it has"


def _is_checkout_of(entry: Entry, url: str) -> bool:
    asked, pinned = urlsplit(url), urlsplit(entry.pin.release)
    revision = asked.path.partition("@")[2] or "HEAD"
    same = entry.revision is None or revision == (entry.revision or "HEAD")
    is_its_commit = len(revision) >= 7 and (entry.pin.commit or "").startswith(revision)
    return (same or is_its_commit) and asked.fragment == pinned.fragment


def of_indexes(entries: Sequence[Entry], wanted: LockSpec) -> Iterator[str]:
    """For a lock that names the index of each entry, unless that is the default one."""
    for tie in wanted.ties:
        address = wanted.settings.addresses.get(tie.index, "").rstrip("/")
        locked = {
            without_login(entry.pin.index or "").rstrip("/")
            for entry in entries
            if entry.pin.name == tie.name
        }
        if locked and address not in locked:
            yield f"it does not take {tie.name} from the index `{tie.index}`"


def of_extras(entries: Sequence[Entry], wanted: LockSpec) -> Iterator[str]:
    """For a lock that records which extras were asked for."""
    for item in wanted.requirements:
        locked = {extra for entry in entries if entry.pin.name == item.name for extra in entry.requires}
        if locked and not item.extras <= locked:
            yield f"{item.where} asks for {item}, but it was locked without `{min(item.extras - locked)}`"
