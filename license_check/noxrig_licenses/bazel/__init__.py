"""Checks the licences in a Bazel target's dependency graph."""

from __future__ import annotations

from noxrig_licenses.bazel.check import check_target
from noxrig_licenses.bazel.forbidden import paths_to
from noxrig_licenses.bazel.query import Workspace

__all__ = ["Workspace", "check_target", "paths_to"]
