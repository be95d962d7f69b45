"""Implements the tool ``propose_fixes``, which returns the patch of ``defence fix --diff``."""

from __future__ import annotations

from collections.abc import Mapping

from pytest_defence.agents.server.arguments import given, read_flag, read_path, read_texts
from pytest_defence.agents.server.budget import fitted, size
from pytest_defence.agents.server.diagnostics import Json
from pytest_defence.agents.server.options import RESPONSE_BYTES, Options, file_limit
from pytest_defence.edits.fix import propose
from pytest_defence.engine.request import Request, Target
from pytest_defence.errors import UsageError
from pytest_defence.model import NoVerdict, Skipped
from pytest_defence.redaction import secrets_in
from pytest_defence.reports.patch import as_patches
from pytest_defence.system.process import Cancellation
from pytest_defence.text import decode, flatten, tidy
from pytest_defence.tree.names import project_name, writable_name
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace

_PATCH_BYTES = RESPONSE_BYTES * 3 // 4


def propose_fixes(options: Options, arguments: Mapping[str, object], stop: Cancellation) -> Json:
    arguments = given(arguments, "paths", "unsafe", "file_path", "content", "files")
    workspace = options.workspace()
    root = workspace.root
    texts = _read_texts(arguments, workspace)
    if texts:
        workspace = workspace.covering(name for name, _ in texts)
        unsaved = Overlay.of_texts(workspace.tree, texts)
        plan = workspace.plan_edit(unsaved, [name for name, _ in texts])
    else:
        targets = _read_targets(arguments, workspace)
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
    uncut: Json = {"patch": patch, "files": files}
    if texts:
        contents = uncut["contents"] = {}
        for name in filter(
            revisions.__contains__, (plan.tree.real_name(name) for name, _ in texts)
        ):
            content = revisions[name].new.data.decode(errors="replace")
            is_whole = content.encode() == revisions[name].new.data
            if is_whole and size([uncut, name, content]) <= _PATCH_BYTES:
                contents[name] = content
    advice = "The lists are cut, but not the patch. For all of it, run: defence fix --diff"
    return uncut | fitted(rest, advice, RESPONSE_BYTES - size(uncut))


def _read_targets(arguments: Mapping[str, object], workspace: Workspace) -> tuple[Target, ...]:
    paths = arguments.get("paths", [])
    if not isinstance(paths, list):
        raise UsageError("paths must be a list")
    return tuple(Target.parse(read_path(path, "each of paths"), workspace.tree) for path in paths)


def _read_texts(arguments: Mapping[str, object], workspace: Workspace) -> list[tuple[str, bytes]]:
    """Return the unsaved texts of a call, each with its file's name in the project."""
    texts, root, limit = read_texts(arguments), workspace.root, file_limit(workspace)
    if texts and arguments.get("paths"):
        raise UsageError("give either paths or unsaved text")
    for path, data in texts:
        if len(data) > limit:
            raise UsageError(
                f"{flatten(path)} has {len(data):,} bytes, over the limit of {limit:,}"
            )
    return [(writable_name(root, root, path), data) for path, data in texts]
