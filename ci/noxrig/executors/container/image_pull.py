"""Pulls an image with the user's credentials, shows progress, and retries temporary failures."""

import re
import time
from collections.abc import Callable

from docker.errors import APIError

from noxrig.errors import MachineError
from noxrig.executors.container.engine import Engine, credential_errors, error_message, failure, with_deadline
from noxrig.system import interrupts

# Seconds before each further try.
PAUSES = (1, 2, 4)
SECONDS_BETWEEN_LINES = 3
_MISSING = re.compile(r"(?i)manifest unknown|name unknown|not found|no matching manifest|invalid reference")
_DENIED = re.compile(r"(?i)unauthorized|denied|authentication required|no basic auth|forbidden")
_LASTING = re.compile(r"(?i)no space left|x509:|server gave HTTP response")


def pull(engine: Engine, name: str, progress: Callable[[str], None]) -> None:
    progress(f"pulling {name}")
    doing = f"pull the image {name}"
    for pause in (*PAUSES, None):
        reason = with_deadline(lambda: _attempt(engine, name, progress))
        if reason is None:
            progress(f"pulled {name}")
            return
        if _DENIED.search(reason):
            raise MachineError(f"could not {doing}: {reason}", "check the name, and run `docker login`")
        if _MISSING.search(reason):
            raise MachineError(f"could not {doing}: {reason}", "check the name and the tag in `image`")
        if pause is None or _LASTING.search(reason):
            error = failure(doing, reason)
            raise MachineError(error.message, error.hint or "check the name, and the engine's network")
        progress(f"pulling {name} failed, so it is tried again in {pause} s: {reason}")
        interrupts.sleep(pause)


def _attempt(engine: Engine, name: str, progress: Callable[[str], None]) -> str | None:
    """Pulls once, and returns the error or None. The engine reports late errors only in the stream."""
    layers: dict[str, tuple[int, int]] = {}
    shown = float("-inf")
    with engine.api_call(f"pull the image {name}") as api:
        try:
            with credential_errors(f"pull the image {name}"):
                events = api.pull(name, stream=True, decode=True)
            for event in events:
                interrupts.check()
                if fault := event.get("error") or (event.get("errorDetail") or {}).get("message"):
                    return str(fault).strip()
                status, detail = event.get("status"), event.get("progressDetail") or {}
                if status == "Download complete" and event.get("id") in layers:
                    layers[event["id"]] = (layers[event["id"]][1],) * 2
                elif status == "Downloading" and detail.get("total"):
                    layers[event["id"]] = detail.get("current", 0), detail["total"]
                if layers and time.monotonic() > shown + SECONDS_BETWEEN_LINES:
                    shown = time.monotonic()
                    done, total = (sum(sizes) / 1e6 for sizes in zip(*layers.values(), strict=True))
                    progress(f"pulling {name}: {done:.1f} of {total:.1f} MB")
        except APIError as error:
            return error_message(error)
    return None
