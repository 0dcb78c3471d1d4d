"""Ops on strings."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.saved_model.rules.registry import each, kernel
from tensorlet.saved_model.rules.sparse import row_splits, sparse_rows

_ESCAPES = {b"\n": rb"\n", b"\r": rb"\r", b"\t": rb"\t", b"'": rb"\'", b'"': rb"\"", b"\\": rb"\\"}


def _raw(attribute: str) -> bytes:
    return attribute.encode(errors="surrogateescape")


def _as_text(function: Callable[[str], str]) -> Callable[[bytes], bytes]:
    return lambda item: _raw(function(item.decode(errors="surrogateescape")))


kernel("StringJoin")(lambda *xs, separator="": each(lambda *parts: _raw(separator).join(parts), *xs))
kernel("StringLower")(lambda x, *, encoding="": each(_as_text(str.lower) if encoding else bytes.lower, x))
kernel("StringUpper")(lambda x, *, encoding="": each(_as_text(str.upper) if encoding else bytes.upper, x))
kernel("StringStrip")(lambda x: each(bytes.strip, x))
kernel("StringLength")(
    lambda x, *, unit="BYTE": each(len if unit == "BYTE" else lambda s: len(s.decode()), x, dtype="i4")
)


@kernel("StringToNumber")
def _to_number(x: Any, *, out_type: Any = dtypes.float32) -> Any:
    return each(float if out_type.is_floating else int, x, dtype=out_type.as_numpy_dtype)


@kernel("AsString")
def _as_string(
    x: Any,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Any:
    if x.dtype.kind == "b":
        return each(lambda item: b"true" if item else b"false", x)
    kind = "d" if x.dtype.kind in "iu" else "g" if shortest else "e" if scientific else "f"
    form = f"%{fill}{width if width >= 0 else ''}{f'.{precision}' if precision >= 0 else ''}{kind}".encode()
    return x if x.dtype.hasobject else each(lambda item: form % item, x)


@kernel("StringSplitV2", "indices values shape")
def _split(x: Any, separator: Any, *, maxsplit: int = -1) -> list[Any]:
    return sparse_rows([item.split(separator.item() or None, maxsplit) for item in x], object)


@kernel("StringSplit", "indices values shape")
def _split_at_any(x: Any, delimiters: Any, *, skip_empty: bool = True) -> list[Any]:
    marks = re.escape(delimiters.item())
    rows = [re.split(b"[%s]" % marks, item) if marks and item else re.findall(b"(?s).", item) for item in x]
    return sparse_rows([[part for part in row if part or not skip_empty] for row in rows], object)


_SET_OR_ESCAPE = r"\\.|\[\^?\]?(?:\\.|\[:[a-z]+:\]|[^\]\\])*\]"
_NAMED_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\t-\r ",
    "upper": "A-Z",
    "word": "0-9A-Z_a-z",
    "xdigit": "0-9A-Fa-f",
}


def _without_named_classes(found: re.Match[str]) -> str:
    """Spell out POSIX classes such as `[:punct:]` inside a set."""
    inside = re.sub(r"\\.|\[:([a-z]+):\]", lambda one: _NAMED_CLASSES.get(one[1], one[0]), found[0][1:])
    return found[0][0] + inside


def _compile(pattern: str) -> re.Pattern[str]:
    """Translate an RE2 pattern to Python's `re`. Refuse syntax that differs between them."""
    pattern = re.sub(_SET_OR_ESCAPE, _without_named_classes, pattern)
    if re.search(r"\[:\^?[a-z]+:\]|\\[pPQzC]", pattern):
        raise NotImplementedError(f"the pattern {pattern!r} is not supported")
    compiled = re.compile(pattern, re.ASCII)
    if compiled.flags & re.MULTILINE:
        return compiled
    # Python's `$` also matches before a last newline. Escapes and sets are matched to pass over them.
    token = r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(\$)"
    return re.compile(re.sub(token, lambda found: r"\Z" if found[1] else found[0], pattern), re.ASCII)


@kernel("StaticRegexReplace")
def _replace(x: Any, *, pattern: str, rewrite: str, replace_global: bool = True) -> Any:
    compiled, template = _compile(pattern), re.sub(r"\\(\d)", r"\\g<\1>", rewrite)

    def replace(item: str) -> str:
        """Unlike `re.sub`, RE2 steps over an empty match that follows another match."""
        parts, position, end = [], 0, -1
        while position <= len(item) and (replace_global or end < 0):
            if not (found := compiled.search(item, position)):
                break
            if found.end() == end:
                parts.append(item[position : position + 1])
                position += 1
            else:
                parts += [
                    item[position : found.start()],
                    found.expand(template) if "\\" in template else template,
                ]
                position = end = found.end()
        return "".join(parts) + item[position:]

    return each(_as_text(replace), x)


