"""Joins jobs whose names differ by a factor, such as `django42` and `django52`, into one with a matrix."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from noxrig.adoption.job_drafts import JobDraft, Settings, in_order
from noxrig.config.axes import MAX_CELLS
from noxrig.project.other_runners import Words

# For the factor at one position of the names, the texts that each of its values stands for.
Texts = dict[str, Words]
_LISTS = ("with", "requirements")


def join(drafts: Sequence[JobDraft]) -> list[JobDraft]:
    groups: dict[object, list[JobDraft]] = {}
    for number, draft in enumerate(drafts):
        first = draft.environments[0]
        # `lint` and `docs` are jobs of their own, however alike they are.
        has_factors = len(draft.factors) > 1 or (draft.factors and first.name != draft.factors[0])
        # `coverage-combine` and `coverage-report` are steps, not variants of one thing.
        if not first.runs_tests and any("coverage" in words[:3] for words in first.commands):
            has_factors = False
        fixed = sorted((key, () if _can_vary(key) else words) for key, words in draft.settings.items())
        programs = [words[:1] for key, words in draft.settings.items() if key.startswith("command")]
        groups.setdefault((len(draft.factors), *fixed, *programs) if has_factors else number, []).append(
            draft
        )
    return [joined for group in groups.values() for joined in _fewest(group)]


def _can_vary(key: str) -> bool:
    return key in _LISTS or key.startswith(("command ", "env "))


def _fewest(group: Sequence[JobDraft]) -> list[JobDraft]:
    """One job if a matrix can say it all. Otherwise the group is split by the factor that leaves fewest."""
    positions = [
        at for at, values in enumerate(zip(*(d.factors for d in group), strict=True)) if len({*values}) > 1
    ]
    if not positions:
        return list(group)
    if joined := _as_matrix(group, positions):
        return [joined]
    splits = (
        [job for part in parts for job in _fewest(part)]
        for at in positions[:3]
        for parts in _partitions(group, at, positions)
    )
    return min(splits, key=len)


def _partitions(
    group: Sequence[JobDraft], at: int, positions: Sequence[int]
) -> Iterator[list[list[JobDraft]]]:
    """By each value of a factor; then by their names less versions, or with one odd value set apart."""
    values = _values(group, at)
    yield [[draft for draft in group if draft.factors[at] == value] for value in values]
    stems = {value: re.sub(r"\d.*", "", value) for value in values}
    if 1 < len(distinct := dict.fromkeys(stems.values())) < len(values):
        yield [[draft for draft in group if stems[draft.factors[at]] == stem] for stem in distinct]
        return
    for value in values if len(values) > 2 else ():
        if _as_matrix(rest := [draft for draft in group if draft.factors[at] != value], positions):
            yield [rest, [draft for draft in group if draft.factors[at] == value]]
            return


def _values(group: Sequence[JobDraft], at: int) -> list[str]:
    return list(dict.fromkeys(draft.factors[at] for draft in group))


def _as_matrix(group: Sequence[JobDraft], positions: Sequence[int]) -> JobDraft | None:
    pythons = in_order([python for draft in group for python in draft.pythons])
    size = math.prod(len(_values(group, at)) for at in positions)
    if (
        len({d.factors for d in group}) < len(group)
        or _has_order(group)
        or size > 2 * len(group)
        or size * len(pythons) > MAX_CELLS // 2
    ):
        return None
    axes = _axis_names(group, positions)
    names = {
        at: {value: _value_name(axes[at], value, group, at) for value in _values(group, at)} for at in axes
    }
    explained = _by_names(group, axes, names) or _by_texts(group, axes)
    if not explained:
        return None
    settings, texts = explained
    return replace(
        group[0],
        factors=tuple(factor for at, factor in enumerate(group[0].factors) if at not in axes),
        pythons=pythons,
        settings=settings,
        environments=tuple(each for draft in group for each in draft.environments),
        matrix={
            axis: {name: texts.get(at, {}).get(value, (name,)) for value, name in names[at].items()}
            for at, axis in axes.items()
        },
        exclude=list(_exclusions(group, axes, names)),
    )


def _has_order(group: Sequence[JobDraft]) -> bool:
    """Whether one `depends` on another. The cells of a matrix cannot wait for each other."""
    environments = [each for draft in group for each in draft.environments]
    globs = {glob for each in environments for glob in each.depends if not fnmatchcase(each.name, glob)}
    return any(fnmatchcase(each.name, glob) for glob in globs for each in environments)


def _axis_names(group: Sequence[JobDraft], positions: Sequence[int]) -> dict[int, str]:
    """`django` for `django42` and `django52`; `variant` where the values share no such start."""
    found: dict[int, str] = {}
    for at in positions:
        starts = {match[1] for value in _values(group, at) if (match := re.match(r"([A-Za-z]+)\d", value))}
        name = starts.pop() if len(starts) == 1 else "variant"
        name = "variant" if name.lower() in ("python", "args") else name
        found[at] = f"{name}{at + 1}" if name in found.values() else name
    return found


def _value_name(axis: str, value: str, group: Sequence[JobDraft], at: int) -> str:
    """A cell's id puts the axis before a value that starts with a digit."""
    short = re.sub(rf"^{axis}(?=\d)", "", value)
    return re.sub(r"[^\w.-]|^\W", "_", value if short in _values(group, at) else short)


