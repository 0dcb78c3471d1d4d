"""Expands a job's `matrix` and `exclude` into combinations, and fills each one's values into its settings."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from noxrig.config.job import Job, read_pythons
from noxrig.config.yaml_nodes import Node
from noxrig.errors import did_you_mean
from noxrig.machine.python_versions import Python

MAX_CELLS = 1000
MAX_NAME = 150
# `${NAME}` is a shell's variable, or pip's.
_PLACEHOLDER = re.compile(r"(?<!\$)\{([\w-]+)\}")


@dataclass(frozen=True)
class Value:
    name: str  # in JSON and in `exclude`
    label: str  # in a cell's id
    texts: tuple[str, ...]  # what it fills in; a named value may be a list


Axes = Mapping[str, Sequence[Value]]
Combination = Mapping[str, Value]
# The names of the values that one entry of `exclude` matches, by axis, and its Pythons if it names any.
Exclusion = tuple[Mapping[str, set[str]], tuple[Python, ...]]


def read(matrix: Node) -> Axes:
    axes = {}
    for axis, node in matrix.mapping().items():
        if axis.lower() in ("python", "args"):
            hint = "list versions under the job's own `python`" if axis.lower() == "python" else "rename it"
            raise node.error(f"`{axis}` cannot name an axis", hint)
        if not re.fullmatch(r"[A-Za-z_][\w-]{0,39}", axis):
            raise node.error(f"`{axis[:60]}` cannot name an axis", "use letters, digits, `-` and `_`")
        axes[axis] = _named_values(node) if isinstance(node.value, dict) else _listed_values(axis, node)
        if not axes[axis]:
            raise node.error(f"the axis `{axis}` has no values", "give it some, or remove it")
    return axes


def size(axes: Axes, job: Job) -> int:
    """How many cells the matrix has before `exclude`."""
    return math.prod(map(len, axes.values())) * max(len(job.python), 1) * job.split


def _named_values(node: Node) -> list[Value]:
    for name, item in node.mapping().items():
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise item.error(f"`{name[:60]}` cannot name a value", "use letters, digits, `-`, `_` and `.`")
    return [Value(name, _label(node.key, name), item.texts()) for name, item in node.mapping().items()]


def _listed_values(axis: str, node: Node) -> list[Value]:
    texts = list(dict.fromkeys(node.texts()))
    labels = [_label(axis, re.sub(r"[^\w.]+", "_", text, flags=re.ASCII).strip("_.")) for text in texts]
    repeated = max(Counter(map(str.lower, labels)).values(), default=1) > 1
    if repeated or not all(0 < len(label) <= 40 for label in labels):
        labels = [f"{axis}{number}" for number in range(1, len(texts) + 1)]
    return [Value(text, label, (text,)) for text, label in zip(texts, labels, strict=True)]


def _label(axis: str, text: str) -> str:
    """A number alone would not say which axis it is of."""
    return axis + text if text[:1].isdigit() else text


def exclusions(exclude: Node, axes: Axes, job: Job, inherited: bool) -> Iterator[Exclusion]:
    """An inherited entry that cannot match this job is passed over. In the job's own, that is an error."""
    for entry in [exclude] if isinstance(exclude.value, dict) else exclude.items():
        if not entry.mapping():
            raise entry.error(
                "an entry of `exclude` is empty", 'write it like `{python: "3.13", AXIS: VALUE}`'
            )
        names, pythons = {}, tuple[Python, ...]()
        for axis, node in entry.mapping().items():
            if axis.lower() == "python":
                pythons = read_pythons(node)
                continue
            known = {text: value.name for value in axes.get(axis, ()) for text in value.texts}
            known |= {value.name: value.name for value in axes.get(axis, ())}
            if not inherited and axis not in axes:
                raise node.error(f"`{job.name}` has no axis `{axis}`", did_you_mean(axis, [*axes, "python"]))
            for text in () if inherited else set(node.texts()) - known.keys():
                raise node.error(f"`{axis}` has no value `{text}`", did_you_mean(text, list(known)))
            names[axis] = {known[text] for text in node.texts() if text in known}
        if not inherited and job.python and pythons and not set(pythons) & set(job.python):
            raise entry.error(f"`{job.name}` does not run on Python {pythons[0]}", "remove this entry")
        yield names, pythons


def expand(job: Job, axes: Axes, excluded: Sequence[Exclusion]) -> Iterator[Job]:
    """Yields one job for each combination that has a cell left."""
    for values in itertools.product(*axes.values()):
        combination = dict(zip(axes, values, strict=True))
        matching = [
            pythons
            for names, pythons in excluded
            if all(axis in combination and combination[axis].name in names[axis] for axis in names)
        ]
        left_out = {python for pythons in matching for python in pythons}
        pythons = tuple(python for python in job.python if python not in left_out)
        if () not in matching and (pythons or not job.python):
            yield replace(
                _filled(job, combination) if axes else job,
                name="-".join([job.name, *(value.label for value in values)]),
                declared_as=job.name if axes else "",
                matrix=tuple((axis, value.name) for axis, value in combination.items()),
                python=pythons,
                excluded=() if job.python else tuple(sorted(left_out)),
            )


def _filled(job: Job, combination: Combination) -> Job:
    def text(typed: str) -> str:
        return _PLACEHOLDER.sub(
            lambda found: " ".join(combination[found[1]].texts) if found[1] in combination else found[0],
            typed,
        )

    def items(typed: Iterable[str]) -> tuple[str, ...]:
        """An item that is only a placeholder becomes as many as its value has. None is split further."""
        found: list[str] = []
        for item in typed:
            whole = _PLACEHOLDER.fullmatch(item)
            value = whole and combination.get(whole[1])
            found += filter(None, value.texts) if value else [text(item)]
        return tuple(found)

    def variables(env: Mapping[str, str]) -> dict[str, str]:
        return {name: text(value) for name, value in env.items()}

    return replace(
        job,
        with_=items(job.with_),
        requirements=job.requirements and items(job.requirements),
        command=tuple(map(items, job.command)),
        env=variables(job.env),
        image=job.image and text(job.image),
        description=text(job.description),
        services=tuple(
            replace(each, image=text(each.image), env=variables(each.env), ready=items(each.ready))
            for each in job.services
        ),
    )
