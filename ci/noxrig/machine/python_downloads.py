"""Has uv fetch a Python that a job names and the machine lacks."""

import os
from collections.abc import Callable

from noxrig.errors import MachineError
from noxrig.machine import uv
from noxrig.machine.interpreters import Interpreter, Interpreters
from noxrig.machine.python_versions import Python
from noxrig.system import processes, storage

_OFF = ("never", "manual", "0", "false", "no", "off")


def obtain(interpreters: Interpreters, python: Python, progress: Callable[[str], None]) -> Interpreter:
    """uv keeps it among its own Pythons. Its settings for mirrors, downloads and the network apply."""
    try:
        return interpreters.require(python)
    except MachineError as error:
        missing = error
    if os.environ.get("UV_PYTHON_DOWNLOADS", "").lower() in _OFF or uv.is_offline():
        raise missing
    progress(f"fetching Python {python}")
    with storage.file_lock(storage.user_cache() / "interpreters" / f"{python}.lock"), uv.scratch() as folder:
        # A request for an environment, unlike `uv python install`, obeys `python-downloads = "manual"`.
        argv = [
            uv.program(),
            "venv",
            "--no-project",
            "--color",
            "never",
            "--python",
            python.uv_request,
            "env",
        ]
        status, said = processes.capture(argv, folder, {**os.environ, "UV_PYTHON_PREFERENCE": "only-managed"})
    interpreters.forget()
    if found := interpreters.find(python):
        return found
    reason = (
        " ".join(uv.without_credentials(said).split())[:400] if status else "noxrig cannot find uv's copy"
    )
    raise MachineError(f"{missing.message}, and uv could not fetch it:\n  {reason}", missing.hint)