def _by_names(
    group: Sequence[JobDraft], axes: Mapping[int, str], names: Mapping[int, Mapping[str, str]]
) -> tuple[Settings, dict[int, Texts]] | None:
    """The settings with placeholders, if the jobs differ only where the names of their values appear."""
    templates = []
    for draft in group:
        axis_of = {names[at][draft.factors[at]]: axis for at, axis in axes.items()}
        value = re.compile(f"({'|'.join(map(re.escape, axis_of))})")
        template = dict(draft.settings)
        for key in _differing(group):
            pieces = map(value.split, template[key])
            template[key] = tuple(
                "".join(f"{{{axis_of[p]}}}" if p in axis_of else p for p in word) for word in pieces
            )
        templates.append(template)
    return (templates[0], {}) if all(each == templates[0] for each in templates) else None


def _by_texts(group: Sequence[JobDraft], axes: Mapping[int, str]) -> tuple[Settings, dict[int, Texts]] | None:
    """The settings with placeholders, and what the values of each axis stand for."""
    settings, texts = dict(group[0].settings), dict[int, Texts]()
    for key in _differing(group):
        found = (_by_items if key in _LISTS else _by_words)(group, key, axes)
        # An axis has one set of texts, so it cannot stand for a package here and a variable there.
        if not found or any(texts.setdefault(at, own) != own for at, own in found[1].items()):
            return None
        settings[key] = found[0]
    return settings, texts


def _differing(group: Sequence[JobDraft]) -> list[str]:
    return [key for key in group[0].settings if len({draft.settings[key] for draft in group}) > 1]


def _by_items(
    group: Sequence[JobDraft], key: str, axes: Mapping[int, str]
) -> tuple[Words, dict[int, Texts]] | None:
    """Explains a list as the items that all have, and those that come with each factor."""

    def shared(lists: Sequence[Words]) -> Words:
        return tuple(item for item in lists[0] if all(item in other for other in lists))

    common = shared([draft.settings[key] for draft in group])
    left = {
        draft.factors: tuple(item for item in draft.settings[key] if item not in common) for draft in group
    }
    texts = {}
    for at in axes:
        own = {
            v: shared([items for factors, items in left.items() if factors[at] == v])
            for v in _values(group, at)
        }
        if any(own.values()):
            texts[at] = own
            left = {f: tuple(item for item in items if item not in own[f[at]]) for f, items in left.items()}
    return None if any(left.values()) else ((*(f"{{{axes[at]}}}" for at in texts), *common), texts)


def _by_words(
    group: Sequence[JobDraft], key: str, axes: Mapping[int, str]
) -> tuple[Words, dict[int, Texts]] | None:
    """Explains a command or a variable as the same start and end, around words that one factor decides."""

    def same(lists: Sequence[Words]) -> int:
        return len(list(itertools.takewhile(lambda words: len(set(words)) == 1, zip(*lists, strict=False))))

    every = [draft.settings[key] for draft in group]
    start = same(every)
    end = same([words[start:][::-1] for words in every])
    middles = [words[start : len(words) - end] for words in every]
    for at, axis in axes.items():
        pairs = {(draft.factors[at], middle): None for draft, middle in zip(group, middles, strict=True)}
        if len(pairs) == len(_values(group, at)):
            return (*every[0][:start], f"{{{axis}}}", *every[0][len(every[0]) - end :]), {
                at: dict(iter(pairs))
            }
    return None


def _exclusions(
    group: Sequence[JobDraft], axes: Mapping[int, str], names: Mapping[int, Mapping[str, str]]
) -> Iterator[dict[str, Words]]:
    """The cells that tox does not list. Values of the last axis that lack the same Pythons share an entry."""
    pythons = in_order([python for draft in group for python in draft.pythons])
    present = {tuple(names[at][draft.factors[at]] for at in axes): draft.pythons for draft in group}
    entries: dict[tuple[Words, Words], list[str]] = {}
    for values in itertools.product(*(names[at].values() for at in axes)):
        if missing := tuple(str(python) for python in pythons if python not in present.get(values, ())):
            entries.setdefault((values[:-1], missing), []).append(values[-1])
    for (first, missing), last in entries.items():
        entry = dict(zip(axes.values(), [*((value,) for value in first), tuple(last)], strict=True))
        yield entry if len(missing) == len(pythons) else {**entry, "python": missing}
