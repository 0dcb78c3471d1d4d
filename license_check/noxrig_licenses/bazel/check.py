"""Checks the licence of each component of a Bazel target, and that its licence file is shipped."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from noxrig_licenses import spdx
from noxrig_licenses.artifacts.contents import MAX_TEXT, decoded
from noxrig_licenses.bazel.components import Component, ComponentFinder, is_attribution, is_wrapper
from noxrig_licenses.bazel.graph import Graph, Node, dependencies, with_inputs
from noxrig_licenses.bazel.labels import Label
from noxrig_licenses.bazel.query import Workspace
from noxrig_licenses.errors import BadArtifact
from noxrig_licenses.evidence import filenames
from noxrig_licenses.evidence.bundled import in_folder
from noxrig_licenses.evidence.decision import Evidence, decide
from noxrig_licenses.evidence.metadata import Declared
from noxrig_licenses.findings import Detection, Finding, Gap, Report
from noxrig_licenses.policy import Policy
from noxrig_licenses.verdicts import judge


def check_target(workspace: Workspace, target: str, shipped: str | None, policy: Policy | None) -> Report:
    """Check `target`. `shipped` is the target that collects the licence files distributed with it."""
    graph = dependencies(workspace, target)
    linked = [c for c in ComponentFinder().components(graph).values() if not is_wrapper(c, graph)]
    rules = with_inputs(workspace, {label for component in linked for label in component.licenses})
    ordered = sorted(linked, key=lambda component: component.name)
    findings = [_finding(component, graph, rules) for component in ordered]
    report = judge(target, _with_requirements(findings, ordered, graph), policy)
    ours = tuple(name for name in report.unused_exceptions if name.startswith(("@", "//")))
    report = replace(report, unused_exceptions=ours)
    if shipped is None:
        return report
    missing, extra = _gaps(ordered, graph, rules, dependencies(workspace, shipped))
    return replace(report, missing=missing, extra=extra)


def _gaps(
    linked: list[Component], graph: Graph, rules: dict[Label, Node], gathered: Graph
) -> tuple[tuple[Gap, ...], tuple[Gap, ...]]:
    """Return the components that are linked with no licence file shipped, and the reverse."""
    offered = ComponentFinder().components(gathered)
    sources = {node.path for node in gathered.nodes.values() if node.is_source}
    wanted = {component.folder: _license_files(component, rules) for component in linked}
    held = {f: [n for n in c.nodes if n.is_source] for f, c in offered.items()}
    # A repository's main licence is not extra where only a separately licensed part of it is linked.
    covered = {folder for home in wanted for folder in (home, *home.parents)}
    claimed = {path for paths in wanted.values() for path in paths}
    missing = [
        Gap(component.name, graph.path_to(component.nodes[0].label))
        for component in linked
        if not _is_shipped(wanted[component.folder], sources, held.get(component.folder, []))
    ]
    extra = [
        Gap(offered[folder].name, gathered.path_to(nodes[0].label))
        for folder, nodes in held.items()
        if folder not in covered and any(node.path not in claimed for node in nodes)
    ]
    return tuple(missing), tuple(sorted(extra, key=lambda gap: gap.name))


def _is_shipped(wanted: list[Path], sources: set[Path], held: list[Node]) -> bool:
    # With no licence file, the terms are in some other file of the component, such as a header.
    return not sources.isdisjoint(wanted) if wanted else bool(held)


def _declarations(component: Component, rules: dict[Label, Node]) -> list[Node]:
    """Return the component's `license` rules, found by attribute since a macro may rename the kind."""
    return [
        rules[label]
        for label in component.licenses
        if label in rules and "license_kinds" in rules[label].attributes
    ]


def _license_files(component: Component, rules: dict[Label, Node]) -> list[Path]:
    named = (
        Label.parse(text)
        for rule in _declarations(component, rules)
        for text in rule.attributes.get("license_text", ())
    )
    declared = [rules[label].path for label in named if label in rules and rules[label].path.is_file()]
    found = [path for path in component.files if not is_attribution(path)]
    general = [path for path in found if filenames.is_general(path.name)]
    ordered = sorted(general or found, key=lambda path: bool(filenames.qualifier(path.name)))
    return list(dict.fromkeys([*declared, *ordered]))


def _finding(component: Component, graph: Graph, rules: dict[Label, Node]) -> Finding:
    own = _license_files(component, rules)
    paths = {
        path: Path(os.path.relpath(path, component.folder)).as_posix() for path in [*own, *component.files]
    }
    texts = {name: _read(path, component) for path, name in paths.items()}
    package = Evidence(Declared(), {paths[path]: texts[paths[path]] for path in own})
    declarations = _declarations(component, rules)
    answer = _declared(declarations) or (
        decide(package) if own else Detection(spdx.UNKNOWN, "no licence file and no license rule")
    )
    versions = [version for rule in declarations for version in rule.attributes.get("package_version", ())]
    return Finding(
        name=component.name,
        version=versions[0] if versions else None,
        spdx=answer.spdx,
        evidence=answer.evidence,
        via=graph.path_to(component.nodes[0].label),
        bundled=in_folder(texts, package, answer),
        texts=tuple(texts.items()),
    )


def _declared(declarations: list[Node]) -> Detection | None:
    """Return the licence that the rules declare, or None if a kind, such as `notice`, is no SPDX id."""
    kinds = [Label.parse(text) for rule in declarations for text in rule.attributes["license_kinds"]]
    terms = spdx.join("AND", (spdx.parse(kind.name) or spdx.UNKNOWN for kind in kinds))
    evidence = f"rules_license: {', '.join(str(rule.label) for rule in declarations)}"
    return None if terms == spdx.UNKNOWN else Detection(terms, evidence)


def _read(path: Path, component: Component) -> str:
    if path.stat().st_size > MAX_TEXT:
        raise BadArtifact(
            f"{path.name} of {component.name} is refused: it is larger than {MAX_TEXT >> 20} MiB"
        )
    return decoded(path.read_bytes())


def _with_requirements(findings: list[Finding], components: list[Component], graph: Graph) -> list[Finding]:
    """Fill in each finding's direct dependencies, and whether the project uses it directly."""
    owners = {
        node.label: finding.title for finding, c in zip(findings, components, strict=True) for node in c.nodes
    }
    uses: dict[str | None, set[str]] = {}
    for label, node in graph.nodes.items():
        uses.setdefault(owners.get(label), set()).update(
            owners[child] for child in node.inputs if child in owners
        )
    return [
        replace(
            f,
            requires=tuple(sorted(uses[f.title] - {f.title})),
            direct=len(f.via) == 1 or f.title in uses.get(None, ()),
        )
        for f in findings
    ]
