"""Finds the home folders and the names of the user who runs noxrig."""

import os
import sys
from contextlib import suppress


def homes_and_names() -> tuple[set[str], set[str]]:
    """There can be several of each, as under sudo or where the home folder is behind a link."""
    homes = {os.path.expanduser("~")}
    names = {os.environ.get(name, "") for name in ("USER", "LOGNAME", "USERNAME", "SUDO_USER")}
    if sys.platform != "win32":
        import pwd

        with suppress(KeyError):
            account = pwd.getpwuid(os.getuid())
            homes.add(account.pw_dir)
            names.add(account.pw_name)
    homes = {path.rstrip("/\\") for home in homes for path in (home, os.path.realpath(home))}
    return homes - {"", "~"}, names - {""}
