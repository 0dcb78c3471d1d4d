"""Finds the checks that do not suit a project, because it does not use their tool."""

import re
from pathlib import Path

_SETTINGS = """
    pyproject.toml setup.cfg tox.ini tox.toml hatch.toml pytest.ini .pytest.ini pytest.toml .pytest.toml
    noxfile.py Makefile conftest.py .pre-commit-config.yaml .github/workflows/*.y*ml .gitlab-ci.yml
"""


def find(root: Path) -> list[str]:
    uses_ruff = (root / "ruff.toml").exists() or (root / ".ruff.toml").exists()
    uses_ruff = uses_ruff or _mention(root, f"{_SETTINGS} *requirements*.* requirements/*.in", rb"\bruff\b")
    uses_doctests = _mention(root, f"{_SETTINGS} test/*.py tests/*.py", rb"doctest")
    return [name for name, used in (("lint", uses_ruff), ("doctests", uses_doctests)) if not used]


def _mention(root: Path, globs: str, pattern: bytes) -> bool:
    paths = (path for glob in globs.split() for path in root.glob(glob) if path.is_file())
    return any(re.search(rb"(?m)^[^#\n]*" + pattern, path.read_bytes()) for path in paths)
