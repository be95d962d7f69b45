"""djLint's linter. It takes one config for a run, and names files from that config's directory."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Diagnostic, Skipped, Verdict
from pytest_defence.system.paths import slashed

_CONFIGS = ("djlint.toml", ".djlint.toml", ".djlintrc", ".djlint_rules.yaml")
_REPOSITORIES = (".git", ".hg")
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
        judged = (_judge(batch.only(files)) for files in groups.values())
        return {file: verdict for each in judged for file, verdict in each.items()}


def _judge(batch: Batch) -> dict[str, Verdict]:
    """It counts the files that it took, so those that it left out are found by halving."""
    args = (each for each in batch.settings.args if each not in _OTHER_MODES)
    done = batch.run(*args, "--lint", _FORMAT, *batch.args, env={"GITHUB_ACTIONS": None})
    if unread := re.search(r"(?m)^Failed to load .*", f"{done.stdout}\n{done.stderr}"):
        raise ToolFault(f"djlint went on without its config: {unread[0]}")
    if "No files to check!" in done.stdout + done.stderr:
        return dict.fromkeys(batch.files, _LEFT_OUT)
    found = _FINDING.findall(done.stdout)
    names = sorted({name for name, *_ in found})
    readings = _readings(batch, names)
    if len(readings) > 1:
        return _halved(batch)
    if not readings or (done.code and not found):
        raise ToolFault(f"djlint reported nothing that could be read. It {done.describe()}")
    files = dict(zip(names, readings.pop(), strict=True))
    said = [
        Diagnostic(
            msg, int(line), int(col) + 1, code, file=files[name], see_also=_page(batch, code)
        )
        for name, code, line, col, msg in found
    ]
    if not (count := _COUNT.search(done.stdout)):  # A quiet config leaves it to the canaries.
        return batch.judge(said, examined=(), otherwise=SILENT)
    if int(count[1]) == len(batch.files):
        return batch.judge(said, examined=batch.files)
    verdicts = batch.judge(said, examined=())
    rest = batch.only(file for file in batch.files if file not in verdicts)
    return verdicts | (_halved(rest) if len(batch.files) > 1 else {})


def _halved(batch: Batch) -> dict[str, Verdict]:
    judged = (_judge(half) for half in batch.halves() if half.files)
    return {file: verdict for each in judged for file, verdict in each.items()}


def _page(batch: Batch, code: str) -> str:
    return f"{batch.adapter.rule_url}#{code.lower()}"


def _readings(batch: Batch, names: Sequence[str]) -> set[tuple[str | None, ...]]:
    """Each way to take the names as the batch's files, all from one directory."""
    tops = Path(batch.path(batch.files[0])).parents
    tried = {tuple(batch.find(slashed(top / name)) for name in names) for top in tops}
    return {files for files in tried if all(each and batch.has(each) for each in files)}


def _project_of(batch: Batch, directory: str) -> Path:
    """The nearest directory at which its search for a config may stop."""
    places = (Path(directory), *Path(directory).parents)
    marks = (*_CONFIGS, "pyproject.toml", *_REPOSITORIES)
    return next((at for at in places if any((at / name).exists() for name in marks)), places[0])
