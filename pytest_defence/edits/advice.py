"""``[advice.NAME]``: reminders of the work that an edit brings with it. They never block."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from pytest_defence.adapters.command import CommandAdapter
from pytest_defence.config.settings import Advice, Settings
from pytest_defence.edits.document import Document
from pytest_defence.edits.subjects import Subject
from pytest_defence.engine.execution.isolation import output_of
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled, ToolFault, UsageError
from pytest_defence.project import Project
from pytest_defence.system.files import Version
from pytest_defence.system.paths import joinpath, slashed
from pytest_defence.text import split_lines, tidy
from pytest_defence.tree.sandbox import Sandboxes

_NO_TARGET = 3
"""How a resolver exits when the file that it names, on standard error, does not exist yet."""


def advise(project: Project, subject: Subject, old: Version | None, new: bytes) -> Iterator[str]:
    """The line of each rule that the edit sets off. ``old`` is ``None`` if it is not known."""
    age = old and ("new-file" if old.kind == "absent" else "existing-file")
    for rule in project.config.advice:
        if not subject.concerns(rule) or rule.when not in ("always", age):
            continue
        if rule.contains and not rule.contains.search(_added(subject.name, old, new)):
            continue
        target = ""
        if rule.resolve or rule.resolve_from_validator:
            try:
                missing = _missing_target(project, rule, subject.name)
            except (NotInstalled, ToolFault, UsageError) as error:
                yield tidy(f"{rule.name} could not be worked out: {error}")
                continue
            if missing is None:
                continue
            target = missing
        if line := _line(rule, subject, target):
            yield line


def _added(name: str, old: Version | None, new: bytes) -> str:
    """The lines that are there now and were not before."""
    before = Counter(split_lines(Document.read(name, old.data if old else b"").text))
    added = []
    for line in split_lines(Document.read(name, new).text):
        before[line] -= 1
        if before[line] < 0:
            added.append(line)
    return "\n".join(added)


def _missing_target(project: Project, rule: Advice, name: str) -> str | None:
    """What the resolver says should exist and does not, or ``None`` if nothing is missing."""
    lenders = (each.settings for each in project.validators.values() if each.settings.resolve)
    settings = Settings(rule.name, resolve=rule.resolve) if rule.resolve else next(lenders, None)
    if settings is None or settings.resolve is None:
        raise ToolFault("no validator has a resolve command")
    tool = Validator(project.tree, settings, CommandAdapter(settings.name, settings.resolve))
    with Sandboxes() as sandboxes:
        done = output_of(settings.resolve, tool, tool.batch([name]), sandboxes)
    if done.code != _NO_TARGET:
        return None
    lines = split_lines(done.stderr.strip())
    return slashed(lines[-1]).removeprefix(joinpath(project.root, "")) if lines else ""


def _line(rule: Advice, subject: Subject, target: str) -> str:
    values = {"target": target, "path": subject.name, "op": subject.hooked(rule.hooks_into)}
    message = re.sub(r"\{(target|path|op)\}", lambda found: values[found[1]] or "", rule.message)
    suffix = f"consider {target}" if target and "{target}" not in rule.message else ""
    return tidy(" — ".join(filter(None, (message, suffix))))
