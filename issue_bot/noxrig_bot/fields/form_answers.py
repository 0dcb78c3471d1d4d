"""Pairs the questions of an issue form or template with their answers."""

from __future__ import annotations

import re
from functools import lru_cache

from noxrig_bot.fields.product import Product

_LONGEST_ANSWER = 300
_MOST_QUESTIONS = 200
_QUESTIONS = {
    "os": r"(?:host )?(?:os|operating system|platform|system|distro|\u64cd\u4f5c\u7cfb\u7edf|\u7cfb\u7edf)"
    r"(?:(?: ?[/&,] ?| and | )(?:platform|distribution|version|name|type|architecture)){0,3}",
    "python": r"python(?: interpreter)?",
    "cuda": r"cuda(?: toolkit| runtime)?(?: ?(?:/|and|&|,|\+) ?cudnn)?",
}
_DECORATION = re.compile(r"```[a-z]{2,12}\n|[*`]|</?(?:b|strong|em|code|li|p)>|(?<!\w)__|__(?!\w)")
# A list whose lines an editor has run together.
_RUN_ON = re.compile(r" (?=- [A-Z][\w/]{1,15} [^:\n]{0,60}:)")
# Another question, where an answer would stand.
_QUESTION_LIKE = re.compile(r"#|[-+|] |\d\. |[^:]{2,80}:(?![\\/])|.{0,40}\b(?:version|information)\b|<", re.I)
_BARE_VERSION = re.compile(r"\W{0,3}(?:[a-z_-]{2,20} ?)?v?\d", re.IGNORECASE)


@lru_cache(maxsize=64)
def _question(product: Product) -> re.Pattern[str]:
    subjects = {**_QUESTIONS, "version": product.pattern}
    named = "|".join(f"(?P<{field}>{subject})" for field, subject in subjects.items())
    return re.compile(
        r"(?P<heading>#{1,6} ?)?(?:[-+|] ?|\d\. )? ?"
        r"(?:(?:what|which|your|installed) (?:is your )?)?(?:versions? of )?"
        rf"(?:(?:{named})(?:[ _-]?(?:versions?|ver\.?|\u7248\u672c))?|(?P<any_version>version))"
        r"(?: (?:are you|do you) \w{2,9}(?: on)?| used| installed| library| and how it was installed)?"
        r"(?: ?[(\[](?:[^()\[\]\d]{0,80}[)\]]|[^()\[\]]{0,80}[)\]](?= ?:)))?"
        r" ?(?:[:|?=]{1,2}|- |$|(?<=[)\]] ))(?P<answer>.*)",
        re.IGNORECASE,
    )


def _answer_below(lines: list[str], under_heading: bool, field: str) -> str:
    """Return the answer that starts on the line after its question."""
    if under_heading:
        section = re.split(r"^#", "\n".join(lines), maxsplit=1, flags=re.MULTILINE)[0]
        return section[:_LONGEST_ANSWER]
    if not lines or _QUESTION_LIKE.match(lines[0]):
        return ""
    return lines[0] if field == "os" or _BARE_VERSION.match(lines[0]) else ""


def _is_from_nvidia_smi(line: str, previous: str) -> bool:
    """Whether the line is the driver's CUDA version, as `nvidia-smi -q` prints it."""
    after_driver = re.match(r"(?i)driver version ?:|.{0,20}nvidia-smi$", previous)
    return after_driver is not None and line.startswith("CUDA Version")


def read_answers(body: str, product: Product) -> tuple[dict[str, list[str]], str]:
    """Return each field's answers in order, and the body with the questions removed."""
    lines = [
        line for line in map(str.strip, _RUN_ON.sub("\n", _DECORATION.sub("", body)).split("\n")) if line
    ]
    ask = _question(product).match
    found = [(index, match) for index, line in enumerate(lines) if len(line) > 1 and (match := ask(line))]
    answers: dict[str, list[str]] = {}
    for index, match in found[:_MOST_QUESTIONS]:
        field = next(name for name in (*_QUESTIONS, "version", "any_version") if match[name])
        if field == "any_version" and not match["heading"]:
            continue
        if index and _is_from_nvidia_smi(lines[index], lines[index - 1]):
            lines[index] = ""
            continue
        answer = match["answer"].strip(" |")
        below = answer or _answer_below(lines[index + 1 : index + 4], bool(match["heading"]), field)
        answers.setdefault(field, []).append(below[:_LONGEST_ANSWER])
        lines[index] = answer
    return answers, "\n".join(lines)
