"""The pull-request checks: one module for each, with `run(subject)`."""

from __future__ import annotations

import time
from dataclasses import replace
from importlib import import_module

from noxrig.checks.context import Subject
from noxrig.checks.outcomes import Finding, Outcome, Status, judged, skipped
from noxrig.errors import MachineError, ProjectError, from_os_error


def run(name: str, subject: Subject) -> Outcome:
    """Raises only for an interrupt or a wrong configuration; any other error is the check's outcome."""
    started = time.monotonic()
    return replace(_attempt(name, subject), name=name, seconds=time.monotonic() - started)


def _attempt(name: str, subject: Subject) -> Outcome:
    if name in subject.settings.off:
        return skipped("switched off in ci/rig.yaml")
    try:
        outcome: Outcome = import_module(f"{__name__}.{name}").run(subject)
    except ProjectError as error:
        return judged([Finding(subject.home, 1, error.message, error.hint or "mend the fault above")])
    except (MachineError, OSError) as error:
        fault = error if isinstance(error, MachineError) else from_os_error(error)
        return Outcome(Status.ERROR, "; ".join(filter(None, [fault.message, fault.hint])))
    return outcome
