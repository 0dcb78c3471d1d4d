"""Resolves a path to a checkpoint, and maintains a folder's `checkpoint` file."""

from __future__ import annotations

import ntpath
import re
from contextlib import closing, suppress

from tensorlet import errors
from tensorlet.formats import protos
from tensorlet.formats.binary import CheckedFile, corrupt, read_whole
from tensorlet.formats.bundle import Bundle
from tensorlet.formats.foreign import refuse_foreign
from tensorlet.formats.table import is_table
from tensorlet.formats.v1_checkpoint import V1Checkpoint
from tensorlet.io import gfile, paths
from tensorlet.io.atomic import atomic_file
from tensorlet.io.filesystem import file_error

_STATE = "checkpoint"
_V2_FILE = re.compile(r"(.+)\.(?:index|meta|data-\d{5}-of-\d{5})", re.DOTALL)
_V1_SHARD = re.compile(r"(.+)-(?:\d{5}|\?{5})-of-(\d{5})", re.DOTALL)


def _is_file(path: str) -> bool:
    """Return whether a file exists. An unlistable bucket answers "forbidden" for a missing one."""
    with suppress(errors.PermissionDeniedError):
        return gfile.exists(path) and not gfile.isdir(path)
    return False


def _names_in(folder: str) -> list[str]:
    """Return what a folder holds, or nothing if it cannot be listed, as over HTTP."""
    with suppress(errors.NotFoundError, errors.FailedPreconditionError, errors.UnimplementedError):
        return gfile.listdir(folder or ".")
    return []


def _is_web_folder(path: str) -> bool:
    """Return whether a URL is a directory's index page."""
    on_web = paths.split_scheme(path)[0] in ("http", "https") and "?" not in path
    return on_web and not _holds_table(path) and _is_file(paths.join(path, ""))


def _v1_files(prefix: str) -> list[str]:
    """Return the files of a V1 checkpoint, given one file, a pattern, or its shards' common prefix."""
    if _is_file(prefix):
        return [] if _is_web_folder(prefix) else [prefix]
    if "?????" in prefix and (match := _V1_SHARD.fullmatch(prefix)):
        stem, counts = match[1], {int(match[2])}
    elif "*" in prefix or "?" in prefix:
        return gfile.glob(prefix)
    else:
        stem, (folder, name) = prefix, paths.split(prefix)
        shards = map(_V1_SHARD.fullmatch, _names_in(folder))
        counts = {int(shard[2]) for shard in shards if shard and shard[1] == name}
    if len(counts) != 1:
        return []
    count = counts.pop()
    return [f"{stem}-{shard:05}-of-{count:05}" for shard in range(count)]


def latest_checkpoint(checkpoint_dir: paths.PathLike, latest_filename: str | None = None) -> str | None:
    """Return the prefix that a folder's `checkpoint` file names, or None if either is missing."""
    folder = paths.text(checkpoint_dir)
    path = paths.join(folder, latest_filename or _STATE)
    if not _is_file(path):
        return None
    named = protos.parse_text("CheckpointState", read_whole(path), path).model_checkpoint_path
    if not named:
        raise corrupt(path, "it names no checkpoint")
    # A folder that was moved still holds its checkpoint. And a file may not send its reader to another host.
    candidates = [paths.join(folder, ntpath.basename(named))]
    if not paths.split_scheme(named)[0] and not (paths.split_scheme(folder)[0] and named.startswith("/")):
        candidates.insert(0, paths.join(folder, named))
    return next((one for one in candidates if gfile.exists(f"{one}.index") or _v1_files(one)), None)


def record_latest(prefix: str) -> None:
    from google.protobuf import text_format

    folder, name = paths.split(prefix)
    state = protos.new("CheckpointState", model_checkpoint_path=name, all_model_checkpoint_paths=[name])
    with atomic_file(paths.join(folder, _STATE)) as file:
        file.append(text_format.MessageToString(state).encode())


def _holds_table(path: str) -> bool:
    with suppress(errors.OpError), closing(CheckedFile(path)) as source:
        return is_table(source)
    return False


def _only_prefix(folder: str) -> str | None:
    names = _names_in(folder)
    found = {name.removesuffix(".index") for name in names if name.endswith(".index")}
    found |= {
        match[1] for match in map(_V1_SHARD.fullmatch, names) if match and not _V2_FILE.fullmatch(match[0])
    }
    # A V1 checkpoint in one file may have any name.
    files = (name for name in names if ".tmp" not in name and _is_file(paths.join(folder, name)))
    found = found or {name for name in files if _holds_table(paths.join(folder, name))}
    if len(found) > 1:
        reason = f"it has no `{_STATE}` file to choose among {', '.join(sorted(found))}; give one prefix"
        raise file_error(errors.InvalidArgumentError, folder, reason)
    return paths.join(folder, found.pop()) if found else None


def _prefix_for(path: str) -> str:
    if _is_file(f"{path}.index"):
        return path
    if (match := _V2_FILE.fullmatch(path)) and (_is_file(f"{match[1]}.index") or _v1_files(match[1])):
        return match[1]
    folder, name = paths.split(path)
    folder = folder if name in ("saved_model.pb", "saved_model.pbtxt", _STATE) and _is_file(path) else path
    # Probing, and not asking whether it is a folder, works over HTTP too.
    variables = paths.join(folder, "variables", "variables")
    if _is_file(f"{variables}.index") or _is_file(variables):
        return variables
    return latest_checkpoint(folder) or _only_prefix(folder) or path


def open_checkpoint(path: str) -> Bundle | V1Checkpoint:
    prefix = _prefix_for(path)
    if gfile.exists(f"{prefix}.index"):
        return Bundle(prefix)
    files = _v1_files(prefix)
    if not files or not _holds_table(files[0]):
        refuse_foreign(path)
    if files:
        return V1Checkpoint(files)
    reason = "no checkpoint is there; give a prefix, an .index file, a SavedModel or a folder that holds one"
    raise file_error(errors.NotFoundError, path, reason)
