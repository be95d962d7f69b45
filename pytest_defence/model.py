"""Verdicts. There are four, and no code path may turn one into another.

Paths are relative to the project root, with forward slashes. Lines and columns are 1-based,
and a column counts code points. An end position is exclusive.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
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
    """The line on which the replaced text starts."""
    col: int
    """The column at which it starts."""
    end_line: int
    """The line on which it ends."""
    end_col: int
    """The column just after it. An insertion ends where it starts."""
    new_text: str
    """The text to put in its place."""


class Fix(NamedTuple):
    """A change that would resolve a diagnostic."""

    description: str
    """What the change does, or which command makes it."""
    edits: tuple[Edit, ...] = ()
    """The edits to make together. It is empty if the tool gave none, or if one of them would
    show a secret."""


RUN_FIX = "run defence fix"
"""A fix's description, if the tool gives none. A pinned tool's own command is not on the path."""
POSSIBLE_FIX = Fix("defence fix may mend this")
"""The fix to offer for a tool that does not say which of its findings it can fix."""


class Patch(NamedTuple):
    """A file's whole new content."""

    base: bytes
    """The SHA-256 digest of the content that it was made for."""
    data: bytes
    """The new content. ``Patch.between(old, new)`` fills in both fields."""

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
    """The tool's words, without the file's name or the position."""
    line: int | None = None
    """The line on which it starts, or ``None`` if it is about the whole file."""
    col: int | None = None
    """The column at which it starts. ``batch.column`` converts bytes and UTF-16 units."""
    code: str | None = None
    """The rule's identifier, by which the record and ``defence explain`` know it."""
    severity: Severity = "error"
    """By default ``batch.judge`` fails a file only for an error, and shows the rest."""
    file: str | None = None
    """The file that it is about, from ``batch.locate``. ``batch.judge`` needs it on each one, and
    in a verdict ``None`` means that verdict's own file."""
    end_line: int | None = None
    """The line on which it ends."""
    end_col: int | None = None
    """The column just after its end."""
    see_also: str | None = None
    """The URL of the rule's documentation."""
    fix: Fix | None = None
    """A fix that is safe to apply without review. Any other goes in ``suggestions``."""
    suggestions: tuple[Fix, ...] = ()
    """Fixes that need review. Only ``--unsafe`` asks the adapter to make them."""
    source_context: tuple[str, ...] = ()
    """The lines of source to show. If it is empty, the engine quotes the file."""
    context_unavailable: str | None = None
    """Why no source is shown. Setting it keeps the engine from quoting the file."""
    extent: str | None = None
    """Digests of the lines that a formatter would change. The engine sets it, for baselines."""


@final
@dataclass(frozen=True, slots=True)
class Clean:
    """The tool examined the file and accepted it, perhaps with warnings."""

    status: ClassVar[Status] = "clean"
    diagnostics: tuple[Diagnostic, ...] = ()
    """Warnings, which are shown and do not fail."""
    metrics: Mapping[str, object] | None = None
    """Figures about the file, as JSON values, for the JSON report."""
    evidence: Evidence = "read"
    """How it is known that the tool examined the file. ``"read"``: it named the file or was fed
    it. ``"assumed"``: it was only silent, which the engine turns into ``"canary"`` if it can."""


@final
@dataclass(frozen=True, slots=True)
class Finding:
    """The tool reported a defect in the file."""

    status: ClassVar[Status] = "finding"
    diagnostics: tuple[Diagnostic, ...]
    """All that the tool said of the file, warnings included."""
    unlisted: int = 0
    """How many more the tool counted than it listed."""
    metrics: Mapping[str, object] | None = None
    """Figures about the file, as JSON values, for the JSON report."""
    diff: str | None = None
    """A unified diff of what a formatter would change."""
    must_fix: bool | None = None
    """Whether the tool itself forbids writing the file as it is. ``None`` if it does not say."""
    patch: Patch | None = field(default=None, repr=False, compare=False, kw_only=True)
    """What the adapter's ``fix`` would return, if the check has shown that. It saves a run,
    and is never stored or shown."""

    @property
    def count(self) -> int:
        return len(self.diagnostics) + self.unlisted


@final
@dataclass(frozen=True, slots=True)
class Skipped:
    """The tool declined the file."""

    status: ClassVar[Status] = "skipped"
    reason: str
    """Why it was declined, for the user to read."""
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
    """What went wrong, for the user to read."""
    timeout: bool = False
    """The tool ran out of time."""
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


def is_bare_pass(verdict: Verdict) -> bool:
    """Tell whether a verdict is clean, and has no diagnostic at all."""
    return type(verdict) is Clean and not verdict.diagnostics


def diagnostics_of(verdict: Verdict) -> tuple[Diagnostic, ...]:
    """Return the diagnostics of any kind of verdict."""
    if isinstance(verdict, Clean | Finding):
        return verdict.diagnostics
    return verdict.elsewhere if isinstance(verdict, NoVerdict) else ()
