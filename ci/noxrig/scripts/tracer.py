"""Records which of the project's functions and files a process uses. It needs Python 3.12.

Events are switched on for the project's code alone. Each function reports its first call and is then
switched off until the next test, so it runs at full speed meanwhile.
"""

from __future__ import annotations

import _thread
import functools
import json
import os
import sys
import warnings
from importlib.util import source_hash
from os import getcwd
from types import CodeType, FunctionType
from typing import Any

from . import file_reads, real_files, state_writers
from .lasting_objects import LastingObjects
from .patching import after_import

# A use is a path and the first line of a function, or one of these in place of the line.
MODULE, READ, LISTED, CHILD = 0, -1, -2, -3
CHILD_PROCESS = ("", CHILD)
# Why a use counts for every test.
OUTSIDE, IMPORT, STORED, FIXTURE, LIBRARY = "outside", "import", "stored", "fixture", "library"

_SPAWNS = """subprocess.Popen os.system os.exec os.fork os.forkpty os.posix_spawn os.spawn os.startfile
    _winapi.CreateProcess""".split()
# The standard library starts these to learn about the machine.
_HARMLESS = ("uname", "ldconfig", "file", "lsb_release")
_TOOL, _OTHER_TOOLS = 4, (0, 1, 2, 3, 5)
# How often, in one test, a call that may store its result has its callees reported afresh.
_CALLS_FOLLOWED = 16
_monitoring: Any = getattr(sys, "monitoring", None)
_frame = sys._getframe
# `functools.cache` is written in C, so its hits run no code. This function is told of each such cache.
_WRAPS, _CACHE = functools.update_wrapper.__code__, functools._lru_cache_wrapper


class _Function:
    __slots__ = ("calls", "code", "events", "stores", "use")

    def __init__(self, code: CodeType, use: tuple[str, int], stores: Any) -> None:
        self.code, self.use, self.stores, self.calls = code, use, stores, 0
        self.events = _monitoring.events.PY_START | _monitoring.events.PY_RESUME


