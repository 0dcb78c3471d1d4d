"""The connection to a container engine, whose failures become noxrig's errors."""

from __future__ import annotations

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from noxrig.errors import MachineError, Unavailable
from noxrig.executors.container import endpoint
from noxrig.system import interrupts
from noxrig.system.memo import once
from noxrig_bot import mask_secrets

if TYPE_CHECKING:
    from docker import APIClient

T = TypeVar("T")

# What the engine says, and what mends it.
_HINTS = {
    "no space left on device": "free some space; `docker system df` shows what the engine holds",
    "bind source path does not exist": "the engine must see the checkout at the same path: use a local one",
    "mounts denied": "share the checkout's folder with the engine, in its file sharing settings",
    "catatonit": "install catatonit, which is Podman's init",
}
_NO_GPU = ("could not select device driver", "nvidia-container-cli", "failed to discover gpu vendor")


@dataclass(frozen=True)
class Capabilities:
    memory: int
    limits_memory: bool
    limits_processes: bool
    # Root in a container is then the caller outside it.
    rootless: bool
    podman: bool = False


class Engine:
    def __init__(self) -> None:
        self.address = endpoint.address()
        self._where = self.address.rpartition("@")[2]  # with no login

    @property
    @once
    def api(self) -> APIClient:
        return with_deadline(self._connect)

    def image(self, name: str) -> dict[str, Any] | None:
        """What the engine knows of an image, or None where it lacks it. `name` is a valid reference."""
        if found := endpoint.peek(self.address, f"/images/{name}/json"):
            return found
        with self.api_call(f"look for the image {name}") as api:
            from docker.errors import NotFound

            try:
                return dict(api.inspect_image(name))  # type: ignore[no-untyped-call]
            except NotFound:
                return None

    @contextmanager
    def api_call(self, doing: str) -> Iterator[APIClient]:
        """Yields the API client, and reports a failure in the block as "could not `doing`"."""
        api = self.api
        from docker.errors import DockerException
        from requests import ConnectionError as Disconnected
        from requests import RequestException
        from urllib3.exceptions import HTTPError

        try:
            yield api
        except (Disconnected, ConnectionResetError) as error:
            message = f"the container engine at {self._where} stopped answering: {error_message(error)}"
            raise MachineError(message, "start it, and run this again") from None
        except (DockerException, RequestException, HTTPError) as error:
            raise failure(doing, error_message(error)) from None

    def _connect(self) -> APIClient:
        from docker import APIClient, from_env
        from docker.errors import DockerException

        warnings.filterwarnings("ignore", module="docker.credentials")  # an error follows, where it matters
        _check_settings()
        try:
            if self.address.startswith("unix://"):
                return APIClient(self.address, version="auto", timeout=120)
            return from_env(timeout=120).api
        except (DockerException, OSError, ImportError, ValueError) as error:
            reason = error_message(error)
        if "Permission denied" in reason:
            hint = "add your user to the group that owns the socket, or use a rootless engine"
        else:
            hint = "start Docker or Podman, name its socket in DOCKER_HOST, or pass `--executor host`"
        raise MachineError(f"no container engine answers at {self._where}: {reason}", hint)

    @property
    @once
    def capabilities(self) -> Capabilities:
        with self.api_call("ask the engine what it can do") as api:
            info, version = api.info(), api.version()
        return Capabilities(
            info["MemTotal"],
            bool(info.get("MemoryLimit")),
            bool(info.get("PidsLimit")),
            any("name=rootless" in option for option in info.get("SecurityOptions") or ()),
            any("Podman" in part["Name"] for part in version.get("Components") or ()),
        )


def _check_settings() -> None:
    """Raises a clear error if Docker's configuration file is invalid."""
    from docker.auth import load_config
    from docker.errors import DockerException
    from docker.utils.config import load_general_config

    try:
        settings = load_general_config()
        for proxies in settings.get("proxies", {}).values():
            dict(proxies)
        load_config(config_dict=settings)
    except (DockerException, ValueError, TypeError, AttributeError):
        message = f"{endpoint.settings_file()} is damaged, or a login in it is"
        raise MachineError(message, "mend or remove it, and run `docker login`") from None


def error_message(error: BaseException) -> str:
    """Extracts the underlying message from an exception of the docker SDK."""
    cause: BaseException | None = error
    while cause is not None:
        if said := getattr(cause, "explanation", None):
            return str(said).strip()
        if isinstance(cause, OSError) and isinstance(cause.errno, int) and cause.errno > 0:
            return os.strerror(cause.errno)
        error, cause = cause, cause.__cause__ or cause.__context__
    return str(error)


def failure(doing: str, reason: str) -> MachineError:
    if "unresolvable cdi device" in reason.lower():
        hint = "describe the GPUs with `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`"
        return Unavailable(f"no GPU in containers: {reason}", hint)
    if any(phrase in reason.lower() for phrase in _NO_GPU):
        hint = "install the NVIDIA Container Toolkit and restart the engine, or pass `--executor host`"
        return Unavailable(f"no GPU in containers: {reason}", hint)
    hints = (hint for phrase, hint in _HINTS.items() if phrase in reason.lower())
    return MachineError(f"could not {doing}: {reason}", next(hints, None))


@contextmanager
def credential_errors(doing: str) -> Iterator[None]:
    """Converts the failures of the user's credential helpers in this block to noxrig's errors."""
    from docker.credentials.errors import StoreError
    from docker.errors import DockerException

    try:
        yield
    except (StoreError, DockerException, ValueError, KeyError) as error:
        if isinstance(error, OSError):  # the engine's own answer
            raise
        cause = error.__cause__ or error
        reason = " ".join(str(cause).split()) if isinstance(cause, StoreError) else "its answer is no login"
        raise MachineError(
            f"could not {doing}: the credential helper failed: {mask_secrets(reason)}",
            f"mend it, or take `credsStore` or `credHelpers` out of {endpoint.settings_file()}",
        ) from None


def with_deadline(work: Callable[[], T], deadline: float = float("inf")) -> T:
    """Runs a call that may hang, and abandons it at an interrupt or at the deadline."""
    from concurrent.futures import Future, wait

    outcome: Future[T] = Future()

    def body() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=body, daemon=True).start()
    while not wait([outcome], 0.05).done:
        interrupts.check()
        if time.monotonic() > deadline:
            raise TimeoutError
    return outcome.result()
