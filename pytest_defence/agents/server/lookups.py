"""The tools ``list_defences`` and ``explain``."""

from __future__ import annotations

from collections.abc import Mapping

from pytest_defence.agents.server.diagnostics import Json
from pytest_defence.agents.server.options import RESPONSE_BYTES, Options
from pytest_defence.agents.server.validate import allow_only
from pytest_defence.errors import UsageError
from pytest_defence.reports import explain as documentation
from pytest_defence.reports.listing import listing

_LONGEST_ID = 200


def list_defences(options: Options, arguments: Mapping[str, object]) -> Json:
    allow_only(arguments)
    return listing(options.workspace())


def explain(options: Options, arguments: Mapping[str, object]) -> Json:
    allow_only(arguments, "id")
    name = arguments.get("id")
    if not isinstance(name, str) or not name.isprintable() or not 0 < len(name) <= _LONGEST_ID:
        raise UsageError("id must be an identifier as a diagnostic gave it, such as F401")
    if name in documentation.own_identifiers():  # These answer while the config is broken.
        page, links = documentation.own_page(name), []
    else:
        workspace = options.workspace()
        page = documentation.explain(workspace, name)
        links = [link for _, link in documentation.links(workspace, name)]
    if page and len(page) > RESPONSE_BYTES:
        page = f"{page[:RESPONSE_BYTES]}\n\n[Cut here. For the rest, run: defence explain {name}]"
    return {"id": name, "documentation": page, "see_also": links}
