"""Builds the engine settings that isolate a container: user, mounts, network and limits."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from noxrig.errors import Unavailable
from noxrig.executors.container.engine import Capabilities

PROCESSES = 4096
# Without `memory`, a cell may take this share of the engine's.
MEMORY_SHARE = 0.75
HOST_NAME = "noxrig"
HOSTS = f"127.0.0.1 localhost {HOST_NAME}\n::1 localhost\n"


def caller() -> tuple[int, int]:
    """The ids of the user who runs noxrig, and of their group."""
    if sys.platform == "win32":
        raise Unavailable("containers cannot share a Windows path", "run noxrig in WSL")
    return os.getuid(), os.getgid()


@dataclass(frozen=True)
class Mount:
    source: str
    target: str
    writable: bool


@dataclass(frozen=True)
class Isolation:
    capabilities: Capabilities
    memory: int | None = None
    # "none", a network's name, or "container:ID" to share that one's.
    network: str = "none"
    mounts: Sequence[Mount] = ()
    gpu: str | None = None
    # The same GPU, for an engine that takes names of the Container Device Interface.
    cdi_device: str | None = None
    # More names for the loopback address.
    aliases: Sequence[str] = ()

    @property
    def user(self) -> tuple[int, int]:
        return (0, 0) if self.capabilities.rootless else caller()

    @property
    def memory_limit(self) -> int:
        return self.memory or int(self.capabilities.memory * MEMORY_SHARE)

    def for_command(self, image: str, argv: Sequence[str], env: Mapping[str, str]) -> dict[str, Any]:
        """Settings for a job's command: the caller's user, no capabilities, and no entry point."""
        settings = self._common(image, env)
        settings["HostConfig"] |= {
            "Init": True,
            "CapDrop": ["ALL"],
            "LogConfig": {"Type": "none"},  # output is streamed, and need not fill the engine's disk too
            "Mounts": [
                {"Type": "bind", "Source": one.source, "Target": one.target, "ReadOnly": not one.writable}
                for one in self.mounts
            ],
        }
        if not self.capabilities.rootless:
            settings["HostConfig"]["UsernsMode"] = "host"  # a remapped user could not write to the mounts
        return settings | {
            # This spares the engine half the time of a start. Loopback is there still, but no /etc/hosts.
            "NetworkDisabled": self.network == "none" and any(m.target == "/etc/hosts" for m in self.mounts),
            "User": ":".join(map(str, self.user)),
            "Entrypoint": [argv[0]],
            "Cmd": list(argv[1:]),
            "Healthcheck": {"Test": ["NONE"]},
            "WorkingDir": "/",
            "OpenStdin": True,
            "StdinOnce": True,
            **dict.fromkeys(("AttachStdin", "AttachStdout", "AttachStderr"), True),
        }

    def for_service(self, image: str, env: Mapping[str, str]) -> dict[str, Any]:
        """Settings for a service, which keeps its image's user and entry point."""
        settings = self._common(image, env)
        settings["HostConfig"] |= {
            "CapDrop": ["NET_RAW", "MKNOD", "SETFCAP"],
            "LogConfig": {"Type": "json-file", "Config": {"max-size": "10m"}},
        }
        return settings

    def _common(self, image: str, env: Mapping[str, str]) -> dict[str, Any]:
        host: dict[str, Any] = {
            "NetworkMode": self.network,
            # With SELinux's labels on, the mounts could not be read unless the checkout were relabelled.
            "SecurityOpt": ["no-new-privileges", "label=disable"],
            "ShmSize": self.memory_limit,
            **self._limits(),
        }
        # CUDA's images ask for every GPU, and get them where NVIDIA's runtime is the engine's default.
        variables = {**env, "NVIDIA_VISIBLE_DEVICES": self.gpu or "void"}
        settings = {
            "Image": image,
            "Env": [f"{name}={value}" for name, value in variables.items()],
            "HostConfig": host,
        }
        if self.cdi_device:
            host["DeviceRequests"] = [{"Driver": "cdi", "DeviceIDs": [self.cdi_device]}]
        elif self.gpu:
            capabilities = [["gpu", "compute", "utility"]]
            host["DeviceRequests"] = [{"Driver": "", "DeviceIDs": [self.gpu], "Capabilities": capabilities}]
        if not self.network.startswith("container:"):
            settings["Hostname"] = HOST_NAME
            host["ExtraHosts"] = [f"{name}:127.0.0.1" for name in (HOST_NAME, *self.aliases)]
        return settings

    def _limits(self) -> dict[str, int]:
        limits = {"PidsLimit": PROCESSES} if self.capabilities.limits_processes else {}
        if self.capabilities.limits_memory:
            return limits | {"Memory": self.memory_limit, "MemorySwap": self.memory_limit}
        if self.memory:
            hint = "give the engine the memory controller of cgroups, or remove `memory`"
            raise Unavailable("this engine cannot limit memory", hint)
        return limits
