"""Runs the hook of detect-secrets offline, on a copy of its baseline.

Its log and its tracebacks can hold a secret, and its report holds unsalted hashes. So no verdict
takes any of its words but the kind of a secret, a filter's name and an error in its setup.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import args_without, option, text_of
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.errors import ToolFault, ToolTimeout
from pytest_defence.model import Diagnostic, Skipped, Verdict
from pytest_defence.system.process import Completed

_BASELINE = ".secrets.baseline"
_BASELINE_OPTIONS = ("--baseline", "--baselin", "--baseli", "--basel")  # It takes abbreviations.
_BASELINE_UPDATED = 3
_EXTENDING_OPTION = re.compile(r"-[pf]|--(?:p|f|w|g)")
_EXTENDING_SETTING = re.compile(
    r'"path":\s*"(?!detect_secrets\.filters\.(?!wordlist|gibberish))'
    r'|"file":\s*"|"custom_plugin_paths":\s*\[\s*"'  # In a baseline from before 1.0.
)
_OPENED = re.compile(r"(?m)^\[scan\]\tINFO\tChecking file: (.+)")
_FILTERED = re.compile(r'(?m)^\[scan\]\tINFO\tSkipping "(.+)" due to `(.+)`$')
_MISCONFIGURED = re.compile(
    r"(?m)^\[\w+\]\t\w+\t(No plugins to scan with|Unable to load plugins|Invalid filter: .*)"
)
_SETUP_ERROR = re.compile(r"(?m)^(?:(?:detect-secrets-hook\S*: )?error|ModuleNotFoundError): (.*)")


class DetectSecrets(Adapter):
    name = "detect-secrets"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is not None:
            return
        baseline = _baseline(batch)
        yield baseline
        # A plugin, a filter or a word list of the project's own may read anything.
        is_extended = any(map(_EXTENDING_OPTION.match, batch.settings.args))
        if is_extended or _EXTENDING_SETTING.search(text_of(baseline)):
            yield UNKNOWN

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        baseline = batch.find(str(_baseline(batch)))
        verdicts: dict[str, Verdict] = {}
        for file in batch.files:
            if file == baseline:
                verdicts[file] = Skipped("it is the baseline of detect-secrets")
            elif not _is_utf8(batch.read(file)):  # It logs that it checks these, and then does not.
                verdicts[file] = Skipped("detect-secrets reads only text in UTF-8")
        rest = batch.only(file for file in batch.files if file not in verdicts)
        return verdicts | _scan(rest) if rest.files else verdicts


def _baseline(batch: Batch) -> Path:
    return batch.cwd / (option(batch.settings.args, *_BASELINE_OPTIONS) or _BASELINE)


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _scan(batch: Batch) -> dict[str, Verdict]:
    done = _run(batch)
    if complaint := _MISCONFIGURED.search(done.stderr):
        raise ToolFault(f"detect-secrets cannot use its settings: {complaint[1]}")
    diagnostics = [
        _diagnostic(batch.locate(path), secret)
        for path, secrets in _results(done).items()
        for secret in secrets
    ]
    opened = set(filter(None, map(batch.find, _OPENED.findall(done.stderr))))
    verdicts = batch.judge(diagnostics, examined=opened)
    for path, name in _FILTERED.findall(done.stderr):
        file = batch.find(path)
        if file and batch.has(file) and file not in opened:
            reason = f"detect-secrets leaves it out, by its filter {name.rpartition('.')[2]}"
            verdicts[file] = Skipped(reason, ignored=name.endswith(".should_exclude_file"))
    return verdicts


def _run(batch: Batch) -> Completed:
    args = args_without(batch, (), _BASELINE_OPTIONS)
    env: dict[str, str | None] = {"PYTHONUTF8": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    names = [name.removeprefix("./") for name in batch.args]  # As the baseline spells them.
    with tempfile.TemporaryDirectory() as scratch:
        baseline = _baseline(batch)
        if baseline.is_file():
            args.append(f"--baseline={shutil.copyfile(baseline, Path(scratch, 'copy.baseline'))}")
            # It asks git whether the baseline is staged, and crashes outside a repository.
            env |= {name: None for name in os.environ if name.startswith("GIT_")}
            env |= {"GIT_DIR": str(Path(scratch, ".git")), "GIT_WORK_TREE": scratch}
            batch.run("init", "--quiet", "--template=", tool="git", ok=(0,), env=env)
        elif option(batch.settings.args, *_BASELINE_OPTIONS):
            raise ToolFault(f"the baseline of detect-secrets, {baseline.name}, does not exist")
        try:
            return batch.run(*args, "--no-verify", "--json", "-v", "--", *names, ok=None, env=env)
        except ToolTimeout:
            raise
        except ToolFault:
            raise ToolFault("detect-secrets crashed or could not be started") from None


def _results(done: Completed) -> dict[str, list[Any]]:
    """Return the new secrets by file. It prints a report only when it exits 1 for them."""
    if done.code in (0, _BASELINE_UPDATED):
        return {}
    try:
        results = dict(json.loads(done.stdout)["results"])
    except (ValueError, LookupError, TypeError):
        results = {}
    if done.code == 1 and results:
        return results
    error = _SETUP_ERROR.search(done.stderr)
    cause = f": {error[1]}" if error else " without a usable report"
    raise ToolFault(f"detect-secrets exited {done.code}{cause}")


def _diagnostic(file: str, secret: Mapping[str, Any]) -> Diagnostic:
    return Diagnostic(
        f"possible secret: {secret['type']}",
        secret.get("line_number"),
        code=re.sub(r"\W+", "-", secret["type"].lower()).strip("-"),
        file=file,
        context_unavailable="the file holds a secret",
    )
