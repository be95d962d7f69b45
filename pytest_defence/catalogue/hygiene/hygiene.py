"""Small checks of any file, from one reading of it. ``_hygiene_checks`` is their table."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import Input
from pytest_defence.adapters.parser import CLEAN
from pytest_defence.adapters.survey import Scene, Survey, Surveyor, joined
from pytest_defence.catalogue.hygiene import _secrets as secrets
from pytest_defence.catalogue.hygiene._checks import CHECKS, DEFAULT, PYTHON, Check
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
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.types import interpreter_in

_AWS = "aws-credentials"
_SECRET_CODES = (CHECKS["private-key"].code, CHECKS[_AWS].code)
_MOST_LISTED = 1000
_MOST_TURNS = 20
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
    """A check, as the config has it."""

    name: str
    match: Globs | None
    """``None`` takes every file."""
    exclude: Globs
    options: Mapping[str, Any]

    @property
    def check(self) -> Check:
        return CHECKS[self.name]

    def among(self, files: Sequence[str]) -> Sequence[str]:
        files = self.match.filter(files) if self.match else files
        return [f for f in files if not self.exclude.matches(f)] if self.exclude else files

    def takes(self, file: str, head: bytes) -> bool:
        is_script = self.match and self.match.patterns == PYTHON and _is_python(file, head)
        return not self.exclude.matches(file) if is_script else bool(self.among([file]))


class Hygiene(Surveyor):
    name = "hygiene"
    in_process = True
    reads_neighbours = False
    libraries = tuple(f"{__package__}._{each}" for each in _MODULES)

    def __init__(self) -> None:
        self._adopt([_Chosen(name, None, Globs(), {}) for name in DEFAULT])

    def _adopt(self, chosen: Sequence[_Chosen]) -> None:
        self.summary = f"Files must pass these checks: {', '.join(each.name for each in chosen)}."
        self._of_text = [each for each in chosen if each.check.in_text]
        self._of_paths = [each for each in chosen if each.check.of_path]
        self._aws = next((each for each in chosen if each.name == _AWS), None)
        self.secret_codes = [each.check.code for each in chosen if each.check.code in _SECRET_CODES]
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
        named = self._aws.options.get("credentials_files", ()) if self._aws else ()
        return [*outside_attributes(batch), *(secrets.aws_files(batch, named) if self._aws else ())]

    def survey(self, files: Sequence[str], scene: Scene) -> Survey:
        verdicts: dict[str, Verdict] = {}
        for each in self._of_paths:
            for file, verdict in _surveyed(each, each.among(files), scene):
                verdicts[file] = joined(verdicts[file], verdict) if file in verdicts else verdict
        return Survey(self._to_read(files, scene, verdicts), verdicts)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        checks = self._ready(batch)
        surveyed = set[str]().union(*(each.among(batch.files) for each in self._of_paths))
        return {file: _check(batch, file, checks, file in surveyed) for file in batch.files}

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        checks, patches = self._ready(batch), {}
        for file in batch.files:
            old = batch.read(file)
            if (new := _mended(batch, file, old, checks, unsafe)) != old:
                patches[file] = Patch.between(old, new)
        return patches

    def _to_read(self, files: Sequence[str], scene: Scene, surveyed: Container[str]) -> set[str]:
        """The files to which a check of text may apply. Only some of unknown types are opened."""
        named = set[str]().union(*(each.among(files) for each in self._of_text))
        scripts = any(each.match and each.match.patterns == PYTHON for each in self._of_text)
        tree, wanted = scene.tree, set()
        for file in files if scripts else named:
            if file in scene.links and (file in scene.aliases or tree.kind(file) != "file"):
                continue
            kind = kind_by_name(file)
            if kind is None and file in named and file in surveyed and _is_small(file, scene):
                wanted.add(file)  # It has an item anyway, and the cache can tell what it holds.
            elif kind is None and (file in named or "." not in file.rpartition("/")[2]):
                try:
                    head = tree.head(file, HEAD_BYTES)
                except OSError:
                    head = b""  # Its item will say why it cannot be read.
                if is_text(file, head) and any(c.takes(file, head) for c in self._of_text):
                    wanted.add(file)
            elif kind == "text" and file in named:
                wanted.add(file)
        return wanted

    def _ready(self, batch: Batch) -> list[_Chosen]:
        """The checks of text, with the secrets that one of them looks for."""
        if not (aws := self._aws):
            return self._of_text
        options = dict(aws.options)
        options["secrets"] = secrets.aws_secrets(batch, options.pop("credentials_files", ()))
        return [aws._replace(options=options) if each is aws else each for each in self._of_text]


def _choose(name: str, table: Table) -> _Chosen:
    check = CHECKS[name]
    table.allow({"match", "exclude", *check.options})
    match = table.globs("match", "match") or Globs(check.match)
    if not match:
        table.fail("match", "is required, since this check has no files of its own")
    options = {key: read(table, key) for key, read in check.options.items() if key in table.data}
    narrowed = None if match.patterns == ("*",) else match
    return _Chosen(name, narrowed, table.globs("exclude", "exclude"), options)


def _is_python(file: str, head: bytes) -> bool:
    return "." not in file.rpartition("/")[2] and interpreter_in(head) in ("python", "pypy", "uv")


def _is_small(file: str, scene: Scene) -> bool:
    """Whether it is a plain file that the engine will take, and can hash at little cost."""
    with contextlib.suppress(OSError):
        return file not in scene.links and 0 < scene.tree.size(file) <= min(scene.most_bytes, 2**20)
    return False


def _surveyed(chosen: _Chosen, files: Sequence[str], scene: Scene) -> list[tuple[str, Verdict]]:
    code, run = chosen.check.code, chosen.check.of_path
    assert run
    own = scene._replace(covers=lambda path: scene.covers(path) and bool(chosen.among([path])))
    try:
        return [
            (path, Finding((Diagnostic(tidy(complaint), code=code),)) if complaint else CLEAN)
            for path, complaint in run(files, own, **chosen.options)
        ]
    except (UsageError, OSError) as error:
        why = NoVerdict(tidy(f"{chosen.name} could not run: {error}"))
        return [(file, why) for file in files or filter(scene.covers, ["."])]


def _flaws(chosen: _Chosen, doc: Document) -> Iterator[Flaw]:
    assert chosen.check.in_text
    return iter(chosen.check.in_text(doc, **chosen.options))


def _check(batch: Batch, file: str, checks: Sequence[_Chosen], is_surveyed: bool) -> Verdict:
    try:
        data = batch.read(file)
        if is_surveyed and kind_by_name(file) is None and not is_text(file, data[:HEAD_BYTES]):
            return CLEAN  # Only the checks of its path apply, and their verdict is joined to this.
        doc = Document.of(file, data, functools.partial(conventions_of, batch, file))
    except OSError as error:
        return NoVerdict(f"the file cannot be read: {error.strerror}")
    except Declined as why:
        return Skipped(str(why))
    own = [each for each in checks if each.takes(file, data[:HEAD_BYTES])]
    found: list[tuple[Flaw, Check]] = []
    gaps: list[Verdict] = [] if own else [Skipped("none of the checks applies to it")]
    unlisted = 0
    for each in own:
        try:
            flaws = _flaws(each, doc)
            found += ((flaw, each.check) for flaw in itertools.islice(flaws, _MOST_LISTED))
            unlisted += sum(1 for _ in flaws)
        except Unable as why:
            gaps.append(NoVerdict(f"{each.name}: {why}"))
        except Declined as why:
            gaps.append(Skipped(f"{each.name}: {why}"))
    if not found:
        return functools.reduce(joined, gaps) if gaps else CLEAN
    found.sort(key=lambda each: each[0].start)
    secret = _holds_secret(doc, checks)
    said = tuple(_diagnostic(doc, flaw, check, secret) for flaw, check in found)
    finding: Verdict = Finding(said, unlisted)
    return functools.reduce(joined, gaps, finding)


def _holds_secret(doc: Document, checks: Sequence[_Chosen]) -> bool:
    """Even one that is excluded, or that no check looks for. A fix would show it in a diff."""
    known = (each for chosen in checks for each in chosen.options.get("secrets", ()))
    return any(secrets.private_key(doc)) or any(each in doc.text for each in known)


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


def _mended(batch: Batch, file: str, old: bytes, checks: Sequence[_Chosen], unsafe: bool) -> bytes:
    """The checks take turns until none has more to do. If they never agree, nothing changes."""
    try:
        doc = Document.of(
            file, data := old, functools.cache(functools.partial(conventions_of, batch, file))
        )
    except Declined:
        return old
    if _holds_secret(doc, checks):
        return old
    fixers = [
        each
        for each in checks
        if each.check.fix and (unsafe or not each.check.unsafe)
        if each.takes(file, old[:HEAD_BYTES])
    ]
    for _ in range(_MOST_TURNS):
        settled = True
        for each in fixers:
            with contextlib.suppress(Declined):
                flaws = [flaw for flaw in _flaws(each, doc) if unsafe or not flaw.is_unsafe]
                if (new := doc.mended(flaws)) != data:
                    doc, data, settled = Document.of(file, new, doc.read_conventions), new, False
        if settled:
            return data
    return old
