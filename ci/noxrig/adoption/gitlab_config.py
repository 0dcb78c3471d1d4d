"""Reads a project's GitLab configuration, to tell which of its jobs a merge request's pipeline holds."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

TOP = ".gitlab-ci.yml"
Document = Mapping[Any, Any]
Variables = Mapping[str, str]
_NOT_JOBS = ("default", "include", "stages", "variables", "workflow", "spec")
_TOKEN = re.compile(r"""\$\{?\w+\}?|"[^"]*"|'[^']*'|/(?:\\.|[^/\\])*/[a-z]*|null|[=!][=~]|&&|\|\||[()!]""")
_DEPTH = 11  # GitLab's limit on `extends`


class _Reference(list[str]):
    """The keys that a `!reference` tag names."""


def load(file: Path) -> Document:
    """Reads one pipeline file. One that cannot be read counts as empty."""
    import yaml

    class Loader(yaml.SafeLoader):
        pass

    Loader.add_constructor("!reference", lambda loader, node: _Reference(loader.construct_sequence(node)))  # type: ignore[arg-type]
    try:
        documents = list(yaml.load_all(file.read_bytes(), Loader))
    except (OSError, yaml.YAMLError, RecursionError, ValueError):
        return {}
    return documents[-1] if documents and isinstance(documents[-1], dict) else {}


def merged(root: Path) -> Document:
    """The top file together with the local files that it includes."""
    files, found = [root / TOP], dict[Any, Any]()
    for file in files:  # grows
        document = load(file)
        for key, value in document.items():
            both = isinstance(value, dict) and isinstance(found.get(key), dict)
            found[key] = {**value, **found[key]} if both else found.get(key, value)
        for each in _items(document.get("include"), {}):
            source = each if isinstance(each, dict) else {"local": each}
            if str(source.get("template")).startswith("Workflows/"):
                found.setdefault("workflow", {"rules": []})
            pattern = str(source.get("local", "")).strip("/")
            if pattern.endswith((".yml", ".yaml")) and ":" not in pattern and ".." not in pattern:
                # GitLab's `**.yml` reaches every depth, but pathlib takes `**` only as a whole part.
                parts = (re.sub(r"^\*\*+(?=[^*])", "**/*", part) for part in pattern.split("/"))
                plain = re.sub(r"(?<=[^/*])\*\*+", "*", "/".join(parts))
                files += [path for path in sorted(root.glob(plain)) if path not in files]
    return found


def has_workflow_rules(config: Document) -> bool:
    return isinstance(config.get("workflow"), dict) and "rules" in config["workflow"]


def in_merge_requests(config: Document) -> dict[str, bool | None]:
    """For each job, whether its own rules put it in a merge request's pipeline; None if it has none."""
    found: dict[str, bool | None] = {}
    for name in config:
        if str(name).startswith(".") or name in _NOT_JOBS or not isinstance(config[name], dict):
            continue
        only, rules = (_inherited(config, name, key) for key in ("only", "rules"))
        if rules is not None:
            listed = [rule for rule in _items(rules, config) if isinstance(rule, dict)]
            found[str(name)] = any(_admit(listed, each) for each in _merge_request_variables())
        elif only is not None:
            refs = only.get("refs") if isinstance(only, dict) else only
            found[str(name)] = refs is None or "merge_requests" in _items(refs, config)
        else:
            found[str(name)] = None
    return found


def holds(condition: str, variables: Variables) -> bool:
    """Evaluates the `if` of a rule. One that cannot be read does not hold."""
    tokens = [*_TOKEN.findall(condition), ""]

    def value() -> str | None:
        token = tokens.pop(0)
        if token.startswith("$"):
            return variables.get(token.strip("${}"))
        return None if token == "null" else token if token[0] == "/" else token[1:-1]

    def comparison() -> bool:
        if tokens[0] == "!":
            return bool(tokens.pop(0)) and not comparison()
        if tokens[0] == "(":
            tokens.pop(0)
            inner = either()
            tokens.pop(0)
            return inner
        left = value()
        if tokens[0] not in ("==", "!=", "=~", "!~"):
            return bool(left)
        operator, right = tokens.pop(0), value()
        pattern, _, flags = (right or "")[1:].rpartition("/")
        if operator[1] == "=":
            return (left == right) == (operator == "==")
        return bool(right and re.search(pattern, left or "", re.I if "i" in flags else 0)) == (
            operator == "=~"
        )

    def both() -> bool:
        first = comparison()
        return all([tokens.pop(0), both(), first]) if tokens[0] == "&&" else first

    def either() -> bool:
        first = both()
        return any([not tokens.pop(0), either(), first]) if tokens[0] == "||" else first

    try:
        return either()
    except (IndexError, re.error, RecursionError):
        return False


def _merge_request_variables() -> list[Variables]:
    """The variables of an ordinary merge request's pipeline, for each usual name of its target."""
    source = dict.fromkeys(("CI_COMMIT_REF_NAME", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"), "some-change")
    numbers = dict.fromkeys(("CI_MERGE_REQUEST_ID", "CI_MERGE_REQUEST_IID", "CI_OPEN_MERGE_REQUESTS"), "1")
    kind = {"CI_PIPELINE_SOURCE": "merge_request_event", "CI_MERGE_REQUEST_EVENT_TYPE": "detached"}
    return [
        {**kind, **source, **numbers, "CI_DEFAULT_BRANCH": name, "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": name}
        for name in ("main", "master", "develop")
    ]


def _admit(rules: Sequence[Document], variables: Variables) -> bool:
    """Whether these rules add a job. A rule that depends on files may or may not apply."""
    for rule in rules:
        if "if" not in rule or holds(str(rule["if"]), variables):
            if rule.get("when") != "never":
                return True
            if "changes" not in rule and "exists" not in rule:
                return False
    return False


def _inherited(config: Document, name: object, key: str) -> object:
    """A job's own value for a key, or that of the last job that it extends which has one."""
    waiting, seen = [name], set()
    while waiting:
        job = config.get(name := waiting.pop())
        if name not in seen and isinstance(job, dict):
            seen.add(name)
            if key in job:
                return job[key]
            waiting += map(str, _items(job.get("extends"), {}))
    return None


def _items(value: object, config: Document, depth: int = _DEPTH) -> list[Any]:
    """A value as a flat list, with references followed."""
    if not depth:
        return []
    if isinstance(value, _Reference):
        target: Any = config
        for key in value:
            target = target.get(str(key)) if isinstance(target, Mapping) else None
        return _items(target, config, depth - 1)
    if isinstance(value, list):
        return [item for inner in value for item in _items(inner, config, depth - 1)]
    return [] if value is None else [value]
