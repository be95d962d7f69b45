"""djLint's linter. It takes one config for a run, and names files from that config's directory."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import upwards
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Diagnostic, Skipped, Verdict
from pytest_defence.system.paths import slashed

_CONFIGS = ("djlint.toml", ".djlint.toml", ".djlintrc", ".djlint_rules.yaml")
_FORMAT = "--linter-output-format=@ {filename}\t{code} {line} {message}"
_FINDING = re.compile(r"^@ (.+)\t(\S+) (\d+):(\d+) (.*)", re.MULTILINE)
_COUNT = re.compile(r"^Linted (\d+) files?,", re.MULTILINE)
_LEFT_OUT = Skipped("djLint's config leaves this file out", ignored=True)
# A rule may be a program, and older releases match a .gitignore against absolute paths.
_UNLISTED = re.compile(r"python_module|use[_-]gitignore")
_OTHER_MODES = ("--reformat", "--check", "--warn", "--sarif", "--github-output", "--quiet")


class Djlint(Adapter):
    name = "djlint"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        text = config.read_text("utf-8", "replace") if config else " ".join(batch.settings.args)
        if _UNLISTED.search(text):
            yield UNKNOWN

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        groups: dict[Path, list[str]] = {}
        for file in batch.files:
            batch.read(file)
            directory = batch.once(_project_of, slashed(Path(batch.path(file)).parent))
            groups.setdefault(directory, []).append(file)
        return _judge_parts(map(batch.only, groups.values()))


def _judge(batch: Batch) -> dict[str, Verdict]:
    """Run djLint. It only counts the files that it took, so halving finds those it left out."""
    args = (arg for arg in batch.settings.args if arg not in _OTHER_MODES)
    done = batch.run(*args, "--lint", _FORMAT, *batch.args, env={"GITHUB_ACTIONS": None})
    if load_error := re.search(r"(?m)^Failed to load .*", f"{done.stdout}\n{done.stderr}"):
        raise ToolFault(f"djlint went on without its config: {load_error[0]}")
    if "No files to check!" in done.stdout + done.stderr:
        return dict.fromkeys(batch.files, _LEFT_OUT)
    found = _FINDING.findall(done.stdout)
    names = sorted({name for name, *_ in found})
    readings = _readings(batch, names)
    if len(readings) > 1:
        return _judge_parts(batch.halves())
    if not readings or (done.code and not found):
        raise ToolFault(f"djlint reported nothing that could be read. It {done.describe()}")
    files = dict(zip(names, readings.pop(), strict=True))
    diagnostics = [
        Diagnostic(
            msg, int(line), int(col) + 1, code, file=files[name], see_also=_rule_url(batch, code)
        )
        for name, code, line, col, msg in found
    ]
    count = _COUNT.search(done.stdout)
    if not count:  # A quiet config leaves the proof to the canaries.
        return batch.judge(diagnostics, examined=(), otherwise=SILENT)
    if int(count[1]) == len(batch.files):
        return batch.judge(diagnostics, examined=batch.files)
    verdicts = batch.judge(diagnostics, examined=())
    if len(batch.files) > 1:
        rest = batch.only(file for file in batch.files if file not in verdicts)
        verdicts |= _judge_parts(rest.halves())
    return verdicts


def _judge_parts(parts: Iterable[Batch]) -> dict[str, Verdict]:
    verdicts: dict[str, Verdict] = {}
    for part in parts:
        if part.files:
            verdicts |= _judge(part)
    return verdicts


def _rule_url(batch: Batch, code: str) -> str:
    return f"{batch.adapter.rule_url}#{code.lower()}"


def _readings(batch: Batch, names: Sequence[str]) -> set[tuple[str | None, ...]]:
    """Return each way to resolve the reported names, from one directory, to the batch's files."""
    tops = Path(batch.path(batch.files[0])).parents
    tried = {tuple(batch.find(slashed(top / name)) for name in names) for top in tops}
    return {files for files in tried if all(file and batch.has(file) for file in files)}


def _project_of(batch: Batch, directory: str) -> Path:
    """Return the nearest directory at which djLint's search for a config may stop."""
    markers = (*_CONFIGS, "pyproject.toml", *batch.adapter.landmarks)
    for parent in upwards(Path(directory)):
        if any((parent / name).exists() for name in markers):
            return parent
    return Path(directory)
