"""Scripts that run on a cell's own Python, 3.8 or later, with nothing but its standard library."""

from pathlib import Path


def source(name: str) -> str:
    return Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8")


def package(*names: str) -> dict[str, str]:
    """These modules by their paths in a cell's site-packages, where they form the package `_noxrig`."""
    return {"_noxrig/__init__.py": "", **{f"_noxrig/{name}.py": source(name) for name in names}}
