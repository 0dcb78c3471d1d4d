"""Turns changes to the interpreter, images and variables into steps for the search."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace

from noxrig.cache import fingerprint
from noxrig.config import ExecutorKind, Job
from noxrig.dumps.redaction import Redactor
from noxrig.machine.interpreters import Interpreter
from noxrig.run.open_cell import OpenCell
from noxrig.system import command_lines, masking
from noxrig.why.baselines import Baseline
from noxrig.why.model import Change, Kind, Place, Setup, Step, Transition, Unproven
from noxrig_bot import MASK


def of_variables(good: Baseline, now: OpenCell) -> Transition:
    values, redactor = now.variables.fingerprinted, Redactor(now.variables.passed)
    start: dict[str, str | None] = dict(values)
    steps, unproven = [], []
    for name in fingerprint.changed_keys(good.parts.variables, now.fingerprint.variables):
        old, new = good.parts.variables.get(name), values.get(name)
        if old and old.startswith(masking.HASHED):
            unproven.append(Unproven("variable", name, "it is a secret, of which only a hash was kept"))
            continue
        start[name] = old
        shown = new and (MASK if masking.is_secret(name, new) else redactor.text(new))
        change = Change(Kind.VARIABLE, name, old and redactor.text(old), shown)
        remedy = () if old is None else (f"env: {{{name}: {json.dumps(old)}}}",)
        steps.append(Step((change,), Setup(variables={name: new}), remedy=remedy))
    return Transition(Setup(variables=start), tuple(steps), tuple(unproven))


def of_place(good: Baseline, now: OpenCell, then: Job) -> Transition:
    """Returns the steps for a changed executor, interpreter or image. `then` is the old job."""
    present = Setup(
        place=Place(now.cell.job.executor, now.executor.interpreter if now.executor.on_host else None)
    )
    if good.executor is ExecutorKind.DOCKER:
        return _from_images(good, now, then, present)
    old, new = good.parts.interpreter, now.fingerprint.interpreter
    if now.executor.on_host and old == new:
        return Transition(present)
    found = _interpreter(good, now)
    if found is None:
        cause = "its C library was another" if old["build"] == new["build"] else "it is no longer installed"
        return Transition(present, unproven=(Unproven("interpreter", f"Python {old['version']}", cause),))
    if now.executor.on_host:
        key = next(key for key in ("version", *old) if old[key] != new[key])
        change = Change(Kind.INTERPRETER, "python", old[key], new[key])
        remedy = command_lines.with_first_on_path(
            os.path.dirname(found.executable), f"noxrig test {now.cell.id}"
        )
    else:
        images = _by_role(now.fingerprint.images, now.cell.job, now)
        change, remedy = Change(Kind.IMAGE, images[""][0], "host", images[""][1]), "executor: host"
        present = replace(present, images={role: id_ for role, (_, id_) in images.items()})
    return Transition(
        Setup(place=Place(ExecutorKind.HOST, found)), (Step((change,), present, remedy=(remedy,)),)
    )


def _interpreter(good: Baseline, now: OpenCell) -> Interpreter | None:
    wanted = {**good.parts.interpreter, "executable": ""}
    installed = now.workspace.machine.interpreters.every(now.cell.python, good.executable)
    return next((found for found in installed if {**asdict(found), "executable": ""} == wanted), None)


def _by_role(images: Mapping[str, str], job: Job, now: OpenCell) -> dict[str, tuple[str, str]]:
    """The name and id of the job's own image, under "", and of each service's, under the service's name."""
    names = {own.name: own.image.strip().replace("{python}", str(now.cell.python)) for own in job.services}
    names.update({"": next(iter(images))} if images else {})
    return {role: (name, images[name]) for role, name in names.items() if name in images}


def _from_images(good: Baseline, now: OpenCell, then: Job, present: Setup) -> Transition:
    old, new = _by_role(good.parts.images, then, now), _by_role(now.fingerprint.images, now.cell.job, now)
    start: dict[str, str | None] = {}
    steps, unproven = [], []
    for role, (name, was) in old.items() if good.parts.images != now.fingerprint.images else ():
        # On the host there is no new image. A service that has gone is a change to the configuration.
        current_name, current = new.get(role, (name, "host" if now.executor.on_host and not role else was))
        if current != was and now.workspace.executors.images().engine.image(was) is None:
            unproven.append(Unproven("image", name, f"the engine no longer has {was[:19]}"))
            start[role] = new[role][1] if role in new else None
        elif current != was:
            start[role] = was
            patch = present if now.executor.on_host else Setup(images={role: current})
            setting = f"image: {json.dumps(was)}"
            remedy = f"services: {{{role}: {{{setting}}}}}" if role else setting
            remedies = (*(["executor: docker"] if now.executor.on_host else []), remedy)
            steps.append(Step((Change(Kind.IMAGE, current_name, was, current),), patch, remedy=remedies))
    place = Place(ExecutorKind.DOCKER) if steps else present.place
    return Transition(Setup(images=start, place=place), tuple(steps), tuple(unproven))


def unrestorable(good: Baseline, now: OpenCell) -> Iterator[Unproven]:
    old, new = good.parts, now.fingerprint
    for kind, part in (("compiler", "compilers"), ("program", "programs"), ("needs", "needs")):
        before, after = getattr(old, part), getattr(new, part)
        for name in fingerprint.changed_keys(before, after):
            if name in before and name in after:
                reason = f"it was {before[name]}" if kind == "compiler" else "the old one was not kept"
                yield Unproven(kind, f"the outputs of {name}" if kind == "needs" else name, reason)
    for kind, part in (("gpu", "gpu"), ("noxrig", "noxrig"), ("version", "git_version")):
        if (was := getattr(old, part)) != getattr(new, part):
            name = {"gpu": "the GPU", "noxrig": "noxrig's version", "version": "the version from git"}[kind]
            yield Unproven(kind, name, f"it was {was or 'none'}")
    if old.distribution and new.distribution and old.distribution != new.distribution:
        yield Unproven("system", "the operating system", f"it was {old.distribution}")
    for path in fingerprint.changed_keys(old.outside, new.outside):
        yield Unproven("source", path, "it is outside the project, so its old files were not kept")
    if old.arguments != new.arguments:
        yield Unproven("arguments", "the arguments after --", "the pass had others")
