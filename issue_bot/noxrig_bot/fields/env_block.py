"""Reads the block that `noxrig env --markdown` prints."""

from __future__ import annotations

import json
import re
from itertools import islice

from noxrig_bot.fields import operating_systems, versions
from noxrig_bot.fields.product import Product

_OPENING = re.compile(r"^(?:`{3,8} ?(?:json)? ?\n)?(?=\{\s{0,4}\"\w)", re.IGNORECASE | re.MULTILINE)
_MOST_BLOCKS = 8


def _member(dump: dict[str, object], table: str, key: str) -> str:
    members = dump.get(table)
    value = members.get(key) if isinstance(members, dict) else None
    return value[:100] if isinstance(value, str) else ""


def _fields(dump: dict[str, object], product: Product) -> dict[str, str | None]:
    packages = dump.get("packages")
    is_product = re.compile(product.pattern, re.IGNORECASE).fullmatch
    name = next(filter(is_product, packages if isinstance(packages, dict) else ()), "")
    return {
        "os": operating_systems.in_answer(_member(dump, "os", "system")),
        "python": versions.python_in_answer(_member(dump, "python", "version")),
        "version": versions.product_in_answer(_member(dump, "packages", name)),
        "cuda": versions.cuda_in_answer(_member(dump, "cuda", "toolkit")),
    }


def split_env_block(body: str, product: Product) -> tuple[dict[str, str | None], str]:
    """Return the fields of the first `noxrig env` block in `body`, and the body without it."""
    for opening in islice(_OPENING.finditer(body), _MOST_BLOCKS):
        try:
            dump, end = json.JSONDecoder().raw_decode(body, opening.end())
        except (ValueError, RecursionError):
            continue
        if "schema" in dump and "python" in dump:
            return _fields(dump, product), body[: opening.start()] + body[end:]
    return {}, body
