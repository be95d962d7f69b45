"""Runs the small checks that ``_checks`` lists, from one reading of each file."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import sys
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import Input
from pytest_defence.adapters.parser import CLEAN
from pytest_defence.adapters.survey import Scene, Survey, Surveyor, joined
from pytest_defence.catalogue.hygiene import _secrets as secrets
from pytest_defence.catalogue.hygiene._checks import (
    CHECKS,
    DEFAULT,
    PROTECTED_BRANCH,
    PYTHON,
    Check,
)
from pytest_defence.catalogue.hygiene._conventions import (
    conventions_of,
    outside_attributes,
)
from pytest_defence.catalogue.hygiene._document import (
    HEAD_BYTES,
    Declined,
    Document,
    Flaw,
    Unable,
    is_text,
    kind_by_name,
)
from pytest_defence.config.table import Table
from pytest_defence.errors import UsageError
from pytest_defence.model import (
    Diagnostic,
    Finding,
    Fix,
    NoVerdict,
    Patch,
    Skipped,
    Verdict,
)
from pytest_defence.text import tidy
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.types import Types, interpreter_in

_AWS = "aws-credentials"
_SECRET_CODES = (CHECKS["private-key"].code, CHECKS[_AWS].code)
# The types of the files that a check of paths looks at, if it does not look at every plain file.
_SUBJECTS = {
    "broken-symlink": ["symlink"],
    "missing-shebang": ["file", "text", "executable"],
    "not-executable": ["file", "text"],
    "submodule": ["directory"],
    PROTECTED_BRANCH: ["directory"],
}
_MOST_LISTED = 1000
_MOST_TURNS = 20
_MOST_PATCHED = 16
"""The check of a larger batch, as in a sweep, would hold too many patches that no one wants."""
_MODULES = (
    "checks",
    "conventions",
    "document",
    "formats",
    "order",
    "python",
    "rst",
    "secrets",
    "text",
    "whitespace",
)


class _Chosen(NamedTuple):
    """A check with the project's settings for it."""

    name: str
    match: Globs | None
    """``None`` takes every file."""
    exclude: Globs
    options: Mapping[str, Any]

    @property
    def check(self) -> Check:
        return CHECKS[self.name]

    @property
    def seeks_secrets(self) -> bool:
        return self.check.code in _SECRET_CODES

    def among(self, files: Sequence[str]) -> Sequence[str]:
        files = self.match.filter(files) if self.match else files
        return self.exclude.reject(list(files)) if self.exclude else files

    def takes(self, file: str, head: bytes) -> bool:
        is_script = self.match and self.match.patterns == PYTHON and _is_python(file, head)
        return not self.exclude.matches(file) if is_script else bool(self.among([file]))


