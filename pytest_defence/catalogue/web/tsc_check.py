"""``tsc --noEmit``, once for each ``tsconfig.json``."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import option, read_data, unconfigured, upwards
from pytest_defence.catalogue._positions import ecmascript_place
from pytest_defence.catalogue.web._npm_inputs import (
    dependencies,
    imports,
    member_named,
    members,
    resolve_import,
    strings,
)
from pytest_defence.catalogue.web._tsc_inputs import consulted
from pytest_defence.catalogue.web._tsc_projects import (
    DECLARATION,
    ERROR,
    Compiler,
    Project,
    config_at,
    reads,
)
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, NoVerdict, Skipped, Verdict
from pytest_defence.system.paths import normpath
from pytest_defence.text import split_lines

_LEADING_COMMENTS = re.compile(r"(?:#!.*)?(?:\s+|//.*|/\*(?s:.*?)\*/)*")
_REFERENCE_NOT_BUILT = "TS6305"
_NO_MODULE = "TS2307"


class TscCheck(Adapter):
    name = "tsc-check"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path]:
        """Yield what this program's config reads. One further up may reference every project."""
        if config is None:
            yield from reads(config_at(_root_config(batch)), set())
            for directory in upwards(batch.cwd):
                if (directory / "package.json").exists():
                    yield from sorted(members(directory, dependencies(directory)))
                    break

    def depends_on(self, batch: Batch, file: str) -> Iterator[Path]:
        """Yield a file's imports, and follow those that lie outside the program."""
        sources = [Path(batch.path(file))]
        for source in sources:
            for name in imports(source):
                for path in resolve_import(source.parent, name):
                    yield path
                    is_outside = not path.is_relative_to(batch.cwd)
                    if is_outside and path not in sources and os.path.isfile(path):
                        sources.append(path)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        compiler, top = Compiler(batch), _root_config(batch)
        if not top.exists():
            return unconfigured(batch, f"no {top.name} covers this file", [top.name])
        verdicts: dict[str, Verdict] = {}
        for index, project in enumerate(compiler.projects(top)):
            roots = {batch.find(str(path)) for path in project.files}
            waiting = [file for file in batch.files if file not in verdicts]
            # A referenced project is worth a run only for a file that it names.
            if roots.intersection(waiting) or (roots and index == 0):
                verdicts |= _check(batch.only(waiting), compiler, project, roots)
            if len(verdicts) == len(batch.files):
                break
        batch.consulted(consulted(batch, compiler.trail))
        left_out = Skipped("tsconfig.json does not include this file")
        return dict.fromkeys(batch.files, left_out) | verdicts


def _root_config(batch: Batch) -> Path:
    return batch.cwd / (option(batch.settings.args, "-p", "--project") or "tsconfig.json")


def _check(
    batch: Batch, compiler: Compiler, project: Project, roots: set[str | None]
) -> dict[str, Verdict]:
    """Return verdicts for the files that belong to one project."""
    report = compiler.check(project)
    diagnostics = [_diagnostic(batch, error) for error in ERROR.finditer(report)]
    listed = {batch.find(line) for line in split_lines(report) if os.path.isabs(line)}
    included = batch.only(file for file in batch.files if file in listed or file in roots)
    # tsc looks at no type until every file parses. Listing the files shows only such errors.
    timed = re.search(r"(?m)^Check time:", report)
    if diagnostics and (not timed or ERROR.search(compiler.check(project, "--listFilesOnly"))):
        stopped = NoVerdict(f"tsc checked no types, since {diagnostics[0].file} does not parse")
        return included.judge(diagnostics, examined=(), otherwise=stopped)
    unchecked: dict[str, Verdict] = {}
    reported = {diagnostic.file for diagnostic in diagnostics}
    for file in included.files:
        if file not in listed or file in reported:
            continue
        if reason := _why_unchecked(batch, file, project.options):
            unchecked[file] = Skipped(reason)
    checked = included.only(file for file in included.files if file not in unchecked)
    unread = NoVerdict("tsc did not read the file")
    return unchecked | checked.judge(diagnostics, examined=filter(None, listed), otherwise=unread)


def _diagnostic(batch: Batch, error: re.Match[str]) -> Diagnostic:
    if not error["file"] or error["code"] == _REFERENCE_NOT_BUILT or _is_config(error["file"]):
        raise ToolFault(f"tsc cannot check this program: {error[0]}")
    file = batch.locate(error["file"])
    if error["code"] == _NO_MODULE and (member := _unbuilt(Path(batch.path(file)), error["msg"])):
        raise ToolFault(f"{file} imports {member}, a workspace member that is not built. Build it")
    place = ecmascript_place(batch.text(file), int(error["line"]), int(error["col"]))
    return Diagnostic(error["msg"], *place, code=error["code"], file=file)


def _unbuilt(file: Path, message: str) -> str | None:
    """Return the member that ``message`` cannot find, if none of its entry points exists yet."""
    name = message.split("'")[1]
    member = None if name.startswith((".", "/")) else member_named(file.parent, name)
    manifest = read_data(member / "package.json") if member else None
    if not (member and isinstance(manifest, dict)):
        return None
    entry_points = strings([manifest.get(key) for key in ("types", "typings", "main", "exports")])
    tops = {normpath(path).split("/")[0] for path in entry_points if "/" in path.lstrip("./")}
    return name if tops and not any((member / top).exists() for top in tops) else None


def _is_config(name: str) -> bool:
    return name.endswith((".json", ".jsonc"))


def _why_unchecked(batch: Batch, file: str, options: Mapping[str, Any]) -> str | None:
    """Return the reason that tsc only parses a file that it lists, if there is one."""
    head = _LEADING_COMMENTS.match(batch.text(file))
    pragmas = re.findall(r"(?m)^\s*///?\s*@ts-(nocheck|check)\b", head[0] if head else "")
    if options.get("noCheck"):
        return "noCheck turns type checking off"
    if pragmas[-1:] == ["nocheck"]:
        return "@ts-nocheck turns type checking off for this file"
    if options.get("skipLibCheck") and DECLARATION.search(file):
        return "skipLibCheck leaves declaration files unchecked"
    if re.search(r"\.[cm]?jsx?$", file) and not (options.get("checkJs") or pragmas):
        return "JavaScript is type-checked only under checkJs or @ts-check"
    return None
