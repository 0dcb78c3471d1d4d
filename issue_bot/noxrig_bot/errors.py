"""The bot's exceptions."""

from __future__ import annotations


class BotError(Exception):
    """An error with a message for the user and an optional hint on how to fix it."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class InputError(BotError):
    """A wrong rules file, event, results file or variable."""


class ForgeError(BotError):
    """A failed request to GitHub or Gitea. `status` is None for a failure that a retry may fix."""

    def __init__(self, message: str, hint: str | None = None, status: int | None = None) -> None:
        super().__init__(message, hint)
        self.status = status


class CommentRaceError(ForgeError):
    """Another run posted the bot's comment first, so this run has to plan again."""
