"""Works out the reminders that ``[advice.NAME]`` attaches to an edit. They never block."""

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
"""A resolver's exit status if the file that it names on standard error does not exist yet."""


def advise(project: Project, subject: Subject, old: Version | None, new: bytes) -> Iterator[str]:
    """Yield a message for each rule that an edit triggers. ``old`` is ``None`` if unknown."""
    age = None
    if old is not None:
        age = "new-file" if old.kind == "absent" else "existing-file"
    for rule in project.config.advice:
        if not subject.concerns(rule) or rule.when not in ("always", age):
            continue
        if rule.contains and not rule.contains.search(_added_lines(subject.name, old, new)):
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
        if message := _message(rule, subject, target):
            yield message


def _added_lines(name: str, old: Version | None, new: bytes) -> str:
    """Return the lines that the new content has and the old did not."""
    before = Counter(split_lines(Document.read(name, old.data if old else b"").text))
    added = []
    for line in split_lines(Document.read(name, new).text):
        before[line] -= 1
        if before[line] < 0:
            added.append(line)
    return "\n".join(added)


def _missing_target(project: Project, rule: Advice, name: str) -> str | None:
    """Return the file that the rule's resolver finds missing, or ``None`` if there is none."""
    settings: Settings | None
    if rule.resolve:
        settings = Settings(rule.name, resolve=rule.resolve)
    else:
        candidates = (validator.settings for validator in project.validators.values())
        settings = next((candidate for candidate in candidates if candidate.resolve), None)
    if settings is None or settings.resolve is None:
        raise ToolFault("no validator has a resolve command")
    tool = Validator(project.tree, settings, CommandAdapter(settings.name, settings.resolve))
    with Sandboxes() as sandboxes:
        process = output_of(settings.resolve, tool, tool.batch([name]), sandboxes)
    if process.code != _NO_TARGET:
        return None
    lines = split_lines(process.stderr.strip())
    return slashed(lines[-1]).removeprefix(joinpath(project.root, "")) if lines else ""


def _message(rule: Advice, subject: Subject, target: str) -> str:
    values = {"target": target, "path": subject.name, "op": subject.hooked(rule.hooks_into)}
    message = re.sub(r"\{(target|path|op)\}", lambda match: values[match[1]] or "", rule.message)
    suffix = f"consider {target}" if target and "{target}" not in rule.message else ""
    return tidy(" — ".join(filter(None, (message, suffix))))
