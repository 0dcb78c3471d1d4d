"""Calls a project's build backend. For metadata, it also reports the files that it saw being read."""

from __future__ import annotations

import gc
import importlib
import json
import os
import sys
import traceback
from typing import Any

BUILD_TOOLS = ("ninja", "ninja-build", "samu", "cmake", "cmake3", "patchelf", "make", "gmake")
READS = {"open", "os.link", "os.rename", "os.symlink", "shutil.copyfile"}


def watch(tree: str, read: set[str]) -> None:
    def note(event: str, details: tuple[Any, ...]) -> None:
        if event in READS and isinstance(details[0], (str, bytes, os.PathLike)):
            path = os.path.abspath(os.fsdecode(details[0]))
            folder, name = os.path.split(path)
            if os.path.basename(folder) == "__pycache__":  # bytecode stands for its source
                path = os.path.join(os.path.dirname(folder), name.partition(".")[0] + ".py")
            for found in {path, os.path.realpath(path)} if path.startswith(tree + os.sep) else ():
                read.add(found[len(tree) + 1 :].replace(os.sep, "/"))
        elif event in ("os.listdir", "os.scandir") and not isinstance(details[0], int) and by_project(tree):
            path = os.path.abspath(os.fsdecode(details[0] or "."))
            if (path + os.sep).startswith(tree + os.sep):
                read.add(os.path.relpath(path, tree).replace(os.sep, "/") + "/")

    sys.addaudithook(note)


def by_project(tree: str) -> bool:
    """Whether the project's own code made the audited call, and not the backend or an import."""
    frame: Any = sys._getframe(2)
    while frame:
        name = frame.f_code.co_filename
        if "site-packages" in name or name.startswith("<frozen importlib"):
            return False
        if name in ("<string>", "setup.py") or name.startswith(tree):
            return True
        frame = frame.f_back
    return False


def call(request: dict[str, Any]) -> dict[str, Any]:
    sys.path[:0] = [os.path.abspath(folder) for folder in request["backend_path"]]
    module, _, attributes = request["backend"].partition(":")
    backend: Any = importlib.import_module(module)
    for name in filter(None, attributes.split(".")):
        backend = getattr(backend, name)
    hook, output = request["hook"], request["output"]
    settings = [request["settings"]] if request["settings"] else []
    if hook in ("asks", "editable-asks"):
        hide_build_tools()
        name = "get_requires_for_build_" + ("wheel" if hook == "asks" else "editable")
        return {"asks": list(getattr(backend, name)(*settings)) if hasattr(backend, name) else []}
    if hook == "metadata" and hasattr(backend, "prepare_metadata_for_build_wheel"):
        return {"made": backend.prepare_metadata_for_build_wheel(output, *settings)}
    return {
        "made": getattr(backend, "build_wheel" if hook == "metadata" else f"build_{hook}")(output, *settings)
    }


def hide_build_tools() -> None:
    """Backends ask for these only where the machine lacks them, but a lock must serve every machine."""
    import shutil

    which = shutil.which

    def hiding(name: str, *more: Any, **options: Any) -> Any:
        return None if os.path.basename(name) in BUILD_TOOLS else which(name, *more, **options)

    vars(shutil)["which"] = hiding


def main() -> None:
    gc.set_threshold(50_000)  # importing a backend makes many objects and little garbage
    request = json.loads(sys.argv.pop())
    read: set[str] = set()
    del sys.path[0]  # the project's folder, whose modules must not stand in for the backend's
    if request["hook"] == "metadata":
        watch(request["tree"], read)
    try:
        answer = call(request)
    except Exception as error:
        # The project's own lines and the reason say what is wrong; the backend's frames bury that.
        for frame in traceback.extract_tb(error.__traceback__):
            if frame.filename.startswith(request["tree"]) or (
                frame.filename == "<string>" and frame.name == "<module>"
            ):
                name = "setup.py" if frame.filename == "<string>" else frame.filename
                print(f"{name}:{frame.lineno}: {frame.line or ''}", file=sys.stderr)
        sys.exit("".join(traceback.format_exception_only(type(error), error)).rstrip())
    answer["read"] = sorted(read)
    with open(os.path.join(request["output"], "answer.json"), "w", encoding="utf-8") as file:
        json.dump(answer, file)
    if hasattr(gc, "freeze"):  # PyPy has none
        gc.freeze()


if __name__ == "__main__":
    main()
