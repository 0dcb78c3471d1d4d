"""The issue bot: turns an issue tracker's events into comments, labels and assignments.

Other packages import only from here. Every name but those for masking is loaded on first use, so that
`noxrig test` does not pay for httpx, RE2 or YAML.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from noxrig_bot.masking import MASK, is_secret_name, mask_secrets

__all__ = [
    "MASK", "ForgeError", "InputError", "Product", "RulesFile", "check", "inline_code", "is_secret_name",
    "mask_secrets", "normalize_punctuation", "read_fields", "read_report", "serve", "sweep", "triage",
]  # fmt: skip

# In the order in which a name is looked for, the quickest to import first.
_LAZY_MODULES = ("errors", "markdown", "report_text", "fields", "settings", "commands")

if TYPE_CHECKING:
    from noxrig_bot.commands import check, serve, sweep, triage
    from noxrig_bot.errors import ForgeError, InputError
    from noxrig_bot.fields import Product, read_fields
    from noxrig_bot.markdown import inline_code
    from noxrig_bot.report_text import normalize_punctuation, read_report
    from noxrig_bot.settings import RulesFile
else:

    def __getattr__(name: str) -> object:
        for module in _LAZY_MODULES if name in __all__ else ():
            if value := getattr(import_module(f"{__name__}.{module}"), name, None):
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
