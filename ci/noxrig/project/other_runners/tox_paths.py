"""Rewrites the absolute paths that tox's substitutions produce as paths in a cell."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from noxrig.project.other_runners import Untranslatable

# Stands for each of tox's temporary folders, at the top of the snapshot.
SCRATCH = ".tmp"
# Stands for a word that has no meaning in a cell, where that is no reason to refuse the environment.
UNKNOWN = "<unknown>"


class Paths:
    def __init__(self, root: Path, work: Path, name: str, settings: Mapping[str, Any], strict: bool) -> None:
        self.strict = strict
        self.root, self.work, self.name, self.settings = root, work, name, settings
        start = Path(os.path.normpath(settings["change_dir"]))
        # A temporary folder only keeps the checkout from being imported, which a cell sees to anyway.
        self.cwd = start.relative_to(root).as_posix() if root in start.parents and start.is_dir() else ""
        if not (start == root or self.cwd or start.is_relative_to(work) or start.is_relative_to(root)):
            raise Untranslatable("its `change_dir` is outside the project")

    def is_free_of(self, text: str) -> bool:
        """Whether the text has none of this machine's folders."""
        return not re.search(r"(?<!\S)(/|\w:\\)\S", text)

    def requirement(self, line: str) -> str:
        return self._checked(line.replace(self.root.as_uri(), ".").replace(str(self.root), "."))

    def joined(self, words: Sequence[str]) -> list[str]:
        """Joins coverage's options to a folder in the virtual environment, so that `word` sees both."""
        option = rf"(?<![^\0])(--cov|--source)\0(?={re.escape(self.settings['env_dir'])})"
        return re.sub(option, r"\1=", "\0".join(words)).split("\0") if words else []

    def script(self, word: str) -> str | None:
        """The name of the installed program whose file this word is, unless that is Python."""
        env_dir = re.escape(self.settings["env_dir"])
        found = re.fullmatch(rf"{env_dir}[/\\](?:bin|Scripts)[/\\](?!python)([\w.-]+)", word)
        return found[1] if found else None

    def word(self, text: str) -> str:
        try:
            return self._word(text)
        except Untranslatable:
            if self.strict:
                raise
            return UNKNOWN

    def _word(self, text: str) -> str:
        env_dir = re.escape(self.settings["env_dir"])
        text = re.sub(
            rf"{env_dir}[/\\](bin|Scripts)[/\\](python)?(\.exe)?", lambda found: found[2] or "", text
        )
        # coverage takes a package's name as well as its folder.
        package = rf"{env_dir}\S*site-packages[/\\](\w+)/?(?![^\s}}])"
        text = re.sub(rf"(--cov=|--source=){package}", r"\1\2", text)
        if re.search(rf"{env_dir}[/\\](?i:lib|bin|scripts)", text):
            raise Untranslatable("a command or variable names a folder inside tox's virtual environment")
        up = "../" * len(Path(self.cwd).parts)
        folders = [
            *(self.settings[key] for key in ("env_tmp_dir", "env_log_dir", "env_dir")),
            self.work / ".tmp",
        ]
        is_path = os.name == "nt" and any(str(folder) in text for folder in (self.root, self.work))
        for folder in (*folders, self.work):
            text = re.sub(rf"{re.escape(str(folder))}(?![\w.-])", up + SCRATCH, text)
        text = text.replace(f"{self.root}{os.sep}", up or "\0").replace(str(self.root), up.rstrip("/") or ".")
        text = re.sub(r"\0(?=[^\s:'}])", "", text).replace("\0", "./")
        if "-" in self.name or self.name.startswith("py"):  # each cell has files of its own
            text = re.sub(rf"[._-]{re.escape(self.name)}(?=\.(xml|json|info)\b|$)", "", text)
        text = self._checked(text)
        return text.replace("\\", "/") if is_path else text  # so that the job runs on every system

    def _checked(self, text: str) -> str:
        if str(self.work.parent) in text:
            raise Untranslatable("it names a file in the home folder, and a cell has a home of its own")
        return text
