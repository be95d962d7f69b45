"""Narrows the plan of a merge to what none of its parents has already been through."""

from __future__ import annotations

from collections.abc import Callable

from pytest_defence.engine.changes import Changes
from pytest_defence.engine.plan import Plan, within
from pytest_defence.engine.request import Request
from pytest_defence.model import Finding
from pytest_defence.system import git
from pytest_defence.tree import Tree


def plan_merge(make: Callable[[Request], Plan], tree: Tree, request: Request) -> Plan:
    """Plan the pairs whose inputs differ from every parent's. Any other has a parent's verdict."""
    plans = []
    for parent in request.parents:
        paths = git.changed_files(tree.root, parent, staged=True)
        plans.append(make(request._replace(changes=Changes(paths, parent, is_thorough=True))))
    first, *others = plans
    pairs = set(first.pairs).intersection(*(other.pairs for other in others))
    # Where a file stands depends on the whole tree, as when two names differ only in case.
    for prefix, part in first.projects.items():
        verdicts = (*part.surveyed.items(), *part.answers.items())
        pairs.update(
            within(prefix, pair) for pair, verdict in verdicts if isinstance(verdict, Finding)
        )
    return first._replace(
        pairs=[pair for pair in first.pairs if pair in pairs],
        unmatched=set(first.unmatched).intersection(*(other.unmatched for other in others)),
        full=all(plan.full for plan in plans),
    )
