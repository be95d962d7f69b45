"""PHPStan. Its report names no clean file, so ``--debug`` has it list those that it analyses."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import option
from pytest_defence.catalogue.php._common import configured, refusal
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Finding, Fix, NoVerdict, Skipped, Verdict
from pytest_defence.text import split_lines

_RULES = "https://phpstan.org/error-identifiers/"
_NO_CONFIG = Skipped("phpstan has no config. Add phpstan.neon, or set PHPSTAN_LEVEL")
_EXCLUDED = Skipped("phpstan's config excludes it")
_STOPPED = NoVerdict("a syntax error in another file stopped phpstan")


class PhpStan(Adapter):
    name = "phpstan"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        batch.which()
        chosen = list(_from_environment(batch))
        given = option(batch.settings.args, "-c", "--configuration", "-l", "--level")
        if not (chosen or given or configured(batch)):
            return dict.fromkeys(batch.files, _NO_CONFIG)
        flags = ("--error-format=json", "--no-progress", "--no-interaction", "--no-ansi", "--debug")
        done = batch.run("analyse", *chosen, *batch.settings.args, *flags, *batch.args)
        if skip := refusal(batch, "PHPSTAN_SKIP_PATTERNS", done.stderr, done.stdout):
            return dict.fromkeys(batch.files, skip)
        listing, start, rest = done.stdout.partition('{"totals"')
        report = batch.json(done, start + rest)
        if report["errors"]:
            raise ToolFault(f"phpstan failed: {report['errors'][0]}")
        said = [
            diagnostic(batch.locate, name, each)
            for name, entry in (report["files"] or {}).items()
            for each in entry["messages"]
        ]
        analysed = set(filter(None, map(batch.find, split_lines(listing))))
        if not analysed or (done.code and not said):
            raise ToolFault(f"phpstan showed no sign of analysing a file. It {done.describe()}")
        if not any(map(_is_syntax_error, said)):
            return batch.judge(said, examined=analysed, otherwise=_EXCLUDED)
        verdicts = batch.judge(said, examined=(), otherwise=_STOPPED)
        return {
            file: each if file in analysed or isinstance(each, Finding) else _EXCLUDED
            for file, each in verdicts.items()
        }


def _from_environment(batch: Batch) -> Iterator[str]:
    if config := batch.getenv("PHPSTAN_CONFIG"):
        yield f"--configuration={batch.root / batch.settings.cwd / config}"
    if level := batch.getenv("PHPSTAN_LEVEL"):
        yield f"--level={level}"


def diagnostic(locate: Callable[[str], str], name: str, entry: Mapping[str, Any]) -> Diagnostic:
    """A trait is analysed once for each class that uses it, and its name then says which."""
    context = re.search(r" \(in context of .*\)$", name)
    code = entry.get("identifier")
    return Diagnostic(
        msg=entry["message"] + (context[0] if context else ""),
        line=entry["line"] if (entry.get("line") or 0) > 0 else None,
        code=code,
        file=locate(name[: context.start()] if context else name),
        see_also=code and _RULES + code,
        suggestions=(Fix(entry["tip"]),) if entry.get("tip") else (),
    )


def _is_syntax_error(said: Diagnostic) -> bool:
    return said.code == "phpstan.parse" or said.msg.startswith("Syntax error")
