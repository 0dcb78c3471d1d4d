"""The licence checker: finds third-party licences in locks or a Bazel graph, and applies a policy to them.

Other packages import only from here. The names for Bazel and for package indexes are loaded on first use, so
that a cached check does not pay for httpx or the text classifier.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from noxrig_licenses.errors import BadArtifact, BadInput, LicenseError, Unavailable
from noxrig_licenses.findings import Bundled, Finding, Gap, Report, Scope, Verdict
from noxrig_licenses.formats import FORMATS, render
from noxrig_licenses.formats.as_table import conclusion
from noxrig_licenses.lock_check import check_locks
from noxrig_licenses.pins import Lock, Pin, Root, Sources
from noxrig_licenses.policy import Policy, Waiver, allowed_license, excepted_license
from noxrig_licenses.policy_draft import starter_policy

__all__ = [
    "FORMATS", "BadArtifact", "BadInput", "Bundled", "Finding", "Gap", "IndexClient", "LicenseError", "Link",
    "Lock", "Pin", "Policy", "Report", "Root", "Scope", "Sources", "Unavailable", "Verdict", "Waiver",
    "Workspace", "allowed_license", "check_locks", "check_target", "conclusion", "excepted_license",
    "file_digests", "open_link", "paths_to", "release_files", "render", "starter_policy",
]  # fmt: skip

_LAZY_MODULES = {
    "artifacts.download": ("file_digests", "open_link"),
    "artifacts.index_client": ("IndexClient",),
    "artifacts.index_pages": ("Link", "release_files"),
    "bazel": ("Workspace", "check_target", "paths_to"),
}

if TYPE_CHECKING:
    from noxrig_licenses.artifacts.download import file_digests, open_link
    from noxrig_licenses.artifacts.index_client import IndexClient
    from noxrig_licenses.artifacts.index_pages import Link, release_files
    from noxrig_licenses.bazel import Workspace, check_target, paths_to
else:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY_MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
