"""Takes secrets, the user's name and the home folder out of a dump."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from noxrig.dumps.model import Dump
from noxrig.system import account, masking
from noxrig_bot import MASK, is_secret_name, mask_secrets

# The allow-list: the only variables whose values are shown, but for those that a job sets in `env`.
SHOWN = frozenset(
    """
    LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME TZ CI
    PATH VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV LD_LIBRARY_PATH LD_PRELOAD DYLD_LIBRARY_PATH
    PYTHONPATH PYTHONHOME PYTHONHASHSEED PYTHONWARNINGS PYTHONUTF8 PYTHONIOENCODING PYTHONOPTIMIZE
    PYTHONNOUSERSITE PYTHONSAFEPATH PYTHONDEVMODE PYTHONMALLOC PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE
    PYTHON_GIL PYTHON_JIT CC CXX CPP FC AR LDSHARED CFLAGS CXXFLAGS CPPFLAGS FFLAGS LDFLAGS ARCHFLAGS
    CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH PKG_CONFIG_PATH MACOSX_DEPLOYMENT_TARGET SDKROOT
    SOURCE_DATE_EPOCH CUDA_HOME CUDA_PATH CUDA_VISIBLE_DEVICES CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING
    NVIDIA_VISIBLE_DEVICES NVIDIA_DRIVER_CAPABILITIES NVIDIA_TF32_OVERRIDE NCCL_DEBUG
    OMP_NUM_THREADS MKL_NUM_THREADS OPENBLAS_NUM_THREADS OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
    NPY_DISABLE_CPU_FEATURES TF_CPP_MIN_LOG_LEVEL TF_ENABLE_ONEDNN_OPTS TF_FORCE_GPU_ALLOW_GROWTH
    TF_USE_LEGACY_KERAS TF_DETERMINISTIC_OPS TF_XLA_FLAGS XLA_FLAGS KERAS_BACKEND JAX_PLATFORMS JAX_ENABLE_X64
    RUSTFLAGS PYTORCH_CUDA_ALLOC_CONF PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION
    """.split()
)
# It matters that these are set, so they are named.
_NAMED = re.compile(r"(?i)(PYTHON|PYTEST_|PIP_|UV_|CUDA_|NCCL_|TF_|XLA_|JAX_|TORCH_|CUPY_|HF_)|\w+_PROXY$")
_OURS = ("PYTEST_PLUGINS", "PYTEST_ADDOPTS", "PYTEST_CURRENT_TEST")
_HOMES = r"(?:/home/|/Users/|(?i:\\Users\\))"
# The other facts of these parts are fixed words, such as `linux`, which a user may be named after.
_FREE_FACTS = {"cell": ("images",), "python": ("build", "executable"), "os": ("kernel",)}


def shown_variables(
    variables: Mapping[str, str], passed: Collection[str] = (), public: Collection[str] = ()
) -> dict[str, str]:
    """Selects the variables for a dump. Values that must stay hidden become keyed hashes."""
    found = {}
    for name, value in sorted(variables.items()):
        if (name in SHOWN or name in public) and not is_secret_name(name):
            found[name] = value
        elif name in passed or (_NAMED.match(name) and name not in _OURS):
            found[name] = f"{MASK} ({masking.storable('secret', name + '=' + value)[-8:]})"
    return found


class Redactor:
    def __init__(self, variables: Mapping[str, str], places: Mapping[str, str] | None = None) -> None:
        """Masks the secrets among `variables`, and replaces the paths in `places`."""
        self._secrets = sorted(masking.spellings(variables), key=len, reverse=True)
        homes, names = account.homes_and_names()
        self._places = {**dict.fromkeys(homes, "~"), **(places or {})}
        longest_first = sorted(self._places, key=len, reverse=True)
        self._place = re.compile(rf"(?<![\w.])(?:{_any(longest_first)})(?![\w.-])")
        self._user = re.compile(
            rf"(?<![A-Za-z0-9$])(?:{_any(sorted(names, key=len, reverse=True))})(?![A-Za-z0-9])"
        )

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        text = self._place.sub(lambda match: self._places[match[0]], mask_secrets(text))
        return self._user.sub("$USER", re.sub(rf"({_HOMES})[^/\\:;\s]+", r"\1$USER", text))

    def dump(self, dump: Dump) -> Dump:
        free = ("gpus", "compilers", "variables", "warnings", "notes")
        parts = {name: self._within(getattr(dump, name)) for name in free}
        for name, keys in _FREE_FACTS.items():
            facts = getattr(dump, name)
            parts[name] = facts and {
                **facts,
                **{key: self._within(facts[key]) for key in keys if key in facts},
            }
        # Only the local part of a version is free text.
        versions = {name: version.partition("+") for name, version in (dump.packages or {}).items()}
        packages = {name: a + plus + (b and self.text(b)) for name, (a, plus, b) in versions.items()}
        return replace(dump, packages=None if dump.packages is None else packages, **parts)

    def _within(self, value: Any) -> Any:
        if isinstance(value, Mapping):  # an image's name is a key, and may hold the user's
            return {self.text(key) if "/" in key else key: self._within(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._within(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


def _any(texts: Collection[str]) -> str:
    return "|".join(map(re.escape, texts)) or "(?!)"
