"""Checks that a project's source distribution builds the same wheel as its checkout does."""

import os
import tarfile
from collections.abc import Iterator
from pathlib import PurePath, PurePosixPath

from noxrig.builds.backend import BuildFailed
from noxrig.checks.built_project import BuiltProject
from noxrig.checks.outcomes import Finding
from noxrig.checks.settings import Settings
from noxrig.environments.wheel import Wheel
from noxrig.project.declarations import Project
from noxrig.system import storage


def findings(built: BuiltProject, settings: Settings) -> Iterator[Finding]:
    opened, fix = built.opened, f"add the file to the sdist, in {built.build_file} or MANIFEST.in"
    backend, folder = opened.backend(), storage.empty_folder(opened.folder / "sdist")
    backend.environment.prepare(opened.locks.build)
    try:
        archive = backend.call("sdist", built.project, opened.tree, opened.manifest, lambda _: None).artifact
    except BuildFailed as error:
        message = error.message.replace("could not build", "could not build the sdist of", 1)
        yield Finding(built.build_file, 1, message, "make it build, if you publish one", warning=True)
        return
    with tarfile.open(archive) as source:
        for member in source:
            parts = PurePosixPath(member.name).parts[1:]
            if (
                (member.isfile() or member.islnk())
                and not any(part == ".." or PurePath(part).name != part for part in parts)
                and (data := source.extractfile(member))
            ):
                storage.write_atomically(path := folder.joinpath(*parts), data.read())
                path.chmod(member.mode & 0o755 | 0o600)
    try:
        wheel = Wheel.read(backend.isolated().call_in(folder, "wheel", Project(folder, ".")).artifact)
    except BuildFailed as error:
        reason = error.message.partition("\n")[2].replace(f"{folder}{os.sep}", "")
        yield Finding(built.build_file, 1, f"the wheel cannot be built from the sdist:\n{reason}", fix)
        return
    for name in sorted(set(built.wheel.members) - set(wheel.members))[:10]:
        if name not in settings.wheel_ignore:
            yield Finding(
                built.source_of(name) or built.build_file,
                1,
                f"a wheel built from the sdist lacks {name}",
                fix,
            )
