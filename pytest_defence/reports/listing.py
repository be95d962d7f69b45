"""Lists what defends a workspace, from the config that it has loaded, and runs no tool."""

from __future__ import annotations

from collections import Counter
from typing import Any

from pytest_defence.config.settings import LOCAL_FILE, RECIPES_DIRECTORY
from pytest_defence.engine.validators import Validator
from pytest_defence.model import Pair
from pytest_defence.project import Project
from pytest_defence.record.decisions import Baseline, Decision, Record
from pytest_defence.rules.narrowing import Narrowing, hosted_rules, narrowings
from pytest_defence.system.paths import slashed
from pytest_defence.workspace import Workspace

Row = dict[str, Any]


def listing(workspace: Workspace) -> Row:
    """Return the document that ``defence list --format json`` prints."""
    members = [
        {"path": prefix.removesuffix("/"), **_project(project)}
        for prefix, project in workspace.projects.items()
        if prefix
    ]
    document = {"version": 1, **_project(workspace.main)}
    if members:
        document["projects"] = members
    return document


def _project(project: Project) -> Row:
    config, tree = project.config, project.tree
    files = tree.files().files
    found = narrowings(config, project.shared, project.rules, tree, files)
    validators = (validator for validator in project.validators.values() if not validator.part_of)
    return {
        "bases": [{"name": base.name, "file": slashed(base.table.source)} for base in config.bases],
        "origins": _origins(project),
        "validators": list(map(_validator, validators)),
        "rules": [
            {
                "id": rule.id,
                "summary": rule.summary,
                "docs": f"defence explain {rule.id}",
                "kind": rule.kind,
                "file": rule.file,
                "from": rule.base and rule.base.name,
                "match": rule.match.patterns,
                "exclude": rule.exclude.patterns,
                "opt_in": project.validators["rules"].settings.opt_in,
            }
            for rule in project.rules
            if rule.id in project.validators
        ],
        "hosted_rules": [
            {
                "id": rule.id,
                "summary": rule.message,
                "docs": f"defence explain {rule.id if rule.note else validator.name}",
                "validator": validator.name,
                "file": rule.file,
            }
            for validator in project.validators.values()
            for rule in hosted_rules(validator, tree, files)
        ],
        "disabled": [settings.name for settings in config.validators if not settings.enabled],
        "exclude": config.exclude.patterns,
        "narrowings": [_narrowing(narrowing, project) for narrowing in found],
        "suppressions": config.suppressions if "suppressions" in project.validators else "allow",
        "record": record_listing(project.record),
    }


def _origins(project: Project) -> list[Row]:
    """Say which file decides each setting and recipe, if there is more than one file."""
    config, rows = project.config, []
    if config.bases:
        from pytest_defence.config.bases import origins

        rows += [{"key": keys, "from": names} for keys, names in origins(config).items()]
    recipes = {base.table.source.parent / RECIPES_DIRECTORY: base.name for base in config.bases}
    for name, validator in project.validators.items():
        if base_name := recipes.get(validator.adapter.definition.source.parent):
            rows.append({"key": ("recipes", validator.adapter.name), "from": [base_name]})
        if name in project.local:
            rows.append({"key": ("validators", name), "from": [LOCAL_FILE]})
    return rows


def _narrowing(narrowing: Narrowing, project: Project) -> Row:
    source = project.config.source
    decision = None
    if project.record and source and narrowing.needs_entry:
        decision = project.record.accepting(Pair(source.name, "strict"), narrowing.finding)
    return {
        **narrowing._asdict(),
        "message": narrowing.message,
        "recorded": decision and _decision(decision),
    }


def record_listing(record: Record | None) -> Row:
    record = record or Record()
    return {
        "owner": record.owner,
        "exceptions": [
            {
                "id": exception.id,
                "paths": exception.paths.patterns,
                "validator": exception.validator,
                "message": exception.message,
                **_decision(exception),
            }
            for exception in record.exceptions
        ],
        "baselines": [_baseline(baseline) for baseline in record.baselines],
        "notes": [{"kind": kind, **note} for kind, notes in record.notes.items() for note in notes],
    }


def _baseline(baseline: Baseline) -> Row:
    entries = sorted(baseline.entries)
    by_rule = Counter(entry.id for entry in entries)
    by_directory = Counter(entry.path.rpartition("/")[0] or "." for entry in entries)
    return {
        "file": baseline.file,
        "findings": len(entries),
        "by_rule": dict(by_rule.most_common()),
        "by_directory": dict(by_directory.most_common()),
        **_decision(baseline),
    }


def _validator(validator: Validator) -> Row:
    return {
        "id": validator.name,
        "summary": validator.summary,
        "docs": f"defence explain {validator.name}",
        "match": validator.match.patterns,
        "exclude": validator.settings.exclude.patterns,
        "opt_in": validator.settings.opt_in,
        "role": validator.role,
        "identifiers": list(validator.settings.identifiers),
    }


def _decision(decision: Decision) -> Row:
    return {
        "hazard": decision.hazard,
        "scope": decision.scope,
        "expires": decision.expires and decision.expires.isoformat(),
        "expired": decision.expired,
        "default_owner": decision.default_owner,
    }
