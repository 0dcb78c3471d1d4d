"""One error class for each way in which a check can end without findings."""

from __future__ import annotations

from noxrig_licenses.formats.messages import plain

__all__ = ["BadArtifact", "BadInput", "LicenseError", "Unavailable"]


class LicenseError(Exception):
    """What happened and where, with a hint at what mends it."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        self.message = plain(message)  # it may quote an archive or an index
        super().__init__(self.message)
        self.hint = hint


class BadArtifact(LicenseError):
    """A pin names no file, or one that has another hash, is damaged or is too large."""


class BadInput(LicenseError):
    """A wrong policy, licence expression or build target."""


class Unavailable(LicenseError):
    """An index or a program that the check needs did not answer."""
