"""Finds the third-party code inside a package: vendored projects, licence notices and native libraries."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from string import digits

from noxrig_licenses import spdx
from noxrig_licenses.artifacts.contents import Contents, in_vendor_folder, is_license_file
from noxrig_licenses.evidence import filenames, native_libs, sections, texts
from noxrig_licenses.evidence.decision import FIELD, Evidence, decide
from noxrig_licenses.evidence.license_names import mentions
from noxrig_licenses.evidence.metadata import Declared, read_metadata
from noxrig_licenses.families import family
from noxrig_licenses.findings import Bundled, Detection


@dataclass(frozen=True)
class _Part:
    """A bundled project or library. `folder` and `globs` say which files belong to it."""

    name: str
    answer: Detection
    folder: str = ""
    globs: tuple[str, ...] = ()


def in_folder(notices: dict[str, str], package: Evidence, own: Detection) -> tuple[Bundled, ...]:
    """List the bundled code that a folder's licence files name, for a component with no archive."""
    others = (part for path, text in notices.items() if path not in package.own for part in _file(path, text))
    return _listed([*_in_own_texts(package, own), *others])


def find_bundled(contents: Contents, package: Evidence, own: Detection) -> tuple[Bundled, ...]:
    parts = [*_in_own_texts(package, own), *_in_other_files(contents, package)]
    parts = [part for part in parts if not _repeats_own(part, own)]
    parts += list(_without_notice(contents, package, parts))
    return _listed(_with_libraries(contents, own, parts))


def _repeats_own(part: _Part, own: Detection) -> bool:
    """Whether it is only a NOTICE or a LICENSE-APACHE that repeats the package's own licence."""
    general = is_license_file(part.name) and filenames.is_general(part.name)
    nameless = general or part.name.upper() == "NOTICE"
    return nameless and set(spdx.terms(part.answer.spdx)) <= set(spdx.terms(own.spdx))


def _listed(parts: list[_Part]) -> tuple[Bundled, ...]:
    unique: dict[tuple[str, spdx.Expression], Bundled] = {}
    for part in parts:
        found = Bundled(part.name, part.answer.spdx, part.answer.evidence)
        unique.setdefault((_key(part.name), found.spdx), found)
    return tuple(sorted(unique.values(), key=lambda found: (found.name.lower(), str(found.spdx))))


def _key(name: str) -> str:
    return re.sub(r"^lib|[^a-z0-9]", "", name.lower().lstrip("_"))


def _in_own_texts(package: Evidence, own: Detection) -> Iterator[_Part]:
    """Yield the other licences that the package's own licence files contain."""
    scans = {where: found for where, found in package.scans.items() if where != FIELD} or package.scans
    stated = [term.id for term in spdx.terms(own.spdx)]
    for where, found in scans.items():
        opening, *named = sections.split(found)
        for number, name in enumerate(opening.found.ids):
            if not _covered(name, stated, loosely=number == 0):
                term = texts.term(name, opening.found.text)
                yield _Part(f"other terms in {where}", Detection(term, f"text in {where}"))
        limit = texts.restriction(opening.found)
        if limit and spdx.PROPRIETARY.id not in stated:
            yield _Part(f"other terms in {where}", Detection(spdx.PROPRIETARY, f'{where} says "{limit}"'))
        for section in named:
            yield from _section(section, section.name, where)
    if own.known and not package.declared.expression and not any(found.passages for found in scans.values()):
        yield from _contrary_classifiers(package, own)


def _covered(name: str, stated: list[str], loosely: bool) -> bool:
    """Whether the licence `name` is one of `stated`. With `loosely`, a BSD or HPND variant counts too."""
    if name == "GPL-3.0" and any(other.startswith("LGPL-3.0") for other in stated):
        return True
    base = re.sub(r"-(only|or-later)$", "", name)
    if any(re.sub(r"-(only|or-later)$|\+", "", other) == base for other in stated):
        return True
    variant = family(name) == "PSF" or (loosely and family(name) in ("BSD", "HPND"))
    return variant and family(name) in map(family, stated)


