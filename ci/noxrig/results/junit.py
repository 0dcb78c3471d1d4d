"""Reads and writes JUnit XML."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

MAX_BYTES = 256 << 20
MAX_DEPTH = 50
# Of a failure's output, the start and the end are kept.
MAX_OUTPUT = 12_000
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Unreadable(Exception):
    """A JUnit file that cannot be used. Its message reads on from the file's name."""


class Case(NamedTuple):
    name: str
    outcome: str  # passed, failure, error, skipped or xfail
    seconds: float
    message: str = ""
    output: str = ""


class _Builder(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str, system: str) -> None:
        raise Unreadable("declares entities")


def parse(path: Path) -> Element:
    if path.stat().st_size > MAX_BYTES:
        raise Unreadable("is larger than the limit of 256 MiB")
    try:
        top = ElementTree.parse(path, ElementTree.XMLParser(target=_Builder())).getroot()
    except (ElementTree.ParseError, ValueError, LookupError):
        raise Unreadable("is damaged") from None
    level = [top]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise Unreadable("is nested more deeply than JUnit's format allows")
    return top


def case_of(element: Element) -> Case:
    group, name = element.get("classname"), element.get("name", "")
    name, seconds = f"{group}::{name}" if group else name, _seconds(element.get("time", ""))
    if faults := [child for child in element if child.tag in ("failure", "error")]:
        texts = [child.text for child in element if child.text and child.text.strip()]
        return Case(name, faults[0].tag, seconds, faults[0].get("message", ""), clipped("\n".join(texts)))
    skip = element.find("skipped")
    if skip is None:
        # GoogleTest and CTest mark a test that did not run with an attribute.
        return Case(name, "skipped" if element.get("status") in ("notrun", "disabled") else "passed", seconds)
    message = skip.get("message", "")
    reason = skip.text if message == "collection skipped" and skip.text else message
    return Case(name, "xfail" if skip.get("type") == "pytest.xfail" else "skipped", seconds, reason)


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)) and 0 <= number < 1e12:
            return number
    return 0.0


def clipped(text: str) -> str:
    if len(text) <= MAX_OUTPUT:
        return text
    kept = MAX_OUTPUT // 2
    return f"{text[:kept]}\n[{len(text) - MAX_OUTPUT:,} characters are left out]\n{text[-kept:]}"


def element_of(group: str, case: Case) -> Element:
    element = Element("testcase", classname=group, name=case.name, time=f"{case.seconds:.3f}")
    if case.outcome != "passed":
        SubElement(element, case.outcome, message=case.message).text = case.output or None
    return element


def suite(name: str, seconds: float, cases: Sequence[Element]) -> Element:
    tags = Counter(tag for element in cases if len(element) for tag in {child.tag for child in element})
    counts = {"tests": len(cases), "failures": tags["failure"], "errors": tags["error"]}
    counts["skipped"] = tags["skipped"]
    found = Element("testsuite", {"name": name, **{key: str(n) for key, n in counts.items()}})
    found.set("time", f"{seconds:.3f}")
    found.extend(cases)
    return found


def rewrite(top: Element, change: Callable[[str], str]) -> None:
    """Applies `change` to every text and attribute value, as they are before XML escapes them."""
    for element in top.iter():
        element.text, element.tail = (text and change(text) for text in (element.text, element.tail))
        element.attrib = {name: change(value) for name, value in element.attrib.items()}


def document(suites: Iterable[Element]) -> bytes:
    top = Element("testsuites")
    top.extend(suites)
    for key in ("tests", "failures", "errors", "skipped"):
        top.set(key, str(sum(int(text) for each in top if (text := each.get(key, "")).isdecimal())))
    text = _NOT_XML.sub("", ElementTree.tostring(top, "unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()
