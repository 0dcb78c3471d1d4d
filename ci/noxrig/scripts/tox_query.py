"""Writes tox's resolved configuration as JSON. It runs beside the one release of tox that noxrig pins.

This is what `tox config` does, less its masking of values, its provisioning and its search for interpreters.
"""

import json
import sys
from importlib import import_module
from typing import Any

CORE = "env_list requires skip_missing_interpreters temp_dir"
KEYS = """
    base_python change_dir commands commands_post commands_pre commands_retry constraints dependency_groups
    depends deps description env_dir env_log_dir env_tmp_dir extra_setup_commands extras ignore_outcome
    install_command no_default_groups only_groups package package_root pass_env pip_pre platform pylock runner
    set_env system_site_packages uv_resolution uv_sync_flags
"""


def plain(value: Any) -> Any:
    kind = type(value).__name__
    if kind in ("Command", "InstallCommand"):
        return {"words": value.args, "ignored": value.ignore_exit_code, "inverted": value.invert_exit_code}
    if kind == "SetEnv":
        return {name: value.load(name) for name in value}
    if kind == "EnvList":
        return list(value.envs)
    if hasattr(value, "lines"):
        return value.lines()
    if isinstance(value, (list, set)):
        return [plain(item) for item in (sorted(value, key=str) if isinstance(value, set) else value)]
    return value if isinstance(value, (bool, int)) else str(value)


def settings(conf: Any, keys: str) -> "dict[str, Any]":
    try:
        return {key: plain(conf[key]) for key in keys.split() if key in conf}
    except Exception as error:
        return {"error": str(error) or type(error).__name__}


def resolve(options: "list[str]", keys: str) -> "dict[str, Any]":
    provision: Any = import_module("tox.provision")
    provision._get_missing = lambda requires: []
    state = import_module("tox.run").setup_state(["config", *options])
    provision.provision(state)
    envs = {}
    for name in state.envs.iter(package=False):
        env = state.envs[name]
        # What tox passes to every environment is not the project's choice.
        envs[name] = {**settings(env.conf, keys), "always_passed": env._default_pass_env()}
    return {"envs": envs, **settings(state.conf.core, CORE)}


if __name__ == "__main__":
    output, marker, *options = sys.argv[1:]
    try:
        found = resolve(options, KEYS)
        found["with_arguments"] = resolve([*options, "--", marker], "commands_pre commands commands_post")[
            "envs"
        ]
    except Exception as error:
        found = {"error": str(error) or type(error).__name__}
    with open(output, "w", encoding="utf-8") as file:
        json.dump(found, file)
