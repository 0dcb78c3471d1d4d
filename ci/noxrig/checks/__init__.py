"""The pull-request checks: one module for each, with `run(subject)`."""

import time
from dataclasses import replace
from importlib import import_module

from noxrig.checks.context import CheckContext
from noxrig.checks.outcomes import Finding, Outcome, Status, judged, skipped
from noxrig.errors import MachineError, ProjectError, from_os_error


def run(name: str, context: CheckContext) -> Outcome:
    """Runs one check. Errors become its outcome, except an interrupt or a wrong configuration."""
    started = time.monotonic()
    return replace(_attempt(name, context), name=name, seconds=time.monotonic() - started)


def _attempt(name: str, context: CheckContext) -> Outcome:
    if name in context.settings.off:
        return skipped("switched off in ci/rig.yaml")
    try:
        outcome: Outcome = import_module(f"{__name__}.{name}").run(context)
    except ProjectError as error:
        return judged(
            [Finding(context.main_config_file, 1, error.message, error.hint or "mend the fault above")]
        )
    except (MachineError, OSError) as error:
        fault = error if isinstance(error, MachineError) else from_os_error(error)
        return Outcome(Status.ERROR, "; ".join(filter(None, [fault.message, fault.hint])))
    return outcome