def _contrary_classifiers(package: Evidence, own: Detection) -> Iterator[_Part]:
    """Yield restrictive classifiers that contradict a License field which no text confirms."""
    named = {family(term.id) for term in spdx.terms(own.spdx)}
    for claim in package.classified.claims if own.evidence.startswith("License:") else ():
        if claim.restrictive and claim.family not in named and claim.family != spdx.PROPRIETARY.id:
            terms = spdx.parse(claim.id or "") or spdx.UNKNOWN
            answer = Detection(terms, f"a classifier names the {claim.family}")
            yield _Part("other terms in a classifier", answer)


def _section(section: sections.Section, name: str, where: str) -> Iterator[_Part]:
    globs = tuple(glob for glob in re.split(r"[,\s]+", section.field("Files").replace("\\", "/")) if glob)
    found, stated = section.found, section.field("Licen[cs]e")
    answer = Detection(texts.all_terms(found), f"text in {where}")
    if stated and (section.name or not found.passages):
        said = decide(Evidence(Declared(field=stated), {where: found.text})).spdx
        if isinstance(said, spdx.Term) and not said.exception and said != spdx.UNKNOWN:
            said = texts.term(said.id, found.text)
        answer = answer if said == spdx.UNKNOWN else Detection(said, f"{where} says License: {stated[:80]}")
    elif limit := texts.restriction(found):
        answer = Detection(spdx.join("AND", [spdx.PROPRIETARY, *_known(answer)]), f'{where} says "{limit}"')
    if not answer.known:
        answer = _named_in_prose(found, where)
    if answer.known or stated or globs or texts.reads_like_license(found):
        yield _Part(name, answer, globs=globs)


def _known(answer: Detection) -> list[spdx.Expression]:
    return [answer.spdx] if answer.known else []


def _named_in_prose(found: texts.Scan, where: str) -> Detection:
    """Detect the licence in a short note such as "This code is under the MIT licence"."""
    prose = found.prose()
    claims = list(dict.fromkeys(m.claim for m in mentions(prose))) if len(prose) < 700 else []
    ids = [claim.id for claim in claims if claim.id and claim.id != spdx.PROPRIETARY.id]
    if ids and len(ids) == len(claims) and re.search(r"(?i)\bunder\b|public domain|SPDX-License", prose):
        operator = "OR" if texts.offers_choice(prose, ids) else "AND"
        return Detection(spdx.join(operator, (texts.term(name, "") for name in ids)), f"named in {where}")
    return Detection(spdx.UNKNOWN, f"the terms in {where} match no licence")


def _in_other_files(contents: Contents, package: Evidence) -> Iterator[_Part]:
    vendored = [p for p in contents.texts if p.endswith(".dist-info/METADATA") and p != contents.metadata]
    homes = tuple(path.removesuffix("METADATA") for path in vendored)
    yield from (_distribution(contents, path) for path in vendored)
    folders: dict[str, dict[str, str]] = defaultdict(dict)
    for path, text in contents.texts.items():
        if path in package.own or path.startswith(homes) or filenames.is_credits(path):
            continue
        if text in package.own.values() and not any(path.startswith(f"{v}/") for v in contents.vendored):
            continue
        folder = posixpath.dirname(path)
        if filenames.is_general(path) and _folder_name(folder):
            folders[folder][path] = text
        else:
            yield from _file(path, text)
    for folder, held in folders.items():
        yield from _folder(folder, held)


def _folder_name(folder: str) -> str:
    name = posixpath.basename(folder)
    return "" if re.fullmatch(r"(?i)licen[cs](es?|ing)|.*\.dist-info", name) else name


def _distribution(contents: Contents, metadata: str) -> _Part:
    home = posixpath.dirname(metadata)
    declared = read_metadata(contents.texts[metadata])
    own = {path: contents.texts[path] for path in filenames.own_files(list(contents.texts), home)}
    name = declared.name or posixpath.basename(home).partition("-")[0]
    code = posixpath.join(posixpath.dirname(home), name.replace("-", "_"))
    headers = tuple(h for h in contents.headers if h[0] in (f"{code}.py", f"{code}/__init__.py"))
    answer = decide(Evidence(declared, own, headers))
    return _Part(name, replace(answer, evidence=f"{home}: {answer.evidence}"), home)