class Tracer:
    def __init__(self, roots: list[str], cache: str) -> None:
        """`roots` start the paths of the project's files. `cache` keeps what was learnt from its sources."""
        self.in_test = False
        self.follows_children = True
        self.shared: dict[str, set[tuple[str, int]]] = {OUTSIDE: set(), LIBRARY: set()}
        self.lasting = LastingObjects()
        self._roots, self._cache = tuple(roots), cache
        self._log: list[tuple[str, int]] = []
        self._functions: dict[int, _Function] = {}
        self._silent: list[_Function] = []
        self._racing: list[_Function] = []
        self._counted: list[_Function] = []
        self._storing: dict[int, int] = {}  # where in the log each such call began, by its frame's id
        self._namespaces: list[dict[str, Any]] = []
        self._paths: dict[str, str | None] = {}
        self._written: set[str] = set()
        self._has_children = self._busy = self._broken = False
        try:
            self._analyses: dict[str, Any] = json.loads(real_files.read(cache))
        except (OSError, ValueError):
            self._analyses = {}
        self._fresh: set[str] = set()
        self._analysed = False

    def start(self) -> None:
        _monitoring.use_tool_id(_TOOL, "noxrig")
        for name in ("PY_START", "PY_RESUME", "PY_RETURN", "PY_YIELD"):
            callback = self._entered if name in ("PY_START", "PY_RESUME") else self._left
            _monitoring.register_callback(_TOOL, getattr(_monitoring.events, name), callback)
        handlers: dict[str, Any] = {
            **dict.fromkeys(("exec", "function.__new__"), self._on_code),
            **dict.fromkeys(("os.listdir", "os.scandir"), self._on_listing),
            **dict.fromkeys(_SPAWNS, self._on_spawn),
            "object.__setattr__": self._on_code,
            "open": self._on_open,
            "sqlite3.connect": lambda details: self._on_open((details[0], "r", os.O_RDONLY)),
        }

        def hook(event: str, details: tuple[Any, ...]) -> None:
            if event in handlers:
                try:
                    handlers[event](details)
                except RecursionError:
                    self._log.append(CHILD_PROCESS)  # so this test is always selected
                except Exception:
                    self._broken = True

        sys.addaudithook(hook)
        _monitoring.set_local_events(_TOOL, _WRAPS, _monitoring.events.PY_START)
        after_import("multiprocessing.util", self._watch_multiprocessing)

    @property
    def intact(self) -> bool:
        return not self._broken and _monitoring.get_tool(_TOOL) == "noxrig"

    def mark(self) -> int:
        """Has every function report its next call, and returns the place for `since`."""
        silent, self._silent = self._silent, []
        # The quicker way also restarts the events of any other tool, such as coverage, at great cost to it.
        if not (sys.gettrace() or sys.getprofile() or any(map(_monitoring.get_tool, _OTHER_TOOLS))):
            _monitoring.restart_events()
            return len(self._log)
        # Another thread may be about to switch one of them off, so they are switched on once more next time.
        again, self._racing = self._racing, silent if _thread._count() else []
        for function in (*silent, *again):
            _monitoring.set_local_events(_TOOL, function.code, 0)
            _monitoring.set_local_events(_TOOL, function.code, function.events)
        return len(self._log)

    def since(self, mark: int) -> list[tuple[str, int]]:
        return self._log[mark:]

    def share(self, mark: int, reason: str) -> None:
        self.shared.setdefault(reason, set()).update(self._log[mark:])

    def take(self) -> set[tuple[str, int]]:
        """Returns the uses since the last call, with links resolved."""
        self.mark()
        log, self._log = self._log, []
        self._storing.clear()
        while self._counted:
            self._counted.pop().calls = 0
        self._note_namespaces()
        self._written.clear()
        return self.resolved(set(log))

    def note_running(self) -> None:
        """What still runs from before, in a thread or in a process, may serve the test that begins."""
        self._has_children = self._has_children and _has_children()
        self._log += [CHILD_PROCESS] if self._has_children and self.follows_children else []
        for frame in list(sys._current_frames().values()):
            while frame:
                if function := self._functions.get(id(frame.f_code)):
                    self._log.append(function.use)
                frame = frame.f_back  # type: ignore[assignment]

    def resolved(self, uses: set[tuple[str, int]]) -> set[tuple[str, int]]:
        """Keeps, of the files among these uses, the project's, by their real paths."""
        files = [use for use in uses if use[1] in (READ, LISTED)]
        kept = uses.difference(files)
        for path, kind in files:
            real = os.path.realpath(path)
            if (real + os.sep).startswith(self._roots) and (kind == READ) != real_files.is_folder(real):
                kept.update([(real, kind)] if real_files.exists(real) else [])
                # Or a second test would get its lines without opening it.
                getattr(sys.modules.get("linecache"), "cache", {}).pop(path, None)
        return kept

    def save_analyses(self) -> None:
        if self._analysed:
            os.makedirs(os.path.dirname(self._cache), exist_ok=True)
            with open(scratch := f"{self._cache}.{os.getpid()}", "w", encoding="utf-8") as file:
                file.write(json.dumps(self._analyses))
            os.replace(scratch, self._cache)
            self._analysed = False

    def _entered(self, code: CodeType, _offset: int) -> Any:
        if code is _WRAPS:
            if type((names := _frame(1).f_locals)["wrapper"]) is _CACHE:
                self._mark_cached(names["wrapped"])
            return None
        function = self._functions[id(code)]
        if function.stores and self._follow(function, _frame(1)):
            return None
        self._log.append(function.use)
        self._silent.append(function)
        return _monitoring.DISABLE

    def _follow(self, function: _Function, frame: Any) -> bool:
        """Notes where a call begins whose result may be stored. Returns whether its next call matters."""
        if function.use[1] == MODULE:
            self.lasting.modules.add(str(frame.f_globals.get("__name__")))
            self._namespaces.append(frame.f_globals)
        if not self.in_test:
            return False
        self._counted += [] if function.calls else [function]
        function.calls += 1
        names, parameters, enclosing = function.stores
        values = [frame.f_locals.get(name) for name in parameters] if parameters and not names else []
        outer = [(function.use[0], line) for line in enclosing]
        if not (
            names
            or any(value in self.lasting for value in values)
            or (outer and any(not uses.isdisjoint(outer) for uses in self.shared.values()))
        ):
            alike = any(id(type(value)) in self.lasting.classes for value in values)
            if alike and function.calls == 1:
                self._log.append(function.use)
            return alike and function.calls <= _CALLS_FOLLOWED
        if not function.events & _monitoring.events.PY_RETURN:
            function.events |= _monitoring.events.PY_RETURN | _monitoring.events.PY_YIELD
            _monitoring.set_local_events(_TOOL, function.code, function.events)
        if function.calls <= _CALLS_FOLLOWED:
            self._storing[id(frame)] = self.mark()
            self._log.append(function.use)
        else:
            self._storing[id(frame)] = len(self._log)
        return True

    def _left(self, code: CodeType, _offset: int, result: object) -> None:
        frame, function = _frame(1), self._functions[id(code)]
        mark = self._storing.pop(id(frame), None)
        if mark is None:
            return
        self.share(mark, IMPORT if function.use[1] == MODULE else STORED)
        if function.use[1] == MODULE:
            self._note_namespaces()
        elif function.calls <= _CALLS_FOLLOWED:
            names, parameters, _ = function.stores
            targets = [*map(frame.f_globals.get, names), *map(frame.f_locals.get, parameters)]
            targets = [each for each in targets if names or each in self.lasting]
            self.lasting.add([result, *targets] if "" in names or not targets else targets, breadth=20)

    def _note_namespaces(self) -> None:
        namespaces, self._namespaces = self._namespaces, []
        for namespace in namespaces:
            self.lasting.add([{name: v for name, v in namespace.copy().items() if str(name)[:2] != "__"}])

    def _own_path(self, name: str) -> str | None:
        if name not in self._paths:
            elsewhere = name.startswith(("<", sys.prefix + os.sep, sys.base_prefix + os.sep + "lib"))
            real = name if elsewhere or name.startswith(self._roots) else os.path.realpath(name)
            own = real.startswith(self._roots) and real_files.exists(real)
            self._paths[name] = os.path.normpath(real) if own else None
        return self._paths[name]

    def _on_code(self, details: tuple[Any, ...]) -> None:
        """Code starts to run through `exec`, or as the code of a function that is made or altered."""
        code = details[-1]
        is_new = type(code) is CodeType and id(code) not in self._functions
        if is_new and (path := self._own_path(code.co_filename)):
            self._watch(code, path, self._writers(path))

    def _watch(self, code: CodeType, path: str, writers: dict[str, Any]) -> None:
        if code.co_name == "<module>":
            function = _Function(code, (path, MODULE), ([""], [], []))
        else:
            function = _Function(code, (path, code.co_firstlineno), writers.get(str(code.co_firstlineno)))
        # The flag leaves out class bodies, which run only as part of the code around them.
        if code.co_name == "<module>" or (code.co_flags & 1 and not code.co_name.startswith("<generic")):
            self._functions[id(code)] = function
            _monitoring.set_local_events(_TOOL, code, function.events)
        for constant in code.co_consts:
            if type(constant) is CodeType and constant.co_name != "__annotate__":
                self._watch(constant, path, writers)

    def _writers(self, path: str) -> Any:
        if path in self._fresh:
            return self._analyses[path][1]
        self._busy = True
        try:
            source = real_files.read(path)
        finally:
            self._busy = False
        digest = source_hash(source).hex()
        holds_tests = path.rpartition(os.sep)[2].startswith("test_") or path.endswith("_test.py")
        if self._analyses.get(path, [None])[0] != digest:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                try:
                    found = state_writers.find(source, holds_tests)
                except (SyntaxError, ValueError):  # a template that was compiled under its own name
                    found = {}
            self._analyses[path], self._analysed = [digest, found], True
        self._fresh.add(path)
        return self._analyses[path][1]

    def _on_open(self, details: tuple[Any, ...]) -> None:
        path, _, flags = details
        if self._busy or (path := _absolute(path)) is None or path.endswith(".pyc"):
            return
        if flags & (os.O_TRUNC | os.O_EXCL):
            self._written.add(path)
        elif not flags & os.O_WRONLY and path not in self._written:
            self._note_file(path, READ, is_data=not path.endswith(".py"))

    def _on_listing(self, details: tuple[Any, ...]) -> None:
        if (path := _absolute("." if details[0] is None else details[0])) is not None:
            self._note_file(path, LISTED, is_data=False)

    def _note_file(self, path: str, kind: int, is_data: bool) -> None:
        frame: Any = _frame()
        while frame and frame.f_globals is globals():
            frame = frame.f_back
        reader = file_reads.classify(frame, self._roots, is_data)
        if reader != file_reads.IGNORED:
            self._log.append((path, kind))
        if reader == file_reads.SHARED and self.in_test:
            self.shared[LIBRARY].add((path, kind))

    def _on_spawn(self, details: tuple[Any, ...]) -> None:
        frame: Any = _frame()
        while frame and frame.f_globals.get("__name__") in (__name__, "subprocess"):
            frame = frame.f_back
        if frame and frame.f_globals.get("__name__") == "platform":  # on Windows, it runs `ver` in a shell
            return
        if not (details and isinstance(details[0], str) and details[0].rpartition("/")[2] in _HARMLESS):
            self._has_children = True
            self._log += [CHILD_PROCESS] if self.follows_children else []

    def _mark_cached(self, target: Any, depth: int = 5) -> None:
        if type(target) is FunctionType and (function := self._functions.get(id(target.__code__))):
            function.stores = [""], [], []
            self._silent.append(function)
        inner = ("__init__", "__new__") if isinstance(target, type) else ("__wrapped__", "__func__", "func")
        for name in inner if depth else ():
            if (found := getattr(target, name, None)) is not None:
                self._mark_cached(found, depth - 1)

    def _watch_multiprocessing(self, util: Any) -> None:
        """Its way of starting an interpreter raises no audit event."""
        original = util.spawnv_passfds

        def spawnv_passfds(*arguments: Any) -> Any:
            self._on_spawn(())
            return original(*arguments)

        util.spawnv_passfds = spawnv_passfds


def _absolute(path: Any) -> str | None:
    """Uses nothing that a test may have mocked."""
    if isinstance(path, int):
        return None
    path = path if isinstance(path, (str, bytes)) else path.__fspath__()
    text = path if isinstance(path, str) else path.decode(sys.getfilesystemencoding(), "surrogateescape")
    if "\0" in text:
        return None
    if text.startswith(os.sep) or (os.name == "nt" and text[1:2] == ":"):
        return str(text)
    try:
        return f"{getcwd()}{os.sep}{text}"
    except FileNotFoundError:
        return None


def _has_children() -> bool:
    try:
        if sys.platform != "win32" and hasattr(os, "waitid"):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
