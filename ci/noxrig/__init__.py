"""A reproducible build and test harness for Python projects.

`register` is the whole Python interface; the modules inside are internal.
"""

from noxrig.system.version import __version__

__all__ = ["__version__", "register"]


def register() -> None:
    """Call in a noxfile to make each cell a nox session, tagged by its job, device and tier."""
    import sys
    from pathlib import Path

    from noxrig import sessions

    noxfile = sys._getframe(1).f_globals.get("__file__") or "noxfile.py"
    sessions.register(Path(noxfile).resolve())
