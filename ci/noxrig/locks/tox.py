"""Reads what a tox.ini installs for every test environment, as the lines of a requirements file."""

from __future__ import annotations

import re
from pathlib import Path

from noxrig.system.text_files import read_text


def requirement_lines(path: Path) -> list[str]:
    """One for each line of the file, so that their numbers hold. Most are empty.

    A line for some environments only, or with a substitution, is left out.
    """
    found = []
    section = key = ""
    for line in read_text(path).splitlines():
        value = line.strip()
        if line.startswith("["):
            section, key = value, ""
        elif line[:1].isalpha():
            key, _, value = map(str.strip, line.partition("="))
        value = value.replace("{toxinidir}", ".").replace("{tox_root}", ".")
        if section != "[testenv]" or not value or re.match(r"[#;]|.*\{|[\w,!.-]+\s*:(?!//)", value):
            found.append("")
        else:
            found.append({"deps": value, "extras": f".[{value}]"}.get(key, ""))
    return found
