"""Converts Poetry's dependency tables to standard requirements."""

import re
from collections.abc import Iterator, Mapping
from typing import Any


def entries(dependencies: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yields each dependency's name and fields, once for each of its alternatives."""
    for name, entry in dependencies.items():
        for choice in entry if isinstance(entry, list) else [entry]:
            if name.lower() != "python":
                yield name, choice if isinstance(choice, dict) else {"version": choice}


def requirement(name: str, fields: Mapping[str, Any]) -> str:
    extras = f"[{','.join(fields['extras'])}]" if fields.get("extras") else ""
    condition = marker(fields)
    return f"{name}{extras}{specifier(fields.get('version', '*'))}{f' ; {condition}' if condition else ''}"


def marker(fields: Mapping[str, Any]) -> str:
    alternatives = [
        " and ".join(_python_term(sign, version) for sign, version in _bounds(part))
        for part in re.split(r"\|\|?", str(fields.get("python", "*")))
    ]
    terms = [" or ".join(alternatives) if all(alternatives) else "", fields.get("markers", "")]
    terms += [f'sys_platform == "{fields["platform"]}"'] if "platform" in fields else []
    return " and ".join(f"({term})" for term in terms if term)


def _python_term(sign: str, version: str) -> str:
    """To Poetry, `3.10` and `<=3.10` take in every patch release of 3.10."""
    variable = (
        "python_version" if re.fullmatch(r"\d+\.\d+", version) and sign != "~=" else "python_full_version"
    )
    return f'{variable} {sign} "{version}"'


def specifier(text: object) -> str:
    """Converts `^1.2`, `~1.2` or a bare version. Alternatives become the one range that spans them."""
    first, *others = map(_bounds, re.split(r"\|\|?", str(text)))
    if others:
        lower = [
            (">=" if sign == "==" else sign, v.removesuffix(".*")) for sign, v in first if sign[0] in ">="
        ]
        first = lower + [(sign, version) for sign, version in others[-1] if sign[0] == "<"]
    return ",".join(sign + version for sign, version in first)


def _bounds(text: str) -> list[tuple[str, str]]:
    found = []
    for sign, version in re.findall(r"(\^|~=?|[<>=!]*)\s*(\d[\w.*+!]*)", text):
        numbers = [int(number) for number in re.findall(r"\b\d+", version)]
        if sign in ("^", "~"):
            first = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
            bumped = first if sign == "^" else min(1, len(numbers) - 1)
            found += [(">=", version), ("<", ".".join(map(str, [*numbers[:bumped], numbers[bumped] + 1])))]
        elif sign in ("", "=", "==", "!="):
            found.append((sign if sign == "!=" else "==", version))
        else:
            found.append((sign, version.removesuffix(".*")))
    return found
