"""The licence checker's exceptions."""

from __future__ import annotations

from noxrig_licenses.sanitize import printable


class LicenseError(Exception):
    """An error with a message for the user and an optional hint on how to fix it."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        self.message = printable(message)  # it may quote an archive or an index
        super().__init__(self.message)
        self.hint = hint


class BadArtifact(LicenseError):
    """A pin's file is missing, damaged or too large, or has the wrong hash."""


class BadInput(LicenseError):
    """A wrong policy, licence expression or build target."""


class Unavailable(LicenseError):
    """A package index or a required program could not be used."""
