"""Recognises the versions of Python, CUDA and the product, in a form's answer and in free text."""

from __future__ import annotations

import re
from functools import lru_cache

from noxrig_bot.fields.in_use import first_in_use
from noxrig_bot.fields.product import Product

_FLAGS = re.IGNORECASE | re.ASCII
# What stands between a name and its version: "Python 3.9", "python==3.9", "CUDA version is 11.2".
_LINK = (
    r"[\"']?(?:(?: \(|[ _])?(?:version|ver\.?|\u7248\u672c))?(?: is| was|\u662f|\u4e3a)?"
    r" ?(?:[:|@-]|={1,2})? ?[(\"']?v?"
)
_REST = r"(?:\.[\dx]{1,3})?"

_PYTHON = r"(?P<major>[23])\.(?P<minor>\d{1,2})(?!\d)"
_PYTHON_ANSWER = re.compile(rf"(?<![\d.]){_PYTHON}", _FLAGS)
_PYTHON_TEXT = re.compile(
    rf"(?<![a-z_-])(?:c?python3?(?:{_LINK}|\.|\.framework/versions/| (?:-V|--version)\n)"
    rf"|py ?-?|\.pyenv/versions/|(?<=/Library/)Python/){_PYTHON}{_REST}"
    r"|(?:[\\/]python|\.cpython-)(?P<joined>[23]\d{1,2})(?=[\\/.-])",
    _FLAGS,
)

_CUDA = r"(?P<cuda>(?:[5-9]|1\d)\.\d)(?!\d)"
_CUDA_ANSWER = re.compile(rf"(?<![\d.]){_CUDA}", _FLAGS)
_CUDA_TEXT = re.compile(
    rf"(?<![a-z])(?:cuda(?:[ -]?toolkit| runtime|/cudnn)?(?:{_LINK}|[\\/]{{1,2}}v)"
    rf"|(?:compilation tools,|nvcc:) release "
    rf"|nvcc(?: -V| --version)?(?: says| reports| shows| gives|:)? v?){_CUDA}{_REST}",
    _FLAGS,
)
# nvidia-smi prints the newest CUDA that the driver could run, whatever is installed.
_FROM_THE_DRIVER = re.compile(
    r"driver version ?:? [\d.]{3,12}[,;]?\s{1,2}cuda version ?:? ?[\d.]{3,5}"
    r"|\d\d\.\d ?\(?(?:according to |as (?:reported|shown) (?:by|in) "
    r"|from |per |in |via |by |(?<=\())nvidia-smi"
    r"|nvidia-smi(?:(?!nvcc|toolkit|but |installed)[^\n;]){0,60}?(?<![\d.])\d\d\.\d(?!\d)"
    r"|driver (?:supports|reports|shows|says) (?:up to )?(?:cuda )?[\d.]{3,5}",
    _FLAGS,
)
_OTHER_NUMBERS = re.compile(r"(?<!/)(?:cudnn|driver|capability)(?: version)?[ :=-]{0,3}v?[\d.]+", _FLAGS)
# "8.1 / 11.2" is given the wrong way round: only CUDA has had a version above 9.
_CUDNN_FIRST = re.compile(r"^[5-9]\.[\d.]{1,8} ?/ ?(?=1\d\.\d)")

_VERSION = (
    r"(?P<version>\d{1,4}(?:\.\d{1,4}){1,3}(?!\d)(?:[-.]?(?:rc|alpha|beta|dev|post)[-.]?\d{1,14}|[ab]\d{1,2}\b"
    r"|-(?:rc|alpha|beta|dev)\b){0,2}(?:\+(?:cpu|(?:cu|nv|rocm)[\d.]{0,6}\d))?)"
)
_GIT_DESCRIPTION = re.compile(
    r"v?\d{1,4}\.[\w.-]{1,20}-\d{1,6}-g[0-9a-f]{6,40}[\"', ]{1,4}(?=v?\d{1,4}\.\d)", _FLAGS
)
_PRODUCT_ANSWER = re.compile(rf"(?<![\d.]){_VERSION}", _FLAGS)
_ANOTHER_PROGRAM = re.compile(r"(?:python|cuda|cudnn|numpy|ubuntu|bazel|gcc)[ :=]{0,2}[\d.]+", _FLAGS)


def _python(mention: re.Match[str] | None) -> str | None:
    if mention is None:
        return None
    joined = mention.groupdict().get("joined")
    return f"{joined[0]}.{joined[1:]}" if joined else f"{mention['major']}.{mention['minor']}"


def python_in_answer(answer: str) -> str | None:
    return _python(_PYTHON_TEXT.search(answer) if answer[:1].isalpha() else None) or _python(
        _PYTHON_ANSWER.search(answer)
    )


def python_in_text(text: str) -> str | None:
    return _python(first_in_use(_PYTHON_TEXT.finditer(text)))


def cuda_in_answer(answer: str) -> str | None:
    answer = _CUDNN_FIRST.sub("", _OTHER_NUMBERS.sub("", _FROM_THE_DRIVER.sub("", answer)))
    mention = _CUDA_ANSWER.search(answer)
    # In "10 / 7.6" the second number is cuDNN's.
    if mention is None or re.search(r"(?<![\d.])\d{1,2} ?[/,] ?v?$", mention.string[: mention.start()]):
        return None
    return mention["cuda"]


def cuda_in_text(text: str) -> str | None:
    mention = first_in_use(_CUDA_TEXT.finditer(_FROM_THE_DRIVER.sub("", text)))
    return mention["cuda"] if mention else None


def product_in_answer(answer: str) -> str | None:
    mention = _PRODUCT_ANSWER.search(_ANOTHER_PROGRAM.sub("", _GIT_DESCRIPTION.sub("", answer)))
    return mention["version"] if mention else None


@lru_cache(maxsize=64)
def _product_text(product: Product) -> re.Pattern[str]:
    printed = r"\.(?:__)?version(?:__)?\)?[\"'`]{0,2}(?: is| ?[:=]{1,2}| gives| prints| returns)?\s[\"']?"
    return re.compile(
        rf"(?<![a-z_.-]){product.pattern}(?:\[[\w,-]{{1,20}}\])?(?:{_LINK}| r| (?:from [\d.]{{3,9}} )?to "
        rf"|\nVersion: |{printed}){_VERSION}",
        _FLAGS,
    )


@lru_cache(maxsize=64)
def _version_of(product: Product) -> re.Pattern[str]:
    return re.compile(rf"(?:version|release) v?{_VERSION} of {product.pattern}(?![\w-]|\.\w)", _FLAGS)


def product_in_text(text: str, product: Product) -> str | None:
    mention = first_in_use(_product_text(product).finditer(text)) or _version_of(product).search(text)
    if mention is None:
        return None
    described = _GIT_DESCRIPTION.match(text, mention.start("version"))
    return product_in_answer(text[described.end() :][:60]) if described else mention["version"]
