"""Builds an image from a Dockerfile, with only the copied files in the build context."""

import hashlib
import io
import re
import tarfile
import tempfile
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from docker.errors import APIError

from noxrig.errors import MachineError, ProjectError, RigError
from noxrig.executors.container.dockerfile import FOLDER, BuildInputs
from noxrig.executors.container.engine import Engine, credential_errors, error_message, failure, with_deadline
from noxrig.system import interrupts, manifests
from noxrig_bot import mask_secrets

_NAME = ".noxrig.Dockerfile"
_BUILDKIT = re.compile(r"(?im)^\s*(RUN|COPY|ADD)\s+(--(mount|link|chmod|network|checksum)\b|.*<<-?[\"']?\w)")


def build(engine: Engine, recipe: BuildInputs, tag: str, progress: Callable[[str], None]) -> None:
    progress(f"building {recipe.path}")
    said: deque[str] = deque(maxlen=20)
    working: list[str] = []

    def follow(context: IO[bytes]) -> str | None:
        with engine.api_call(f"build {recipe.path}") as api:
            try:
                with credential_errors(f"build {recipe.path}"):
                    events = api.build(
                        fileobj=context,
                        custom_context=True,
                        dockerfile=_NAME,
                        tag=tag,
                        buildargs=dict(recipe.arguments),
                        rm=True,
                        forcerm=True,
                        decode=True,
                    )
                for event in events:
                    interrupts.check()
                    if fault := event.get("error") or (event.get("errorDetail") or {}).get("message"):
                        return str(fault)
                    for line in re.sub(r"\x1b\[[\d;]*m", "", event.get("stream", "")).splitlines():
                        marker(mask_secrets(line))
            except APIError as error:
                if error.is_server_error() and "parse error" not in error_message(error):
                    raise
                return error_message(error)
        return None

    def marker(line: str) -> None:
        if re.match(r"(?i)(\[\d+/\d+\] )?step \d+/\d+", line):
            said.clear()
            progress(f"building {recipe.path}: {line[:100]}")
        if running := re.fullmatch(r" ---> Running in (\w+)", line):
            working[:] = [running[1]]
        elif line.strip() and not line.startswith((" ---> ", "Removing intermediate")):
            said.append(line)

    with tempfile.TemporaryFile() as context:
        _pack(recipe, context)
        try:
            reason = with_deadline(lambda: follow(context))
        except KeyboardInterrupt:
            for step in working:
                with suppress(OSError):
                    engine.api.remove_container(step, force=True)
            raise
    if reason is not None:
        raise _error(recipe, [*said, mask_secrets(reason.strip())])


def _error(recipe: BuildInputs, lines: list[str]) -> RigError:
    text = "".join(f"\n  {line}" for line in lines)
    if "no space left on device" in text.lower():
        return failure(f"build {recipe.path}", text)
    if _BUILDKIT.search(recipe.text):
        hint = "this syntax needs BuildKit: build it with `docker build -t NAME`, and set `image: NAME`"
    elif re.search("COPY failed|ADD failed", text):
        hint = "write paths from the project's root; in a folder, only files that git does not ignore count"
    else:
        hint = None
    return ProjectError(f"could not build {recipe.path}:{text}", hint)


def _pack(recipe: BuildInputs, context: IO[bytes]) -> None:
    with tarfile.open(fileobj=context, mode="w") as archive:
        # The engine keeps out of `COPY .` the two files that the second names.
        for name, text in {_NAME: recipe.text, ".dockerignore": f"{_NAME}\n.dockerignore\n"}.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
        for path, entry in recipe.files.items():
            interrupts.check()
            _add(archive, recipe, path, entry)
    context.seek(0)


def _add(archive: tarfile.TarFile, recipe: BuildInputs, path: str, entry: str) -> None:
    member = tarfile.TarInfo(path)
    if entry == FOLDER:
        member.type, member.mode = tarfile.DIRTYPE, 0o755
        archive.addfile(member)
        return
    if entry.startswith(manifests.LINK):
        member.type, member.linkname = tarfile.SYMTYPE, entry[1:]
        archive.addfile(member)
        return
    member.mode = 0o755 if entry.startswith(manifests.EXECUTABLE) else 0o644
    # The copy is what is checked, so that the tag never names other bytes than were built.
    with open(recipe.context / path, "rb") as source, tempfile.SpooledTemporaryFile(1 << 20) as copy:
        digest = hashlib.sha256()
        while block := source.read(1 << 18):
            digest.update(block)
            member.size += copy.write(block)
        if digest.hexdigest() != entry[1:]:
            raise MachineError(f"{path} changed while noxrig read it", "run it again")
        copy.seek(0)
        archive.addfile(member, copy)
