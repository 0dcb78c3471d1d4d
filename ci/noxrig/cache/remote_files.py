"""Reads and writes files in a store that fsspec opens, and gives up on one that is down or slow."""

import errno
import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from noxrig.errors import MachineError, UsageError
from noxrig.system import interrupts
from noxrig.system.memo import once
from noxrig_bot import mask_secrets

T = TypeVar("T")
# A request may take this many seconds, and one more for each SLOWEST_RATE bytes that it carries.
PATIENCE = 5
SLOWEST_RATE = 1 << 20


class StoreFailure(Exception):
    """Its message says what the store did."""


class RemoteFiles:
    def __init__(self, url: str) -> None:
        self._url = url

    def read(self, name: str, start: int, size: int) -> bytes | None:
        """Returns up to `size` bytes, or None if there is no such file."""

        def request(store: Any, path: str) -> bytes | None:
            try:
                return bytes(store.cat_file(path, start=start, end=start + size))
            except (FileNotFoundError, IsADirectoryError):
                return None
            except OSError as error:
                if error.errno != errno.EINVAL:  # S3's answer for a range past the end
                    raise
                return b""

        return self._request(name, size, request)

    def exists(self, name: str) -> bool:
        return self._request(name, 0, lambda store, path: bool(store.exists(path)))

    def write(self, name: str, source: Path) -> None:
        def request(store: Any, path: str) -> None:
            if not getattr(store, "local_file", False):
                try:
                    store.put_file(str(source), path)
                except FileNotFoundError:  # a store with real folders, such as SFTP
                    store.makedirs(path.rpartition("/")[0], exist_ok=True)
                    store.put_file(str(source), path)
                return
            scratch = Path(f"{path}.{os.urandom(8).hex()}.noxrig-tmp")
            try:
                scratch.parent.mkdir(parents=True, exist_ok=True)
                if not (ignore := scratch.with_name(".gitignore")).exists():  # it may lie in the checkout
                    ignore.write_bytes(b"*\n")
                store.put_file(str(source), str(scratch))
                os.replace(scratch, path)
            finally:
                scratch.unlink(missing_ok=True)

        self._request(name, source.stat().st_size, request)

    def remove(self, name: str) -> None:
        def request(store: Any, path: str) -> None:
            with suppress(FileNotFoundError):
                store.rm_file(path)

        self._request(name, 0, request)

    @once
    def check_installed(self) -> None:
        """Imports the store's libraries, which takes time that is not the store's."""
        try:
            import cryptography  # noqa: F401
            import fsspec
        except ImportError:
            hint = "install noxrig with its extra `cache`, or unset the variable"
            raise MachineError("NOXRIG_SHARED_CACHE needs fsspec and cryptography", hint) from None
        protocol = fsspec.core.split_protocol(self._url.partition("::")[0])[0] or "file"
        try:
            fsspec.get_filesystem_class(protocol)
        except ImportError as error:
            hint = f"{error}, in noxrig's own environment"
            raise MachineError(f"NOXRIG_SHARED_CACHE needs a library for `{protocol}://`", hint) from None
        except ValueError:
            hint = "name a folder, or a URL such as s3://bucket/prefix"
            raise UsageError(f"NOXRIG_SHARED_CACHE has the unknown scheme `{protocol}://`", hint) from None

    def _request(self, name: str, size: int, request: Callable[[Any, str], T]) -> T:
        """Makes the request in a thread that can be left behind, since stores differ in their time-outs."""
        self.check_installed()
        answers: queue.SimpleQueue[T | StoreFailure] = queue.SimpleQueue()

        def body() -> None:
            import fsspec

            try:
                store, top = fsspec.core.url_to_fs(self._url)
                answers.put(request(store, f"{top.rstrip('/')}/{name}"))
            except Exception as error:  # each store's library has its own classes
                said = getattr(error, "strerror", None) or str(error) or type(error).__name__
                answers.put(StoreFailure(mask_secrets(said.splitlines()[0])[:300]))

        seconds = PATIENCE + size / SLOWEST_RATE
        deadline = time.monotonic() + seconds
        threading.Thread(target=body, daemon=True).start()
        while time.monotonic() < deadline:
            with suppress(queue.Empty):
                if isinstance(answer := answers.get(timeout=0.1), StoreFailure):
                    raise answer
                return answer
            interrupts.check()
        raise StoreFailure(f"it did not answer within {seconds:.0f} s")
