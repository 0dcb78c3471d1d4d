"""Sets a cell up so that pytest and unittest report their tests to noxrig."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from noxrig import scripts
from noxrig.project.pytest_settings import SETTINGS_FILES
from noxrig.system.manifests import Manifest

PLUGIN = "_noxrig.pytest_plugin"
_SCRIPTS = """pytest_plugin pytest_memory pytest_narrowing pytest_split pytest_tracing node_ids
    unittest_recorder patching startup debugger_input trace_file tracer file_reads lasting_objects
    state_writers real_files""".split()
# Set where Python has more to load at its start. Other runs do not pay for that.
_STARTUP = "NOXRIG_STARTUP"


def plugin_files() -> dict[str, str]:
    start = "import _noxrig.unittest_recorder; _noxrig.unittest_recorder.install()\n"
    start += f"import os; {_STARTUP!r} in os.environ and __import__('_noxrig.startup').startup.install()\n"
    return {**scripts.package(*_SCRIPTS), "01_noxrig.pth": start}


def pytest_variables(
    env: Mapping[str, str],
    tree: Path | None,
    manifest: Manifest,
    folder: Path | None,
    colour: bool,
    more: Mapping[str, object] | None = None,
) -> dict[str, str]:
    """`more` has further settings for the scripts in the cell."""
    import shlex

    more = more or {}
    startup = {_STARTUP: "1"} if any(map(more.get, ("partial", "trace", "debugger"))) else {}
    plugins, options = env.get("PYTEST_PLUGINS", ""), env.get("PYTEST_ADDOPTS", "")
    restore = {"PYTEST_PLUGINS": plugins, "PYTEST_ADDOPTS": options, **dict.fromkeys(startup, "")}
    # With no settings of the project's own, pytest would take the fence's folder for its root.
    rootless = tree is not None and _fence_pytest(tree) and not _configures_pytest(tree, manifest)
    root = f"--rootdir={shlex.quote(str(tree))}" if rootless else ""
    return {
        "PYTEST_PLUGINS": ",".join(filter(None, [PLUGIN, plugins])),
        "PYTEST_ADDOPTS": f"{root} {options}".strip(),
        "NOXRIG_REPORTS": json.dumps(
            {"reports": folder and str(folder), "colour": colour, "restore": restore, **more}
        ),
        **startup,
    }


def _fence_pytest(tree: Path) -> bool:
    """Writes an empty pytest.ini above the snapshot if pytest would find the checkout's settings."""
    fence = tree.parent / "pytest.ini"
    fence.unlink(missing_ok=True)
    above = [folder / name for folder in tree.parents for name in SETTINGS_FILES]
    # Failing settings, pytest takes the nearest of these for its root, and reads the conftest.py there.
    marks = ["pyproject.toml"] if (tree / "setup.py").is_file() else ["pyproject.toml", "setup.py"]
    rooted = (tree / "pyproject.toml").is_file() or not any(
        os.path.isfile(folder / name) for folder in tree.parents for name in marks
    )
    if any(_is_settings(tree / name) for name in SETTINGS_FILES) or (
        rooted and not any(map(_is_settings, above))
    ):
        return False
    fence.write_text("[pytest]\n", encoding="utf-8")
    return True


def _configures_pytest(tree: Path, manifest: Manifest) -> bool:
    paths = (tree / path for path in manifest.entries if path.endswith(SETTINGS_FILES))
    return any(path.name in SETTINGS_FILES and _is_settings(path) for path in paths)


def _is_settings(path: Path) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    return "pytest" in path.name or bool(re.search(rb"(?m)^\[(tool[.:])?pytest", path.read_bytes()))
