"""Implements the tool ``propose_fixes``, which returns the patch of ``defence fix --diff``."""

from __future__ import annotations

from collections.abc import Mapping

from pytest_defence.agents.server.arguments import given, read_flag, read_path
from pytest_defence.agents.server.budget import fitted, size
from pytest_defence.agents.server.diagnostics import Json
from pytest_defence.agents.server.options import RESPONSE_BYTES, Options
from pytest_defence.edits.fix import propose
from pytest_defence.engine.request import Request, Target
from pytest_defence.errors import UsageError
from pytest_defence.model import NoVerdict, Skipped
from pytest_defence.redaction import secrets_in
from pytest_defence.reports.patch import as_patches
from pytest_defence.system.process import Cancellation
from pytest_defence.text import decode, tidy
from pytest_defence.tree.names import project_name

_PATCH_BYTES = RESPONSE_BYTES * 3 // 4


def propose_fixes(options: Options, arguments: Mapping[str, object], stop: Cancellation) -> Json:
    arguments = given(arguments, "paths", "unsafe")
    paths = arguments.get("paths", [])
    if not isinstance(paths, list):
        raise UsageError("paths must be a list")
    workspace = options.workspace()
    root = workspace.root
    targets = tuple(
        Target.parse(read_path(path, "each of paths"), workspace.tree) for path in paths
    )
    workspace = workspace.covering([project_name(root, target.path) for target in targets])
    plan = workspace.plan(workspace.tree, Request(root, targets or None))
    unsafe = read_flag(arguments, "unsafe")
    rewrites, refusals, raw = propose(workspace, plan, unsafe=unsafe, cancelled=stop)
    patch = ""
    files: list[str] = []
    left_out = []
    revisions = {name: rewrite.revision for name, rewrite in rewrites.items()}
    for name, data in as_patches(revisions, root).items():
        text = data.decode(errors="replace")
        is_whole = text.encode() == data  # JSON cannot carry stray bytes.
        is_safe = secrets_in(decode(revisions[name].old.data, "replace"), name).redact(text) == text
        if is_whole and is_safe and size([patch + text, files, name]) <= _PATCH_BYTES:
            patch += text
            files.append(name)
        else:  # A patch that is cut or redacted is of no use.
            left_out.append(name)
    run = workspace.run(plan.only(result.pair for result in raw), stop, known=raw)
    rest = {
        "left_out": left_out,
        "not_fixed": [
            {"file": fixed.path, "reason": tidy(fixed.refusal or "")} for fixed in refusals
        ],
        "not_checked": [
            {
                "file": file,
                "validator": name,
                "status": verdict.status,
                "reason": tidy(verdict.reason),
            }
            for (file, name), verdict, *_ in run.results
            if isinstance(verdict, NoVerdict)
            or (isinstance(verdict, Skipped) and verdict.unavailable)
        ],
    }
    uncut = {"patch": patch, "files": files}
    advice = "The lists are cut, but not the patch. For all of it, run: defence fix --diff"
    return uncut | fitted(rest, advice, RESPONSE_BYTES - size(uncut))
