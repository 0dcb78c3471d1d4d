"""Reads tox.ini as a job's requirements file, which needs neither tox nor an index."""

import re
from pathlib import Path

from noxrig.errors import UsageError
from noxrig.system.text_files import read_text


def requirement_lines(path: Path) -> list[str]:
    """What `[testenv]` installs in every environment, as a requirements file with the same line numbers."""
    import configparser

    text, parser = read_text(path), configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text, path.name)
    except configparser.Error as error:
        raise UsageError(f"{path.name} cannot be read: {error}", "mend it, or move it away") from None
    keys = {
        key: value for title in parser if title.lower() == "testenv" for key, value in parser[title].items()
    }
    wanted = {}
    for key, form in (("deps", "{}"), ("extras", ".[{}]")):
        for line in filter(None, map(str.strip, keys.get(key, "").splitlines())):
            value = line.replace("{toxinidir}", ".").replace("{tox_root}", ".")
            if not re.match(r"[#;]|.*\{|[\w,!.-]+\s*:(?!//)", value):
                wanted[line] = form.format(value)
    return [wanted.pop(re.sub(r"^\w+\s*[=:]", "", line).strip(), "") for line in text.splitlines()]
