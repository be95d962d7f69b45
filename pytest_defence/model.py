"""Verdicts. There are four, and no code path may turn one into another.

Paths are relative to the project root, with forward slashes. Lines and columns are 1-based,
and a column counts code points. An end position is exclusive.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, TypeAlias, final

from pytest_defence import import_hook

import_hook.install()  # Whatever uses us imports this module, and a plain pytest run does not.

Severity: TypeAlias = Literal["error", "warning", "info"]
Status: TypeAlias = Literal["clean", "finding", "skipped", "no_verdict"]
Evidence: TypeAlias = Literal["read", "canary", "assumed"]
"""How we know that a tool examined a file. ``read``: it named the file or was fed it. ``canary``:
it objected to a bad example at the same path. ``assumed``: only its exit status says so."""

NOT_CHECKED = "defence.not-checked"
"""The identifier by which the record accepts a missing verdict."""


class Edit(NamedTuple):
    """Replace the text between two positions."""

    line: int
    col: int
    end_line: int
    end_col: int
    new_text: str


class Fix(NamedTuple):
    """A change that would resolve a diagnostic."""

    description: str
    edits: tuple[Edit, ...] = ()
    """Empty if the tool gave none, or if one of them would show a secret."""


POSSIBLE_FIX = Fix("defence fix may mend this")
"""The fix to offer for a tool that does not say which of its findings it can fix."""


class Patch(NamedTuple):
    """A file's whole new content."""

    base: bytes
    """The SHA-256 digest of the content that it was made for."""
    data: bytes

    @classmethod
    def between(cls, old: bytes, new: bytes) -> Patch:
        return cls(hashlib.sha256(old).digest(), new)

    def fits(self, content: bytes) -> bool:
        return hashlib.sha256(content).digest() == self.base


@final
@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One message from a tool."""

    msg: str
    line: int | None = None
    col: int | None = None
    code: str | None = None
    severity: Severity = "error"
    file: str | None = None
    """The file that it is about, when that is not the one whose verdict holds it."""
    end_line: int | None = None
    end_col: int | None = None
    see_also: str | None = None
    fix: Fix | None = None
    """A fix that is safe to apply without review. Any other goes in ``suggestions``."""
    suggestions: tuple[Fix, ...] = ()
    source_context: tuple[str, ...] = ()
    context_unavailable: str | None = None
    extent: str | None = None
    """Digests of the lines that a formatter would change. The engine sets it, for baselines."""
    """Why no source is shown. Setting it keeps the engine from quoting the file."""


@final
@dataclass(frozen=True, slots=True)
class Clean:
    """The tool examined the file and accepted it, perhaps with warnings."""

    status: ClassVar[Status] = "clean"
    diagnostics: tuple[Diagnostic, ...] = ()
    metrics: Mapping[str, object] | None = None
    evidence: Evidence = "read"


@final
@dataclass(frozen=True, slots=True)
class Finding:
    """The tool reported a defect in the file."""

    status: ClassVar[Status] = "finding"
    diagnostics: tuple[Diagnostic, ...]
    unlisted: int = 0
    """How many more the tool counted than it listed."""
    metrics: Mapping[str, object] | None = None
    diff: str | None = None
    must_fix: bool | None = None
    """Whether the tool itself forbids writing the file as it is. ``None`` if it does not say."""

    @property
    def count(self) -> int:
        return len(self.diagnostics) + self.unlisted


@final
@dataclass(frozen=True, slots=True)
class Skipped:
    """The tool declined the file."""

    status: ClassVar[Status] = "skipped"
    reason: str
    unavailable: bool = False
    """The tool could not run, rather than chose not to. A required validator may not do this."""
    ignored: bool = False
    """The tool passes over this path or content, as a canary may show. It can be cached."""
    disguised: bool = False
    """The content claims to be another format. An edit may not turn a clean file into that."""


@final
@dataclass(frozen=True, slots=True)
class NoVerdict:
    """The tool was asked and gave no answer."""

    status: ClassVar[Status] = "no_verdict"
    reason: str
    timeout: bool = False
    elsewhere: tuple[Diagnostic, ...] = ()
    """The diagnostics that the tool gave about other files."""


Verdict: TypeAlias = Clean | Finding | Skipped | NoVerdict

SILENT = Clean(evidence="assumed")
"""The verdict when the tool succeeded, and did not mention the file."""


class Pair(NamedTuple):
    """A file and a validator: the unit of work, and one pytest item."""

    path: str
    validator: str


class Justification(NamedTuple):
    """Why the record accepts a finding."""

    hazard: str
    scope: str
    expires: str | None
    """The last day, as YYYY-MM-DD."""


class Result(NamedTuple):
    """A pair's verdict, and how it was reached."""

    pair: Pair
    verdict: Verdict
    seconds: float = 0.0
    """This file's share of the time that its batch took."""
    cached: bool = False
    resolved_to: str | None = None
    """The file that ``resolve`` had checked in this one's place."""
    notes: tuple[Diagnostic, ...] = ()
    """Diagnostics about files that have no item in this run."""
    accepted: tuple[Diagnostic, ...] = ()
    """Findings that the record accepts. They have been taken out of the verdict."""
    excused: bool = False
    """There is no verdict, and the record accepts that."""
    waived: int = 0
    """How many findings were made warnings, so that they are shown and do not fail."""
    justifications: tuple[Justification, ...] = ()
    """One for each of ``accepted``, in the same order."""

    def fails_by(self, diagnostic: Diagnostic) -> bool:
        """Tell whether one of its diagnostics is part of a failure, and was not waived."""
        may_be_waived = self.waived and diagnostic.code != NOT_CHECKED
        is_waived = may_be_waived and diagnostic.severity != "error"
        return isinstance(self.verdict, Finding) and not is_waived


class Fixed(NamedTuple):
    """What fixing did to one file, or why a fix was not made."""

    path: str
    fixers: tuple[str, ...]
    refusal: str | None = None


def says_nothing(verdict: Verdict) -> bool:
    """Tell whether a verdict is clean, and has no diagnostic about its own file."""
    return isinstance(verdict, Clean) and all(diagnostic.file for diagnostic in verdict.diagnostics)


def diagnostics_of(verdict: Verdict) -> tuple[Diagnostic, ...]:
    """Return the diagnostics of any kind of verdict."""
    if isinstance(verdict, Clean | Finding):
        return verdict.diagnostics
    return verdict.elsewhere if isinstance(verdict, NoVerdict) else ()
