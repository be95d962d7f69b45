"""Finds the documentation on this machine for an identifier, exactly as it was printed."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.registries import install_command
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.config.table import read_text
from pytest_defence.engine.validators import BuiltIn, Validator
from pytest_defence.errors import NotInstalled, ToolFault, UsageError
from pytest_defence.model import NOT_CHECKED
from pytest_defence.payload import FAULT_CODE
from pytest_defence.project import Project
from pytest_defence.system.paths import joinpath
from pytest_defence.workspace import Workspace

PAGES = Path(__file__).with_name("pages")

_SAME_AS = {FAULT_CODE: NOT_CHECKED, "invalid-syntax": "defence.syntax"}
_BUILT_IN_PAGES = {
    "proof": "defence.unproven-rule",
    "suppressions": "defence.inline-suppression",
    "context": "defence.stale-context",
    "record": "defence.stale-record",
    "strict": "defence.narrowing",
}


def own_identifiers() -> list[str]:
    return sorted([*(page.stem for page in PAGES.glob("*.md")), *_hygiene_pages()])


def own_page(identifier: str) -> str | None:
    """Return our own page on an identifier. This works even while the config is broken."""
    name = _SAME_AS.get(identifier, identifier)
    if name not in own_identifiers():
        return None
    return _hygiene_pages().get(name) or read_text(PAGES / f"{name}.md")


def _hygiene_pages() -> dict[str, str]:
    from pytest_defence.catalogue.hygiene._checks import CHECKS

    return {check.code: check.page for check in CHECKS.values()}


def explain(workspace: Workspace, identifier: str) -> str | None:
    for prefix, project in workspace.projects.items():
        for rule in project.rules:
            if rule.id == identifier:
                place = f"Defined in {joinpath(prefix, rule.file)}."
                return f"# {rule.id}\n\n{rule.summary}\n\n{rule.body}\n\n{place}\n"
        if identifier in project.validators:
            return _validator_page(project.validators[identifier], project)
    for find in (_from_config, _from_tool):
        for validator in workspace.validators:
            if page := find(validator, identifier):
                return page
    return own_page(identifier)


@lru_cache
def explains(validator: Validator, identifier: str) -> bool:
    """Tell whether ``explain`` has a page for an identifier, without starting a tool."""
    if isinstance(validator.adapter, BuiltIn) or identifier == validator.name:
        return True
    if identifier.startswith("defence.") or identifier in _SAME_AS:
        return bool(own_page(identifier))
    with contextlib.suppress(NotInstalled, ToolFault, UsageError, OSError):
        if _from_config(validator, identifier):
            return True
        return validator.adapter.explains(identifier, validator.batch())
    return False


def links(workspace: Workspace, identifier: str) -> Iterator[tuple[str, str]]:
    """Yield each validator that could have printed an identifier, with its URL for it."""
    for validator in workspace.validators:
        name, docs = validator.name, validator.settings.docs
        if docs and "://" in docs:
            yield name, docs.replace("{code}", identifier)
        elif (adapter := _adapter_with_rule_url(validator)) and re.fullmatch(
            adapter.codes, identifier
        ):
            yield name, str(adapter.rule_url).replace("{code}", identifier)


def _adapter_with_rule_url(validator: Validator) -> Adapter | None:
    """Return a validator's adapter if it has a ``rule_url``. A command borrows its tool's."""
    tool = validator.adapter.tool
    adapters = map(bundled, BUNDLED) if validator.settings.cmd else [validator.adapter]
    return next(
        (adapter for adapter in adapters if adapter.rule_url and adapter.tool == tool), None
    )


def _validator_page(validator: Validator, project: Project) -> str:
    adapter, docs = validator.adapter, validator.settings.docs
    facts = {
        "Role": validator.role,
        "Checks": ", ".join(validator.match.patterns),
        "Leaves out": ", ".join(validator.settings.exclude.patterns),
        "A pass means": adapter.clean_means,
        "Install": adapter.install or install_command(adapter.packages),
        "Documentation": docs or adapter.url,
    }
    parts = [f"# {validator.name}", validator.summary]
    parts.append("\n".join(f"- {label}: {fact}" for label, fact in facts.items() if fact))
    parts.append(adapter.notes.strip())
    if docs and os.path.isfile(validator.tree.root / docs):
        parts.append(read_text(validator.tree.root / docs))
    elif validator.name == "rules":
        parts.append("\n".join(f"- {rule.id}: {rule.summary}" for rule in project.rules))
    elif declared := validator.settings.identifiers:
        parts += (f"## {code}\n\n{text.strip()}" for code, text in declared.items())
    elif validator.name in _BUILT_IN_PAGES and isinstance(adapter, BuiltIn):
        parts.append(own_page(_BUILT_IN_PAGES[validator.name]) or "")
    else:
        parts.append(
            "`defence explain ID` shows what is installed on an identifier that it prints."
        )
    return "\n\n".join(filter(None, parts))


def _from_config(validator: Validator, identifier: str) -> str | None:
    if text := validator.settings.identifiers.get(identifier, "").strip():
        return f"# {identifier} ({validator.name})\n\n{text}"
    return _from_docs(validator, identifier)


def _from_docs(validator: Validator, identifier: str) -> str | None:
    """Read an identifier's page from the validator's ``docs``.

    That is a path with ``{code}``, a directory of ``CODE.md``, or one page that names the code.
    """
    docs = validator.settings.docs
    if not docs or ".." in identifier.split("/") or identifier.startswith("/"):
        return None
    path = validator.tree.root / docs.replace("{code}", identifier)
    if os.path.isdir(path):
        path /= f"{identifier}.md"
    elif "{code}" not in docs and os.path.isfile(path):
        page = read_text(path)
        return page if re.search(rf"(?<![\w-]){re.escape(identifier)}(?![\w-])", page) else None
    return read_text(path) if os.path.isfile(path) else None


def _from_tool(validator: Validator, identifier: str) -> str | None:
    if not identifier.startswith("-"):
        with contextlib.suppress(NotInstalled, ToolFault, OSError):
            return validator.adapter.explain(identifier, validator.batch())
    return None
