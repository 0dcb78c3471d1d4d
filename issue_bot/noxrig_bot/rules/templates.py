"""Renders comment templates in Jinja's sandbox. A report's own text never becomes template source."""

from __future__ import annotations

from collections.abc import Mapping

from jinja2 import StrictUndefined, TemplateError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from noxrig_bot.errors import InputError

VARIABLES = ("product", "os", "python", "version", "cuda", "tested_python", "tested_cuda")

_JINJA = ImmutableSandboxedEnvironment(undefined=StrictUndefined)


class Template:
    """A comment template, or plain text if `literal`. `where` is its file and line, for errors."""

    def __init__(self, source: str, where: str, literal: bool = False) -> None:
        self._source = source
        self._where = where
        self._literal = literal
        try:
            unknown = set() if literal else meta.find_undeclared_variables(_JINJA.parse(source))
        except TemplateError as error:
            raise InputError(f"{where}: this comment is not a valid template: {error}") from None
        if unknown := unknown.difference(VARIABLES):
            raise InputError(
                f"{where}: this comment uses `{min(unknown)}`, which is not defined",
                f"choose from: {', '.join(VARIABLES)}",
            )

    def render(self, values: Mapping[str, object]) -> str:
        if self._literal:
            return self._source.strip()
        try:
            return _JINJA.from_string(self._source).render(values).strip()
        except (TemplateError, ArithmeticError, TypeError, ValueError) as error:
            raise InputError(f"{self._where}: this comment cannot be rendered: {error}") from None