class Hygiene(Surveyor):
    name = "hygiene"
    in_process = True
    reads_neighbours = False
    libraries = tuple(f"{__package__}._{module}" for module in _MODULES)

    def __init__(self) -> None:
        self._adopt([_Chosen(name, None, Globs(), {}) for name in DEFAULT])

    def _adopt(self, checks: Sequence[_Chosen]) -> None:
        names = ", ".join(chosen.name for chosen in checks)
        self.summary = f"Files must pass these checks: {names}."
        self._of_text = [chosen for chosen in checks if chosen.check.in_text]
        self._of_paths = [chosen for chosen in checks if chosen.check.of_path]
        self._aws = next((chosen for chosen in checks if chosen.name == _AWS), None)
        self.secret_codes = [
            chosen.check.code for chosen in checks if chosen.check.code in _SECRET_CODES
        ]
        if self._aws:
            self.env_prefixes = (*secrets.AWS_VARIABLES, *secrets.AWS_FILE_VARIABLES)

    def configured(self, table: Table) -> Hygiene:
        names = table.choices("checks", CHECKS) if "checks" in table.data else DEFAULT
        if not names:
            table.fail("checks", "must name a check. To run none, set enabled = false")
        options = table.table("options")
        for name in options.data.keys() & CHECKS.keys() - {*names}:
            options.fail(name, "this check is not among the validator's checks")
        options.allow(names)
        adapter = copy.copy(self)
        adapter._adopt([_choose(name, options.table(name)) for name in CHECKS if name in names])
        return adapter

    def inputs(self, batch: Batch, config: Path | None) -> Sequence[Input]:
        if config:
            return ()
        paths = outside_attributes(batch)
        if self._aws:
            paths += secrets.aws_files(batch, self._aws.options.get("credentials_files", ()))
        return paths

    def survey(self, files: Sequence[str], scene: Scene) -> Survey:
        verdicts: dict[str, Verdict] = {}
        for chosen in self._of_paths:
            for file, verdict in _surveyed(chosen, chosen.among(files), scene):
                verdicts[file] = joined(verdicts[file], verdict) if file in verdicts else verdict
        return Survey(self._to_read(files, scene, verdicts), verdicts)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        checks = self._text_checks(batch)
        surveyed = set[str]().union(*(chosen.among(batch.files) for chosen in self._of_paths))
        return {file: _check(batch, file, checks, file in surveyed) for file in batch.files}

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        checks, patches = self._text_checks(batch), {}
        for file in batch.files:
            old = batch.read(file)
            conventions = functools.partial(batch.once, conventions_of, file)
            with contextlib.suppress(Declined):
                doc = Document.of(file, old, conventions)
                if patch := _patch(doc, old, checks, {}, unsafe=unsafe):
                    patches[file] = patch
        return patches

    def examined(self, files: Sequence[str], tree: Tree) -> list[str]:
        """Return the files that one of the checks looks at, whatever it finds there."""
        found: set[str] = set()
        for chosen in self._of_paths:
            types = Types(frozenset(_SUBJECTS.get(chosen.name, ["file"])))
            found.update(types.filter(list(chosen.among(files)), tree))
        if self._of_text:
            links = {file for file in files if tree.real_name(file) != file}
            aliases = {link for link in links if tree.real_name(link) in files}
            scene = Scene(tree, tuple, False, links, aliases, lambda: files, bool, sys.maxsize)
            found.update(self._to_read(files, scene, ()))
        return [file for file in files if file in found]

    def _to_read(self, files: Sequence[str], scene: Scene, surveyed: Container[str]) -> set[str]:
        """Return the files that a check of text may apply to, opening only some of unknown type."""
        named = set[str]().union(*(chosen.among(files) for chosen in self._of_text))
        searched = set[str]().union(
            *(chosen.among(files) for chosen in self._of_text if chosen.seeks_secrets)
        )
        scripts = any(chosen.match and chosen.match.patterns == PYTHON for chosen in self._of_text)
        tree, wanted = scene.tree, set()
        for file in files if scripts else named:
            if file in scene.links and (file in scene.aliases or tree.kind(file) != "file"):
                continue
            if kind := kind_by_name(file):
                if kind == "text" and file in named:
                    wanted.add(file)
                continue
            has_item = file in searched or (file in named and file in surveyed)
            if has_item and _is_small(file, scene):
                wanted.add(file)  # Text or not, it gets an item, and the cache can tell which.
            elif file in named or "." not in file.rpartition("/")[2]:
                try:
                    head = tree.head(file, HEAD_BYTES)
                except OSError:
                    head = b""  # Its item will say why it cannot be read.
                if is_text(file, head) and any(
                    chosen.takes(file, head) for chosen in self._of_text
                ):
                    wanted.add(file)
        return wanted

    def _text_checks(self, batch: Batch) -> list[_Chosen]:
        """Return the checks of text, giving the AWS check the secrets that it looks for."""
        if not (aws := self._aws):
            return self._of_text
        options = dict(aws.options)
        options["secrets"] = secrets.aws_secrets(batch, options.pop("credentials_files", ()))
        return [
            aws._replace(options=options) if chosen is aws else chosen for chosen in self._of_text
        ]


def _choose(name: str, table: Table) -> _Chosen:
    check = CHECKS[name]
    table.allow(check.keys)
    match = table.globs("match", "match") or Globs(check.match)
    if not match:
        table.fail("match", "is required, since this check has no files of its own")
    options = {key: read(table, key) for key, read in check.options.items() if key in table.data}
    narrowed = None if match.patterns == ("*",) else match
    return _Chosen(name, narrowed, table.globs("exclude", "exclude"), options)


def _is_python(file: str, head: bytes) -> bool:
    return "." not in file.rpartition("/")[2] and interpreter_in(head) in ("python", "pypy", "uv")


def _is_small(file: str, scene: Scene) -> bool:
    """Tell whether a file is a plain one that the engine will take, and can hash cheaply."""
    with contextlib.suppress(OSError):
        return file not in scene.links and 0 < scene.tree.size(file) <= min(scene.most_bytes, 2**20)
    return False


def _surveyed(chosen: _Chosen, files: Sequence[str], scene: Scene) -> list[tuple[str, Verdict]]:
    code, run = chosen.check.code, chosen.check.of_path
    assert run
    narrowed = scene._replace(covers=lambda path: scene.covers(path) and bool(chosen.among([path])))
    verdicts: list[tuple[str, Verdict]] = []
    try:
        for path, answer in run(files, narrowed, **chosen.options):
            if isinstance(answer, str):
                verdicts.append((path, Finding((Diagnostic(tidy(answer), code=code),))))
            else:
                verdicts.append((path, answer or CLEAN))
        return verdicts
    except (UsageError, OSError) as error:
        failure = NoVerdict(tidy(f"{chosen.name} could not run: {error}"))
        return [(file, failure) for file in files or filter(scene.covers, ["."])]


