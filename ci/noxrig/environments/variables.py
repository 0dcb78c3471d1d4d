"""Decides which variables a cell gets, and which of those are part of its fingerprint."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cache
from pathlib import Path

from noxrig.config import Job
from noxrig.executors import Executor

# On the host, the locale and what steers a compiler are passed and fingerprinted.
FINGERPRINTED = """
    LANG LANGUAGE LC_* TZ CC CXX CPP FC AR LDSHARED CFLAGS CXXFLAGS CPPFLAGS FFLAGS LDFLAGS ARCHFLAGS
    CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH DYLD_LIBRARY_PATH PKG_CONFIG_PATH
    MACOSX_DEPLOYMENT_TARGET SDKROOT DEVELOPER_DIR CUDA_HOME CUDA_PATH OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
    RUSTFLAGS SOURCE_DATE_EPOCH SETUPTOOLS_SCM_PRETEND_*
    INCLUDE LIB LIBPATH DISTUTILS_USE_SDK MSSDK VSCMD_* VSINSTALLDIR VCINSTALLDIR VCTOOLS* WINDOWSSDK*
""".split()
# These say where things are, not what they do, so they are only passed.
VOLATILE = """
    TMPDIR TEMP TMP USER LOGNAME HTTP_PROXY HTTPS_PROXY NO_PROXY ALL_PROXY SSL_CERT_FILE SSL_CERT_DIR
    REQUESTS_CA_BUNDLE CURL_CA_BUNDLE CARGO_HOME RUSTUP_HOME
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT PROGRAMFILES* PROGRAMW6432 PROGRAMDATA COMMONPROGRAM*
    ALLUSERSPROFILE USERNAME OS PROCESSOR_* NUMBER_OF_PROCESSORS MSYSTEM
""".split()
# On Windows, these too lead into the user's home.
_WINDOWS_HOME = ("USERPROFILE", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA")


@dataclass(frozen=True)
class Variables:
    inherited: Mapping[str, str]
    fingerprinted: Mapping[str, str]
    volatile: Mapping[str, str]
    on_host: bool

    @property
    def passed(self) -> dict[str, str]:
        return {**self.inherited, **self.volatile, **self.fingerprinted}

    @property
    def for_build(self) -> dict[str, str]:
        """The variables for a build, with the real HOME, where compilers keep their tool chains."""
        return {**real_home(), **self.passed} if self.on_host else self.passed


def real_home() -> dict[str, str]:
    names = _WINDOWS_HOME if os.name == "nt" else ()
    return {
        "HOME": os.path.expanduser("~"),
        **{name: os.environ[name] for name in names if name in os.environ},
    }


def home_in(folder: Path) -> dict[str, str]:
    """The variables that make this folder the home. On Windows, its usual subfolders are made too."""
    if os.name != "nt":
        return {"HOME": str(folder)}
    data = [folder / "AppData" / name for name in ("Roaming", "Local")]
    for each in data:
        each.mkdir(parents=True, exist_ok=True)
    values = [str(folder), *os.path.splitdrive(folder), *map(str, data)]
    return {"HOME": str(folder), **dict(zip(_WINDOWS_HOME, values, strict=True))}


@cache
def _pattern(globs: tuple[str, ...], ignore_case: bool) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)) or "(?!)", re.IGNORECASE if ignore_case else 0)


def _matching(
    caller: Mapping[str, str], globs: Sequence[str], ignore_case: bool = os.name == "nt"
) -> dict[str, str]:
    return {name: caller[name] for name in filter(_pattern(tuple(globs), ignore_case).match, caller)}


def _default(caller: Mapping[str, str], globs: Sequence[str]) -> dict[str, str]:
    starts, whole = tuple(glob[:-1] for glob in globs if glob.endswith("*")), set(globs)
    return {
        name: value
        for name, value in caller.items()
        if name.upper() in whole or name.upper().startswith(starts)
    }


def asked_for(job: Job) -> dict[str, str]:
    """The variables that the job passes on, less those that would be wrong on another machine."""
    asked = _matching(os.environ, (*job.pass_env, *job.volatile_env))
    local = {"PATH", "HOME", *_default(asked, VOLATILE)}.difference(job.pass_env, job.volatile_env)
    return {name: value for name, value in asked.items() if name not in local and name != "PATH"}


def for_job(job: Job, executor: Executor, caller: Mapping[str, str] = os.environ) -> Variables:
    caller = dict(caller)
    asked_volatile = _matching(caller, job.volatile_env)
    fingerprinted = {
        **(_default(caller, FINGERPRINTED) if executor.on_host else {}),
        **_matching(caller, job.pass_env),
    }
    fingerprinted = {name: value for name, value in fingerprinted.items() if name not in asked_volatile}
    volatile = {**(_default(caller, VOLATILE) if executor.on_host else {}), **asked_volatile}
    for name, usual in (("CARGO_HOME", "~/.cargo"), ("RUSTUP_HOME", "~/.rustup")) if executor.on_host else ():
        if os.path.isdir(folder := os.path.expanduser(usual)):  # a cell's own home has no tool chain
            volatile.setdefault(name, folder)
    # Even under `pass_env: ["*"]` these are noxrig's to set: they would let the caller's Python tools in.
    for name in ("PATH", "VIRTUAL_ENV", "PYTHONHOME"):
        volatile.pop(name, None)
    if fingerprinted.pop("PATH", None) and executor.on_host:
        fingerprinted["PATH"] = executor.inherited["PATH"]
    # Windows ignores the case of a name, so two spellings of one would both be set.
    own = {name.upper() if os.name == "nt" else name: value for name, value in job.env.items()}
    return Variables(executor.inherited, {**fingerprinted, **own}, volatile, executor.on_host)
