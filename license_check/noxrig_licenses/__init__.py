"""Finds and judges third-party licences, from pins or a build graph."""

from __future__ import annotations

from noxrig_licenses.errors import BadArtifact, BadInput, LicenseError, Unavailable
from noxrig_licenses.findings import Bundled, Finding, Gap, Report, Scope, Verdict
from noxrig_licenses.formats import FORMATS, render
from noxrig_licenses.formats.as_table import conclusion
from noxrig_licenses.lock_check import check_locks
from noxrig_licenses.pins import Lock, Pin, Root, Sources
from noxrig_licenses.policy import Policy, Waiver, allowed_license, excepted_license
from noxrig_licenses.policy_draft import starter_policy

__all__ = [
    "FORMATS",
    "BadArtifact",
    "BadInput",
    "Bundled",
    "Finding",
    "Gap",
    "LicenseError",
    "Lock",
    "Pin",
    "Policy",
    "Report",
    "Root",
    "Scope",
    "Sources",
    "Unavailable",
    "Verdict",
    "Waiver",
    "allowed_license",
    "check_locks",
    "conclusion",
    "excepted_license",
    "render",
    "starter_policy",
]
