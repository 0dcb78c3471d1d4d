"""Fetching the pinned release of a tool, such as tox."""

import os
import subprocess

from noxrig.machine import pinned_tools
from noxrig.machine.host import Machine


def test_it_is_found_although_an_extra_index_has_only_another_release(new_index, monkeypatch, tmp_path):
    main, extra = new_index(), new_index()
    main.add("some-tool", "2.0")
    extra.add("some-tool", "1.0")
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": main.url, "PIP_EXTRA_INDEX_URL": extra.url}
    for name, value in {**settings, "UV_NO_CONFIG": "1", "XDG_CACHE_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    python = pinned_tools.python_with(Machine(tmp_path), {"some-tool": "2.0"}, 10)
    assert (
        subprocess.check_output([python, "-c", "import some_tool; print(some_tool.VERSION)"]).strip()
        == b"2.0"
    )
