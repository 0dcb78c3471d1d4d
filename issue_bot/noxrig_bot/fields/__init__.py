"""Extracts the OS and the Python, product and CUDA versions from a bug report."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass

from noxrig_bot.fields import operating_systems, versions
from noxrig_bot.fields.env_block import split_env_block
from noxrig_bot.fields.form_answers import read_answers
from noxrig_bot.fields.product import Product

__all__ = ["FIELD_NAMES", "Fields", "Product", "read_fields"]

FIELD_NAMES = ("os", "python", "version", "cuda")

# An address says where something was fetched from, not what the reporter runs.
_URL = re.compile(r"https?://[^\s)\"']*")


@dataclass(frozen=True)
class Fields:
    """The reporter's environment. A field that the report does not give is None."""

    os: str | None = None
    python: str | None = None
    version: str | None = None
    cuda: str | None = None

    def as_dict(self) -> dict[str, str | None]:
        return asdict(self)

    def filled_from(self, other: Fields) -> Fields:
        return Fields(*(getattr(self, name) or getattr(other, name) for name in FIELD_NAMES))


def read_fields(body: str, product: Product) -> Fields:
    """Read the fields from a `noxrig env` block, else from form answers, else from prose and logs.

    In prose the first mention wins. Unticked boxes, URLs and wheel tags are not evidence.
    """
    dumped, body = split_env_block(body, product)
    answers, rest = read_answers(_URL.sub("", body), product)

    def answered(name: str, read: Callable[[str], str | None]) -> str | None:
        return next(filter(None, map(read, answers.get(name, ()))), None)

    return Fields(**dumped).filled_from(
        Fields(
            answered("os", operating_systems.in_answer) or operating_systems.in_text(rest),
            answered("python", versions.python_in_answer) or versions.python_in_text(rest),
            answered("version", versions.product_in_answer)
            or versions.product_in_text(rest, product)
            or answered("any_version", versions.product_in_answer),
            answered("cuda", versions.cuda_in_answer) or versions.cuda_in_text(rest),
        )
    )
