"""Runs Import Linter beside each config, and blames a broken contract on the importing file."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import by_config, config_in, unconfigured
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.catalogue.python._programs import import_path, project_copy_of_tool
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, NoVerdict, Skipped, Verdict
from pytest_defence.system.paths import joinpath

_SECTIONS = {
    "setup.cfg": r"^\[importlinter\]",
    ".importlinter": "",
    "pyproject.toml": r"^\[+tool\.importlinter\b",
    "importlinter.toml": "",
}
_TOTAL = re.compile(r"(?m)^Contracts: (\d+) kept, (\d+) broken\.")
_UNPARSED = re.compile(r"(?m)^Syntax error in (.+), line (\d+): ")
_CONTRACT = re.compile(r"(?m)^(\S.*)\n-+\n\n")
_ITEM = re.compile(r"(?m)^(?:([^-\s].*)\n\n(?=- )|- +(.*(?:\n +\S.*)*))")
_LINK = re.compile(r"(?:& )?(.+?)( -> .+?)?(?: \((?:l\.(\d+))?[^)]*\))?$")
_MARKUP = re.compile(r"\[[a-z][^]]*\]")  # Its console drops this from a name.
_CYCLES = re.compile(r"No cycles are allowed in (\S+)\.")


class ImportLinter(Adapter):
    name = "import-linter"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        args = batch.settings.args
        if any((batch.cwd / word.rpartition("=")[2]).is_file() for word in args):
            return _check(batch)
        verdicts: dict[str, Verdict] = {}
        for part in by_config(batch, _SECTIONS):
            if config_in(part.cwd, _SECTIONS):
                verdicts |= _check(part)
            else:
                reason = "no configuration of Import Linter lies above it"
                verdicts |= unconfigured(part, reason, _SECTIONS)
        return verdicts


def _check(batch: Batch) -> dict[str, Verdict]:
    given = (batch.getenv("PYTHONPATH") or "").split(os.pathsep)
    local = [path for path in import_path(batch) if not path.endswith("-packages")]
    roots = [str(batch.cwd / path) for path in (".", *filter(None, given), *local, "src")]
    env = {"PYTHONPATH": os.pathsep.join(roots), "PYTHONDONTWRITEBYTECODE": "1", "COLUMNS": "9999"}
    args = [word for word in batch.settings.args if word != "--no-cache"]
    # A new cache cannot be stale, and lists the modules that this run read.
    with tempfile.TemporaryDirectory() as cache:
        done = batch.run(*args, f"--cache-dir={cache}", tool=project_copy_of_tool(batch), env=env)
        lists = [json.loads(path.read_bytes()) for path in Path(cache).glob("*.meta.json")]
    files = {
        _MARKUP.sub("", module): file
        for times in lists
        for module, modified in times.items()
        if (file := _file_of(batch, roots, module, modified))
    }
    if unparsed := _UNPARSED.search(done.stdout):
        file = batch.locate(unparsed[1])
        diagnostic = Diagnostic("the file does not parse", int(unparsed[2]), code=SYNTAX, file=file)
        stopped = NoVerdict(f"import-linter stopped at {file}, which does not parse")
        return batch.judge([diagnostic], examined=(), otherwise=stopped)
    total = _TOTAL.search(done.stdout)
    if not total or not files or bool(done.code) != bool(int(total[2])):
        words = done.stdout.rpartition("┘\n")[2].strip()  # What follows its logo.
        raise ToolFault(
            f"import-linter gave no report. It {done._replace(stdout=words).describe()}"
        )
    if total[1] == total[2] == "0":
        return dict.fromkeys(batch.files, Skipped("Import Linter has no contracts"))
    broken = list(_broken(done.stdout.partition("Broken contracts\n")[2], files))
    if done.code and not broken:
        raise ToolFault(f"import-linter's report could not be read. It {done.describe()}")
    outside = Skipped("it is not a module of Import Linter's root packages")
    return batch.judge(broken, examined=files.values(), otherwise=outside)


def _file_of(batch: Batch, roots: Sequence[str], module: str, modified: float) -> str | None:
    stems = (joinpath(root, *module.split(".")) for root in roots)
    for path in (stem + ending for stem in stems for ending in ("/__init__.py", ".py")):
        if os.path.isfile(path) and abs(os.path.getmtime(path) - modified) < 0.001:
            return batch.find(path)
    return None


def _broken(report: str, files: Mapping[str, str]) -> Iterator[Diagnostic]:
    """Yield the broken contracts. One that names no import is put on a module that it names.

    If it names no module either, it is put on the top one.
    """
    _, *parts = _CONTRACT.split(report)
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        named = (files[word] for word in re.findall(r"\w+(?:\.\w+)*", text) if word in files)
        whole = f"{name}: {' '.join(text.split())}"
        anywhere = Diagnostic(
            whole, code="broken-contract", file=next(named, files[min(files, key=len)])
        )
        yield from list(_imports(name, text, files)) or [anywhere]


def _imports(name: str, text: str, files: Mapping[str, str]) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each import that starts a chain, up to the chain's first arrow."""
    heading = package = ""
    for item in _ITEM.finditer(text):
        if item[1]:
            heading = item[1].rstrip(":")
            cycles = _CYCLES.findall(text, 0, item.end())
            package = cycles[-1] if cycles else ""
            continue
        links = [link.strip() for link in item[2].split("\n")]
        for link in filter(None, map(_LINK.match, links)):
            module = package + link[1] if link[1].startswith(".") else link[1]
            if module in files:
                chain = re.sub(r" \(l\.[^)]*\)", "", ", ".join(links).replace(", & ", " & "))
                line = int(link[3]) if link[3] else None
                msg = f"{name}: {heading}: {chain}"
                yield Diagnostic(msg, line, code="broken-contract", file=files[module])
            if link[2]:
                break
