"""What defends a workspace, from the config that it has loaded. Nothing is run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pytest_defence.engine.validators import Validator
from pytest_defence.project import Project
from pytest_defence.workspace import Workspace

if TYPE_CHECKING:
    from pytest_defence.record.decisions import Decision, Record

Row = dict[str, Any]


def listing(workspace: Workspace) -> Row:
    """The document that ``defence list --format json`` prints."""
    members = [
        {"path": prefix.removesuffix("/"), **_project(project)}
        for prefix, project in workspace.projects.items()
        if prefix
    ]
    return {"version": 1, **_project(workspace.main), **({"projects": members} if members else {})}


def _project(project: Project) -> Row:
    config = project.config
    return {
        "validators": [_validator(v) for v in project.validators.values() if not v.part_of],
        "rules": [
            {
                "id": rule.id,
                "summary": rule.summary,
                "docs": f"defence explain {rule.id}",
                "kind": rule.kind,
                "file": rule.file,
                "match": rule.match.patterns,
                "exclude": rule.exclude.patterns,
            }
            for rule in project.rules
            if rule.id in project.validators
        ],
        "disabled": [each.name for each in config.validators if not each.enabled],
        "exclude": config.exclude.patterns,
        "suppressions": "forbid" if "suppressions" in project.validators else "allow",
        "record": record_listing(project.record),
    }


def record_listing(record: Record | None) -> Row:
    return {
        "exceptions": [
            {"id": each.id, "paths": each.paths.patterns, "validator": each.validator}
            | _decision(each)
            for each in (record.exceptions if record else ())
        ],
        "baselines": [
            {"file": each.file, "findings": len(each.entries)} | _decision(each)
            for each in (record.baselines if record else ())
        ],
    }


def _validator(validator: Validator) -> Row:
    return {
        "id": validator.name,
        "summary": validator.summary,
        "docs": f"defence explain {validator.name}",
        "match": validator.match.patterns,
        "exclude": validator.settings.exclude.patterns,
        "opt_in": validator.settings.opt_in,
    }


def _decision(decision: Decision) -> Row:
    return {
        "hazard": decision.hazard,
        "scope": decision.scope,
        "expires": decision.expires and decision.expires.isoformat(),
        "expired": decision.expired,
    }
