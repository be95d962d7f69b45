"""Checks PHP syntax with ``php -l``."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Diagnostic, Finding, Verdict

_NO_INI = ("-n", "-ddisplay_errors=1", "-dlog_errors=0", "-dhtml_errors=0", "-derror_reporting=-1")
_SHORT_TAG = re.compile(rb"<\?(?!php|=|xml)", re.IGNORECASE)


class PhpLint(Adapter):
    name = "phplint"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        # With short tags off the code after "<?" goes unread, and with them on "<?xml" is an error.
        short = {file: bool(_SHORT_TAG.search(batch.read(file))) for file in batch.files}
        verdicts: dict[str, Verdict] = {}
        for wanted in (False, True):
            left = [file for file in batch.files if short[file] == wanted]
            while left:  # Before 8.3 php reads only its first file.
                verdicts |= _lint(batch, left, short_tags=wanted)
                left = [file for file in left if file not in verdicts]
        return verdicts


def _lint(batch: Batch, files: Sequence[str], *, short_tags: bool) -> dict[str, Verdict]:
    """Return verdicts for as many of ``files`` as php read, which is at least one."""
    flags = (*_NO_INI, f"-dshort_open_tag={short_tags:d}", *batch.settings.args)
    done = batch.run(*flags, "-l", *map(batch.arg, files), ok=(0, 255))
    verdicts: dict[str, Verdict] = {}
    rest = done.stdout
    for file in files:
        name = re.escape(batch.arg(file))
        end = re.search(rf"(?m)^(?:No syntax errors detected in|(Errors parsing)) {name}\n", rest)
        if not end:
            break
        found, rest = tuple(_diagnostics(rest[: end.start()], name)), rest[end.end() :]
        unexplained = (Diagnostic("php cannot parse the file", code=SYNTAX),)
        verdicts[file] = Finding(found or unexplained) if end[1] else Clean(found)
    all_clean = all(isinstance(verdict, Clean) for verdict in verdicts.values())
    if not verdicts or (done.code and all_clean):
        raise ToolFault(f"php {done.describe()}")
    return verdicts


def _diagnostics(text: str, name: str) -> Iterator[Diagnostic]:
    kinds = "Parse error|Fatal error|Warning|Deprecated|Notice"
    pattern = rf"(?ms)^({kinds}): +((?:(?!\n\n).)*?) in {name} on line (\d+)$"
    for kind, msg, line in re.findall(pattern, text):
        if kind.endswith("error"):
            yield Diagnostic(msg, int(line) or None, code=SYNTAX)
        else:
            yield Diagnostic(f"{kind}: {msg}", int(line) or None, severity="warning")
