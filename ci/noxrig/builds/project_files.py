"""Finds the files that a project is built from, which may lie outside the root."""

from noxrig.project.declarations import Project
from noxrig.system.checkout import Checkout


def files_of(checkout: Checkout, project: Project) -> tuple[Checkout, Project]:
    """Returns the checkout that holds the project, and the project as seen from there."""
    if not project.is_outside:
        return checkout, project
    outside = checkout.outside(project.path)
    return outside, Project(outside.root, ".")
