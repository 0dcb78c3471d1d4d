"""Formats a dump for a terminal, or as a collapsed Markdown block for a bug report."""

import html
import json
import re
from collections.abc import Mapping
from typing import Any, TextIO

from noxrig.console import terminal
from noxrig.dumps.model import Dump, gibibytes
from noxrig.system import storage

__all__ = ["markdown", "text"]

_NOTABLE_FLAGS = re.compile(r"sse4_2|avx2?|fma|avx512f|amx_tile|asimd|sve2?")


def text(dump: Dump, stream: TextIO) -> str:
    """Formats a dump. A cell's values are followed by the host's where they differ."""
    own, outer = _facts(dump), _facts(dump.outside) if dump.outside else None
    rows = []
    for label in dict.fromkeys([*own, *(outer or ())]):
        rows.append((label, own.get(label, "none")))
        if outer is not None and label not in ("cell", "image") and outer.get(label) != own.get(label):
            rows.append(("  outside", outer.get(label, "none")))
    blocks = ["\n".join(f"{label:<10} {value}" for label, value in rows)]
    packages, variables = (dump.outside.packages, dump.outside.variables) if dump.outside else (None, None)
    blocks += _listing("packages", "==", dump.packages, packages)
    blocks += _listing("variables", "=", dump.variables, variables)
    remarks = [
        f"{terminal.paint('warning:', 'yellow', stream)} {terminal.printable(w)}" for w in dump.warnings
    ]
    remarks += [f"note: {terminal.printable(note)}" for note in dump.notes]
    return "\n\n".join(filter(None, [*map(terminal.printable, blocks), "\n".join(remarks)]))


def _facts(dump: Dump) -> dict[str, str]:
    cell, python, system, cpu, cuda, git = (
        part or {} for part in (dump.cell, dump.python, dump.os, dump.cpu, dump.cuda, dump.git)
    )
    facts = {
        "cell": cell and f"{cell['id']}, {'on the host' if cell['executor'] == 'host' else 'in a container'}",
        "image": _joined(*(f"{name} ({id_[:19]})" for name, id_ in cell.get("images", {}).items())),
        "Python": _joined(
            python.get("version"),
            python.get("implementation"),
            python.get("free_threaded") and "free-threaded",
            python.get("executable"),
        ),
        "OS": _joined(*map(system.get, ("system", "name", "machine", "libc")), _with("kernel", system)),
        "CPU": _joined(
            cpu.get("model"),
            cpu.get("count") and f"{cpu['count']} core{'s' if cpu['count'] != 1 else ''}",
            " ".join(filter(_NOTABLE_FLAGS.fullmatch, cpu.get("flags", ()))),
        ),
        "memory": dump.memory and gibibytes(dump.memory),
        "GPU": "; ".join(_joined(gpu["model"], _with("driver", gpu)) for gpu in dump.gpus or ()) or "none",
        "CUDA": _joined(_with("toolkit", cuda), _with("driver", cuda)),
        **(dump.compilers or {}),
        "commit": _joined(git.get("commit"), git.get("dirty") and "with uncommitted changes"),
    }
    return {label: str(value) for label, value in facts.items() if value}


def _with(name: str, facts: Mapping[str, Any]) -> str:
    return f"{name} {facts[name]}" if facts.get(name) else ""


def _joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def _listing(
    title: str, sign: str, own: Mapping[str, str] | None, outer: Mapping[str, str] | None
) -> list[str]:
    if own is None:
        return []
    lines = [f"{title} ({len(own)})"]
    for name, value in own.items():
        differs = outer is not None and name in outer and outer[name] != value
        lines.append(f"  {name}{sign}{value}" + (f"  # outside: {outer[name]}" if outer and differs else ""))
    if title == "variables" and (withheld := [name for name in outer or () if name not in own]):
        lines.append(f"  # set only outside: {', '.join(withheld)}")
    return ["\n".join(lines)]


def markdown(dump: Dump) -> str:
    python, system = dump.python or {}, dump.os or {}
    count = len(dump.warnings)
    summary = _joined(
        (dump.cell or {}).get("id"),
        python.get("version") and f"Python {python['version']}",
        f"{system.get('system', '')} {system.get('machine', '')}".strip(),
        count and f"{count} warning{'s' if count != 1 else ''}",
    )
    # Escaped, no value can end the fence or start an HTML comment.
    body = _laid_out({"schema": storage.SCHEMA, **dump.to_json()}, "").replace("`", r"\u0060")
    body = re.sub(r"<(?=[!/a-zA-Z])", r"\\u003c", body)
    title = f"<summary>noxrig env: {html.escape(summary)}</summary>"
    return f"<details>{title}\n\n```json\n{body}\n```\n\n</details>"


def _laid_out(record: Mapping[str, Any], indent: str) -> str:
    """Formats a dump's JSON with one line for each part, package or variable."""
    lines = []
    for name, value in record.items():
        opened = value and isinstance(value, Mapping) and name in ("packages", "variables", "outside")
        shown = _laid_out(value, indent + "  ") if opened else json.dumps(value)
        lines.append(f"{indent}  {json.dumps(name)}: {shown}")
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
