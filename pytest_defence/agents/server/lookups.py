"""Implements the tools ``list_defences`` and ``explain``."""

from __future__ import annotations

from collections.abc import Mapping

from pytest_defence.agents.server.arguments import given
from pytest_defence.agents.server.budget import fitted
from pytest_defence.agents.server.diagnostics import Json
from pytest_defence.agents.server.options import Options
from pytest_defence.errors import UsageError
from pytest_defence.reports import explain as documentation
from pytest_defence.reports.listing import listing

_LONGEST_ID = 200


def list_defences(options: Options, arguments: Mapping[str, object]) -> Json:
    given(arguments)  # It takes none, so this refuses any.
    return fitted(listing(options.workspace()), "For the rest, run: defence list")


def explain(options: Options, arguments: Mapping[str, object]) -> Json:
    name = given(arguments, "id").get("id")
    if not isinstance(name, str) or not name.isprintable() or not 0 < len(name) <= _LONGEST_ID:
        raise UsageError("id must be an identifier as a diagnostic gave it, such as F401")
    if name in documentation.own_identifiers():  # These answer while the config is broken.
        page, links = documentation.own_page(name), []
    else:
        workspace = options.workspace()
        page = documentation.explain(workspace, name)
        links = [link for _, link in documentation.links(workspace, name)]
    document = {"id": name, "documentation": page, "see_also": links}
    return fitted(document, f"For the rest, run: defence explain {name}")