@kernel("StaticRegexFullMatch")
def _matches(x: Any, *, pattern: str) -> Any:
    compiled = _compile(pattern)
    return each(lambda item: bool(compiled.fullmatch(item.decode(errors="surrogateescape"))), x, dtype=bool)


@kernel("Substr")
def _substring(x: Any, starts: Any, lengths: Any, *, unit: str = "BYTE") -> Any:
    def cut(item: Any, start: int, length: int) -> Any:
        if abs(start) > len(item):
            raise ValueError(f"position {start} is outside a string of {len(item)}")
        return item[start:] if length < 0 else item[start:][:length]

    return each(cut if unit == "BYTE" else lambda s, *at: cut(s.decode(), *at).encode(), x, starts, lengths)


@kernel("ReduceJoin")
def _reduce_join(x: Any, axes: Any, *, keep_dims: bool = False, separator: str = "") -> Any:
    for axis in axes.ravel():
        rows = np.moveaxis(x, axis, -1)
        joined = [_raw(separator).join(rows[index]) for index in np.ndindex(rows.shape[:-1])]
        x = np.expand_dims(np.array(joined, object).reshape(rows.shape[:-1]), axis)
    return x if keep_dims else x.squeeze(tuple(axes.ravel()))


@kernel("StringNGrams", "ngrams ngrams_splits")
def _ngrams(
    x: Any,
    splits: Any,
    *,
    separator: str,
    ngram_widths: list[int],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> list[Any]:
    def grams(words: Any, width: int) -> list[bytes]:
        count = width - 1 if pad_width < 0 else min(pad_width, width - 1)
        padded = [*[_raw(left_pad)] * count, *words, *[_raw(right_pad)] * count]
        return list(map(_raw(separator).join, zip(*(padded[i:] for i in range(width)), strict=False)))

    def row(words: Any) -> list[bytes]:
        found = [gram for width in ngram_widths for gram in grams(words, width)] if x.size else []
        short = preserve_short_sequences and len(words) and not found
        return grams(words, len(words) + 2 * pad_width) if short else found

    rows = [row(x[start:stop].tolist()) for start, stop in pairwise(splits)]
    return [np.fromiter(chain(*rows), object), row_splits(map(len, rows), splits.dtype)]


def _require_plain_utf8(encoding: str, *rare_settings: bool) -> None:
    if encoding.upper() not in ("UTF-8", "UTF8") or any(rare_settings):
        raise NotImplementedError("only UTF-8, with the default replacements, is supported")


@kernel("UnicodeDecode", "row_splits char_values")
def _decode(
    x: Any,
    *,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    Tsplits: Any = dtypes.int64,
) -> list[Any]:
    _require_plain_utf8(input_encoding, replacement_char != 0xFFFD, replace_control_characters)
    rows = [item.decode(errors=errors) for item in x.flat]
    return [row_splits(map(len, rows), Tsplits.as_numpy_dtype), np.fromiter(map(ord, chain(*rows)), "i4")]


@kernel("UnicodeEncode")
def _encode(
    x: Any, splits: Any, *, output_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD
) -> Any:
    _require_plain_utf8(output_encoding, replacement_char != 0xFFFD)
    rows = (x[start:stop].astype("<i4").tobytes() for start, stop in pairwise(splits))
    return np.fromiter((row.decode("utf-32-le", errors).encode() for row in rows), object)


def _shown(item: Any) -> bytes:
    if isinstance(item, bytes):
        return b'"%s"' % re.sub(
            rb"[\0-\x1f\x7f'\"\\]", lambda c: _ESCAPES.get(c[0], b"\\%03o" % c[0][0]), item
        )
    if item.dtype.kind != "f":
        return b"%d" % item
    short, exact = (b"%.*g" % (digits, item) for digits in ((15, 17) if item.itemsize == 8 else (6, 9)))
    return short if item.dtype.type(short) == item else exact


def _summary(x: Any, ends: int, depth: int = 1) -> bytes:
    if not np.ndim(x):
        return _shown(x)
    cut = 0 <= 2 * ends < len(x)
    parts = [_summary(row, ends, depth + 1) for row in ([*x[:ends], *x[len(x) - ends :]] if cut else x)]
    gap = b"\n" * (x.ndim - 1) + b" " * depth if x.ndim > 1 else b" "
    return b"[%s]" % gap.join([*parts[:ends], b"...", *parts[ends:]] if cut else parts)


@kernel("StringFormat")
def _format(*xs: Any, template: str = "%s", placeholder: str = "%s", summarize: int = 3) -> Any:
    texts = [_summary(x[()], summarize) for x in xs]
    return b"".join(chain(*zip(_raw(template).split(_raw(placeholder)), [*texts, b""], strict=True)))
