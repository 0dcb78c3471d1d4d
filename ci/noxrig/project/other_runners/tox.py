"""Asks tox for its environments, in any of its formats."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from noxrig import scripts
from noxrig.config.job import IGNORE_STATUS
from noxrig.errors import UsageError
from noxrig.machine import pinned_tools, uv
from noxrig.machine.host import Machine
from noxrig.project import other_runners
from noxrig.project.declarations import Project
from noxrig.project.other_runners import Declared, Environment, Untranslatable, Words
from noxrig.project.other_runners.tox_paths import Paths
from noxrig.system import processes, storage
from noxrig.system.text_files import read_text

# tox-uv defines settings that many projects use.
PINS = {"tox": "4.71.1", "tox-uv-bare": "1.40.1"}
TIMEOUT = 120
_MARKER = "NOXRIG_ARGUMENTS"
_COMMANDS = ("commands_pre", "commands", "commands_post")
_SET_BY_TOX = re.compile(r"TOX_.*|PYTHONIOENCODING|PIP_(DISABLE_PIP_VERSION_CHECK|USER)|VIRTUAL_ENV")
# Under tox these steer the install. A job's `env` reaches only its commands.
_FOR_INSTALLER = re.compile(
    r"(PIP|UV)_(.*INDEX.*|FIND_LINKS|PRE(RELEASE)?|(NO|ONLY)_BINARY|NO_DEPS|OVERRIDE|RESOLUTION)"
)
# Plug-ins that change nothing that an environment installs or runs.
_HARMLESS = re.compile(
    r"(?i)(tox([-_](uv([-_]bare)?|gh|gh[-_]actions|pyenv))?|virtualenv|pip|setuptools|uv)(?![\w-])"
)
_USUAL = re.compile(r"-I|-m|--?(U|upgrade|q|quiet|v|pre|no-compile|no-cache-dir|disable-pip-version-check)")
_CONSTRAINT = re.compile(r"(?<!\S)(?:-c ?|--constraint[= ])([^\s']+)")
_PLATFORMS = {"linux": ("linux",), "macos": ("darwin",), "windows": ("win32",)}


def read(project: Project, name: str, machine: Machine, for_tests: bool = False) -> Declared:
    """With `for_tests`, plain `py` is among them, and none is left out for the way in which it runs."""
    with uv.scratch() as scratch:
        answer = _ask(project, name, machine, scratch, "ALL,py" if for_tests else "ALL")
    found = Declared("tox", project.file(name), skips_missing=answer.get("skip_missing_interpreters") is True)
    text = read_text(project.folder / name)
    variables = {*re.findall(r"\{env:(\w+)", text), *re.findall(r"""replace\W+env\W+name\W+(\w+)""", text)}
    for env, settings in answer["envs"].items():
        try:
            if "error" in settings:
                raise Untranslatable(f"tox cannot resolve it: {settings['error'].replace(str(scratch), '')}")
            paths = Paths(project.folder, scratch / "work", env, settings, strict=not for_tests)
            reader = _Reader(project, env, settings, paths)
            is_default = env in (answer["env_list"] or ["py"])
            found.environments.append(reader.read(answer["with_arguments"][env], is_default, variables))
            for cause in reader.changes:
                found.changed.setdefault(cause, []).append(env)
        except Untranslatable as cause:
            found.left_out.setdefault(str(cause), []).append(env)
    known = {
        name for each in found.environments for name in (*each.pass_env, *each.env) if not each.env.get(name)
    }
    if defaults := sorted(variables - known - {"PATH", "HOME", "PYTHONPATH"}):
        found.changed[f"`{{env:NAME}}` became its default, for {', '.join(defaults)}"] = []
    if re.search(r"\{glob:|replace\W+glob\b", text):
        found.changed["`{glob:PATTERN}` became the files that match it now; a command may have it back"] = []
    if plugins := [text for text in answer["requires"] if not _HARMLESS.match(text)]:
        found.changed[f"tox's plug-ins do not run: {', '.join(plugins)}"] = []
    return found


def _ask(project: Project, name: str, machine: Machine, scratch: Path, envs: str) -> dict[str, Any]:
    python = pinned_tools.python_with(machine, PINS, oldest=11)
    # tox reads a copy, because it takes a byte-order mark for text.
    storage.write_atomically(copy := scratch / "config" / name, read_text(project.folder / name).encode())
    options = ["--conf", str(copy), "--root", str(project.folder), "--workdir", str(scratch / "work")]
    options += ["-e", envs, "--hashseed", "notset"]  # so that only the project's own seed shows
    env = other_runners.tool_variables() | dict.fromkeys(("HOME", "USERPROFILE"), str(scratch / "home"))
    env |= {"TOX_UV_PATH": uv.program(), "TOX_RUNNER": "virtualenv", "UV_PYTHON_DOWNLOADS": "never"}
    argv = [
        python,
        "-I",
        "-B",
        "-X",
        "utf8",
        "-c",
        scripts.source("tox_query"),
        "answer.json",
        _MARKER,
        *options,
    ]
    _, said = processes.capture(argv, scratch, env, TIMEOUT)
    silence = {"error": said.strip()[-500:] or f"it did not answer in {TIMEOUT} s"}
    path = scratch / "answer.json"
    answer: dict[str, Any] = json.loads(path.read_bytes()) if path.is_file() else silence
    if "error" in answer:
        reason = answer["error"].replace(f"{copy.parent}{os.sep}", "")[:500]
        raise UsageError(f"tox cannot read {project.file(name)}: {reason}", "mend it, or move it away")
    return answer


class _Reader:
    """Converts the settings of one environment."""

    def __init__(self, project: Project, name: str, settings: Mapping[str, Any], paths: Paths) -> None:
        self.project, self.name, self.settings, self.paths = project, name, settings, paths
        self.changes: list[str] = []

    def read(self, with_arguments: Mapping[str, Any], is_default: bool, variables: set[str]) -> Environment:
        get = self.settings.get
        if self.paths.strict:
            self._check_settings()
        pythons = filter(None, map(other_runners.python_of, get("base_python", ())))
        from_uv_lock = get("runner") == "uv-venv-lock-runner"
        groups = [*get("dependency_groups", ()), *get("only_groups", ())]
        if from_uv_lock and not (get("no_default_groups") or get("only_groups")):
            usual = self.project.tool("uv").get("default-groups", ["dev"])
            groups += [name for name in self.project.groups if usual == "all" or name in usual]
        builds = get("package") != "skip" and not get("only_groups")
        extras = get("extras", ()) if builds or from_uv_lock else ()
        env = {
            name: text for name, text in self.settings["set_env"].items() if not _SET_BY_TOX.fullmatch(name)
        }
        passed = [name for name in get("pass_env", ()) if name not in self.settings["always_passed"]]
        passed += [name for name, text in env.items() if name in variables and not text]
        constraints = [line.removeprefix("-c").strip() for line in get("constraints", ())]
        for name in ("PIP_CONSTRAINT", "UV_CONSTRAINT"):
            constraints += self.paths.requirement(env.pop(name, "")).split()
        if steering := sorted(name for name in env if _FOR_INSTALLER.fullmatch(name) and env[name]):
            self.changes.append(f"the install does not see {', '.join(steering)}; only the commands do")
        install = shlex.join(get("install_command", {}).get("words", ()))
        constraints += map(self.paths.requirement, _CONSTRAINT.findall(install))
        words = _CONSTRAINT.sub("", install).split()
        if options := [w.partition("=")[0] for w in words if w.startswith("-") and not _USUAL.fullmatch(w)]:
            self.changes.append(f"uv installs, without `install_command`'s {' '.join(options)}")
        deps = [*get("deps", ()), *(f"-c {path}" for path in constraints)]
        return Environment(
            self.name,
            tuple(part for part in self.name.split("-") if not other_runners.names_python(part)),
            next(pythons, None),
            is_default,
            get("description", "") if self.paths.is_free_of(get("description", "")) else "",
            tuple(map(self.paths.requirement, deps + ["--pre"] * bool(get("pip_pre")))),
            (*(f"extra:{name}" for name in extras), *(f"group:{name}" for name in groups)),
            "uv.lock" if from_uv_lock else get("pylock") or None,
            str(get("uv_resolution")).startswith("lowest"),
            builds,
            tuple(self._commands(with_arguments)),
            {name: self.paths.word(text) for name, text in env.items() if name not in passed},
            self.paths.cwd,
            tuple(name for name in passed if re.fullmatch(r"[\w*?]+", name)),
            self._platforms(),
            tuple(get("depends", ())),
            bool(get("ignore_outcome")),
            get("commands_retry", 0),
            (*steering, *options),
        )

    def _check_settings(self) -> None:
        get = self.settings.get
        if get("system_site_packages"):
            raise Untranslatable("`system_site_packages` is set, and a cell sees only its lock")
        if (
            get("package") == "external"
            or Path(get("package_root", self.project.folder)) != self.project.folder
        ):
            raise Untranslatable("the package is built in another way or folder; name that under `project`")
        if get("package") in ("editable", "editable-legacy", "uv-editable"):
            self.changes.append("the built wheel is installed in place of an editable install")
        if not self.paths.cwd and Path(os.path.normpath(self.settings["change_dir"])) != self.project.folder:
            self.changes.append("commands start in the project's root, not in an empty `change_dir`")
        if get("uv_resolution") == "lowest":
            self.changes.append("`uv_resolution = lowest` now lowers only the bounds that the project states")
        if get("uv_sync_flags"):
            self.changes.append(f"`uv_sync_flags` are not passed: {shlex.join(get('uv_sync_flags', ()))}")

    def _platforms(self) -> Words:
        pattern = self.settings.get("platform")
        found = tuple(
            ours for ours, names in _PLATFORMS.items() if pattern and re.fullmatch(pattern, names[0])
        )
        if pattern and not found:
            raise Untranslatable(f"its platform, {pattern}, is not Linux, macOS or Windows")
        return found

    def _commands(self, with_arguments: Mapping[str, Any]) -> Iterator[Words]:
        setup = self.settings.get("extra_setup_commands", ())
        for plain, marked in [*zip(setup, setup, strict=True), *self._pairs(with_arguments)]:
            typed = _with_placeholders(*(self.paths.joined(each["words"]) for each in (plain, marked)))
            words = tuple(map(self.paths.word, typed))
            if plain["ignored"] and other_runners.is_test_command(words):
                self.changes.append("a `-` no longer ignores failed tests; `allow_failure` does")
            # A program such as `coverage run` opens its argument, and does not search PATH for it.
            files = {at: name for at, word in enumerate(typed) if at and (name := self.paths.script(word))}
            if files or plain["inverted"]:
                text = " ".join(
                    f'"$(command -v {files[at]})"' if at in files else _for_shell(word)
                    for at, word in enumerate(words)
                )
                words = ("sh", "-c", "! " * plain["inverted"] + text)
            yield (IGNORE_STATUS, *words) if plain["ignored"] else words

    def _pairs(self, with_arguments: Mapping[str, Any]) -> Iterator[tuple[Any, Any]]:
        """Each command as it is with no arguments, and with the marker as its argument."""
        for key in _COMMANDS:
            plain = iter(self.settings[key])
            is_short = len(self.settings[key]) < len(with_arguments.get(key, ()))
            for marked in with_arguments.get(key, self.settings[key]):
                absent = is_short and marked["words"] == [_MARKER]
                yield {**marked, "words": []} if absent else next(plain, marked), marked


def _for_shell(word: str) -> str:
    return word if word.startswith("{args") else shlex.quote(word)


def _with_placeholders(plain: Sequence[str], marked: Sequence[str]) -> list[str]:
    """Puts `{args}` where the marker is. What stands there with no arguments is its default."""
    # tox may have made the marker a path from `change_dir`.
    marked = [_MARKER if re.fullmatch(rf"(\.\.[/\\])+{_MARKER}", word) else word for word in marked]
    pieces = (
        "((?:\0[^\0]*)*?)" if word == _MARKER else "\0" + re.escape(word).replace(_MARKER, "([^\0]*?)")
        for word in marked
    )
    match = re.fullmatch("".join(pieces), "".join(f"\0{word}" for word in plain))
    if not match:
        return list(plain)
    defaults = (
        shlex.join(text.split("\0")[1:]) if text.startswith("\0") else text for text in match.groups()
    )
    placeholders = (f"{{args:{text}}}" if text else "{args}" for text in defaults)
    return [re.sub(_MARKER, lambda _: next(placeholders), word) for word in marked]
