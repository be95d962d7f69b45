"""yamllint, with the project's own rules or else its defaults."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_defence.adapters.base import Batch, ReadOnlyTool
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Skipped, Verdict
from pytest_defence.system.process import Completed

_CONFIGS = (".yamllint", ".yamllint.yaml", ".yamllint.yml")
_PROBLEM = re.compile(
    r"(\./.+?):(\d+):(\d+): \[(error|warning)\] (.*?) \(([\w-]+)\)\n(?=\./|\Z)", re.DOTALL
)
_RULES = "https://yamllint.readthedocs.io/en/stable/rules.html#module-yamllint.rules."
_SILENCED = re.compile(r"# yamllint disable-file[ \t]*(?:\r?\n|\Z)")


class YamlLint(ReadOnlyTool):
    name = "yamllint"
    match = ("*.yaml", "*.yml")
    summary = "YAML files must pass yamllint."
    tool = "yamllint"
    install = "pip install yamllint"
    oldest = "1.33.0"
    cacheable = True
    env_prefixes = ("YAMLLINT_",)
    config_files = _CONFIGS
    suppressions = (r"#\s*yamllint\s+disable\b",)

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path | str]:
        """It looks upwards from where it runs, and reads what a config names from there too."""
        if config is None:
            yield from (
                each / name for each in (batch.cwd, *batch.cwd.parents) for name in _CONFIGS
            )
            xdg = batch.getenv("XDG_CONFIG_HOME") or "~/.config"
            user = batch.getenv("YAMLLINT_CONFIG_FILE") or f"{xdg}/yamllint/config"
            yield batch.cwd / os.path.expanduser(user)
        inline = (re.sub(r"^(?:-d|--config-data=)", "", word) for word in batch.settings.args)
        for text in [config.read_text(errors="replace")] if config else inline:
            yield from (batch.cwd / name for name in _mentioned(text))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        listing = "\n" + _run(batch, "--list-files", *batch.args).stdout
        listed = [file for file in batch.files if f"\n{batch.arg(file)}\n" in listing]
        if not listed and not _run(batch, "--version").stdout.startswith("yamllint "):
            raise ToolFault("yamllint did not list the files that it checks")
        linted = batch.only(file for file in listed if not _SILENCED.match(batch.text(file)))
        return (
            dict.fromkeys(batch.files, Skipped("ignored by yamllint's configuration"))
            | dict.fromkeys(listed, Skipped("a comment turns yamllint off for the whole file"))
            | (_lint(linted) if linted.files else {})
        )


def _lint(batch: Batch) -> dict[str, Verdict]:
    done = _run(batch, "--format=parsable", *batch.args)
    said = [_diagnostic(batch, *problem) for problem in _PROBLEM.findall(done.stdout)]
    if _PROBLEM.sub("", done.stdout) or (done.code and not said):
        raise ToolFault(f"yamllint gave no report. It {done.describe()}")
    strict = {"-s", "--strict"}.intersection(batch.settings.args)
    return batch.judge(
        said, examined=batch.files, failing=("error", "warning") if strict else ("error",)
    )


def _run(batch: Batch, *words: str) -> Completed:
    env = {"PYTHONIOENCODING": "utf-8:surrogateescape"}
    done = batch.run(*batch.settings.args, *words, ok=(0, 1, 2), env=env)
    # A crash exits 1, as a finding does, and leaves the later files unread.
    if "Traceback (most recent call last)" in done.stderr or (done.code and not done.stdout):
        raise ToolFault(f"yamllint {done.describe()}")
    return done


def _diagnostic(
    batch: Batch, path: str, line: str, col: str, level: str, msg: str, rule: str
) -> Diagnostic:
    return Diagnostic(
        msg=msg,
        line=int(line),
        col=int(col),
        code=rule,
        severity="error" if level == "error" else "warning",
        file=batch.locate(path),
        see_also=None if rule == "syntax" else _RULES + rule.replace("-", "_"),
    )


def _mentioned(text: str) -> Iterator[str]:
    """The values of ``extends`` and ``ignore-from-file``, at any depth."""
    if "extends" not in text and "ignore-from-file" not in text:
        return
    import yaml

    key = None
    try:
        for token in yaml.scan(text):
            if isinstance(token, yaml.KeyToken):
                key = None
            elif isinstance(token, yaml.ScalarToken) and key is None:
                key = token.value
            elif isinstance(token, yaml.ScalarToken) and key in ("extends", "ignore-from-file"):
                yield token.value
    except yaml.YAMLError:
        return  # yamllint will refuse it too, and no verdict will be stored.