def _folder(folder: str, held: dict[str, str]) -> Iterator[_Part]:
    answer = decide(Evidence(Declared(), held)) if len(held) > 1 else None
    if answer and answer.known:
        yield _Part(_folder_name(folder), replace(answer, evidence=f"{folder}: {answer.evidence}"), folder)
        yield from _in_own_texts(Evidence(Declared(), held), answer)
        return
    for path, text in held.items():
        yield from (replace(part, folder=folder) for part in _file(path, text))


def _file(path: str, text: str) -> Iterator[_Part]:
    folder = _folder_name(posixpath.dirname(path))
    word = filenames.qualifier(path)
    anonymous = filenames.is_general(path) or re.match(r"(?i)notices?$|others$", word)
    name = folder if anonymous else re.sub(r"(?i)[-_.]+(gpl|mit|bsd)$", "", word)
    name = name or re.sub(r"(?i)\.(txt|md|rst)$", "", posixpath.basename(path))
    for section in sections.split(texts.scan(text)):
        for part in _section(section, section.name or name, path):
            # A NOTICE gives credit; it sets no terms unless it quotes them.
            if section.found.passages or not word.upper().startswith("NOTICE"):
                yield part


def _without_notice(contents: Contents, package: Evidence, parts: list[_Part]) -> Iterator[_Part]:
    """Yield the vendored packages that have no licence file or metadata of their own."""
    known = {_key(name) for part in parts for name in (part.name, part.name.partition(".")[0])}
    folders = [f"{part.folder}/" for part in parts]
    headers = dict(contents.headers)
    for path in contents.vendored:
        name = posixpath.basename(path).removesuffix(".py")
        if _key(name) in known or any(folder.startswith(f"{path}/") for folder in folders):
            continue
        source = path if path.endswith(".py") else f"{path}/__init__.py"
        answer = Detection(texts.all_terms(texts.scan(headers.get(source, ""))), f"notice in {source}")
        if not answer.known:
            unknown = Detection(spdx.UNKNOWN, f"{path} has no licence notice")
            answer = _in_main_license(name, package) or unknown
        yield _Part(name, answer)


def _in_main_license(name: str, package: Evidence) -> Detection | None:
    """Find the licence that follows a vendored folder's name in the package's own licence file."""
    for where, found in package.scans.items():
        previous = 0
        for passage in found.passages:
            lead = found.text[max(previous, passage.start - 400) : passage.start]
            if re.search(rf"/{re.escape(name)}[/.\s]", lead):
                return Detection(texts.term(passage.id, ""), f"text in {where}")
            previous = passage.end
    return None


def _with_libraries(contents: Contents, own: Detection, parts: list[_Part]) -> list[_Part]:
    libraries: list[_Part] = []
    explained: set[_Part] = set()
    for path in contents.libraries:
        if native_libs.is_extension(path):
            continue
        notices = [part for part in parts if _is_about(part, path)]
        answer = _library(path, notices, own)
        libraries.append(_Part(native_libs.library_name(path), answer))
        if answer.known:
            explained.update(notices)
    return [part for part in parts if part not in explained] + libraries


def _is_about(part: _Part, path: str) -> bool:
    filename = posixpath.basename(path)
    patterns = (posixpath.basename(glob) for glob in part.globs)
    if any(re.match(r"\w{3}", pattern) and fnmatch(filename, f"{pattern}*") for pattern in patterns):
        return True
    library, name = (_key(word).rstrip(digits) for word in (native_libs.library_name(path), part.name))
    # A heading for WEBP covers libwebpmux; a folder's name is too often a common word for that.
    return library == name or (len(name) > 3 and not part.folder and library.startswith(name))


def _library(path: str, notices: list[_Part], own: Detection) -> Detection:
    told = [part.answer for part in notices if part.answer.known]
    if told and len(told) == len(notices):
        evidence = "; ".join(dict.fromkeys(answer.evidence for answer in told))
        return Detection(spdx.join("AND", (answer.spdx for answer in told)), f"{path}: {evidence}")
    if system := native_libs.system_terms(path):
        terms = spdx.join("AND", [system, *(answer.spdx for answer in told)])
        return Detection(terms, f"{path}: the wheel does not say; these are that system library's terms")
    if notices or native_libs.is_copied(path) or in_vendor_folder(path):
        return Detection(spdx.UNKNOWN, f"{path}: the wheel holds no recognisable licence for it")
    return Detection(own.spdx, f"{path}: among the package's own files, with no notice of its own")