def _flaws(chosen: _Chosen, doc: Document) -> Iterator[Flaw]:
    assert chosen.check.in_text
    return iter(chosen.check.in_text(doc, **chosen.options))


def _check(batch: Batch, file: str, checks: Sequence[_Chosen], is_surveyed: bool) -> Verdict:
    try:
        data = batch.read(file)
    except OSError as error:
        return NoVerdict(f"the file cannot be read: {error.strerror}")
    head, read_conventions = data[:HEAD_BYTES], functools.partial(batch.once, conventions_of, file)
    applicable = [chosen for chosen in checks if chosen.takes(file, head)]
    gaps: list[Verdict] = [] if applicable else [Skipped("none of the checks applies to it")]
    try:
        doc = Document.of(file, data, read_conventions)
    except Declined as reason:
        searches = [chosen for chosen in applicable if chosen.seeks_secrets]
        is_binary = kind_by_name(file) is None and not is_text(file, head)
        if not searches:
            # Of a binary file only the path is checked, and that verdict is joined to this.
            return CLEAN if is_binary and is_surveyed else Skipped(str(reason), ignored=True)
        if not is_binary and searches != applicable:
            gaps.append(Skipped(str(reason), ignored=True))
        doc, applicable = Document.for_searching(file, data, read_conventions), searches
    listed: dict[str, list[Flaw]] = {}
    unlisted = 0
    for chosen in applicable:
        try:
            flaws = _flaws(chosen, doc)
            listed[chosen.name] = list(itertools.islice(flaws, _MOST_LISTED))
            unlisted += sum(1 for _ in flaws)
        except Unable as reason:
            gaps.append(NoVerdict(f"{chosen.name}: {reason}"))
        except Declined as reason:
            gaps.append(Skipped(f"{chosen.name}: {reason}"))
    found = [(flaw, CHECKS[name]) for name in listed for flaw in listed[name]]
    if not found:
        return functools.reduce(joined, gaps) if gaps else CLEAN
    found.sort(key=lambda pair: pair[0].start)
    secret = _holds_secret(doc, checks)
    diagnostics = tuple(_diagnostic(doc, flaw, check, secret) for flaw, check in found)
    is_whole = any(diagnostic.fix for diagnostic in diagnostics) and not (gaps or unlisted)
    is_wanted = is_whole and len(batch.files) <= _MOST_PATCHED
    patch = _patch(doc, data, checks, listed, unsafe=False) if is_wanted else None
    finding: Verdict = Finding(diagnostics, unlisted, patch=patch)
    return functools.reduce(joined, gaps, finding)


def _holds_secret(doc: Document, checks: Sequence[_Chosen]) -> bool:
    """Tell whether a fix's diff could show a secret, even one that no check reports."""
    known = (secret for chosen in checks for secret in chosen.options.get("secrets", ()))
    return any(secrets.private_key(doc)) or any(secret in doc.text for secret in known)


def _diagnostic(doc: Document, flaw: Flaw, check: Check, secret: bool) -> Diagnostic:
    (line, col), (end_line, end_col) = doc.position(flaw.start), doc.position(flaw.end)
    fix = Fix(check.fix) if check.fix and flaw.new is not None and not secret else None
    is_unsafe = check.unsafe or flaw.is_unsafe
    is_span = end_line == line and end_col > col
    return Diagnostic(
        flaw.msg,
        line,
        col,
        check.code,
        end_line=line if is_span else None,
        end_col=end_col if is_span else None,
        fix=None if is_unsafe else fix,
        suggestions=(fix,) if fix and is_unsafe else (),
        context_unavailable="the file holds a secret" if secret else None,
    )


def _patch(
    doc: Document,
    old: bytes,
    checks: Sequence[_Chosen],
    known: Mapping[str, Iterable[Flaw]],
    *,
    unsafe: bool,
) -> Patch | None:
    """Apply the fixes in turn until none changes the file. If they never agree, make no patch.

    ``known`` has the flaws that some checks have already found in ``old``.
    """
    if _holds_secret(doc, checks):
        return None
    fixers = [c for c in checks if c.check.fix and c.takes(doc.name, old[:HEAD_BYTES])]
    if not unsafe:
        fixers = [chosen for chosen in fixers if not chosen.check.unsafe]
    data = old
    for _ in range(_MOST_TURNS):
        settled = True
        for chosen in fixers:
            with contextlib.suppress(Declined):
                is_known = data is old and chosen.name in known
                flaws = known[chosen.name] if is_known else _flaws(chosen, doc)
                new = doc.fixed([flaw for flaw in flaws if unsafe or not flaw.is_unsafe])
                if new != data:
                    doc = Document.of(doc.name, new, doc.read_conventions)
                    data, settled = new, False
        if settled:
            return Patch.between(old, data) if data != old else None
    return None
