"""XML, by libxml2. Its trace of what it loads names each file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Diagnostic, Finding, NoVerdict, Verdict
from pytest_defence.text import split_lines

_LOADED = re.compile(r'(?ms)^Loaded URL="(.*?)" ID="[^\n]*"\n')
# Taking the echoed source and its caret along keeps them from being read as a message.
_RECORD = re.compile(
    r"(?m)^(?P<name>.+?):(?P<line>\d+): (?:element \S+: )?(?P<kind>[\w/ -]+?) "
    r"(?P<level>error|warning) : (?P<msg>.*)\n"
    r"(?:(?:Bytes: .*\n|<!--.*\n)?(?P<echo>.*)\n(?P<indent>[ \t]*)\^\n)?"
)
_UNPLACED = re.compile(r"(?mi)^.*(?:\berror\b|failed|can't open).*")
_EXTERNAL_DTD = re.compile(r"<!DOCTYPE\s+\S+\s+(?:SYSTEM|PUBLIC)\b")


class XmlLint(Adapter):
    name = "xmllint"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        # Reading first also keeps xmllint from opening pA.xml for a missing p%41.xml.
        unloaded = {file for file in batch.files if _EXTERNAL_DTD.search(batch.text(file))}
        flags = ("--noout", "--nonet", "--load-trace")
        done = batch.run(*flags, *batch.settings.args, *batch.args, ok=(0, 1, 3, 4))
        said = list(_diagnostics(batch, done.stderr, unloaded))
        if done.code and not said:
            raise ToolFault(f"xmllint {done.describe()}")
        rest = _RECORD.sub("", done.stderr)
        named = (*map(batch.find, _LOADED.findall(rest)), *(each.file for each in said))
        verdicts = batch.judge(said, examined=filter(None, named), otherwise=SILENT)
        unplaced = _UNPLACED.search(re.sub(r"(?m)^\./.* validates?$", "", _LOADED.sub("", rest)))
        if unplaced and not all(isinstance(each, Finding) for each in verdicts.values()):
            raise ToolFault(f"xmllint failed: {unplaced[0]}")
        return verdicts | {
            str(each.file): NoVerdict(f"the file is beyond xmllint's limits: {each.msg}")
            for each in said
            if re.search(r"XML_PARSE_HUGE|huge text node", each.msg)
        }


def _diagnostics(batch: Batch, report: str, unloaded: set[str]) -> Iterator[Diagnostic]:
    for record in _RECORD.finditer(report):
        name, line, msg = record["name"], int(record["line"]), record["msg"]
        file = batch.find(name) or batch.find(unquote(name, errors="surrogateescape"))
        if not (file and batch.has(file)) or record["kind"] == "I/O":
            raise ToolFault(f"xmllint failed at {name}:{line}: {msg}")
        # An entity may be declared in a DTD that was never loaded.
        excused = file in unloaded and re.fullmatch(r"Entity '.*' not defined", msg)
        yield Diagnostic(
            msg=msg,
            line=line or None,
            col=_column(batch, file, line, record),
            code=None if "validity" in record["kind"] else SYNTAX,
            severity="warning" if record["level"] == "warning" or excused else "error",
            file=file,
        )


def _column(batch: Batch, file: str, line: int, record: re.Match[str]) -> int | None:
    """The caret counts bytes, in an excerpt that need not start where the line does."""
    source = split_lines(batch.text(file))[line - 1 : line]
    if source and record["echo"] == source[0] and len(source[0].encode()) < 80:
        return batch.column(file, line, len(record["indent"]) + 1, "utf-8")
    return None
