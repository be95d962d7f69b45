"""Ruby syntax, by ``ruby -c``."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from pytest_defence.adapters.base import Batch, ReadOnlyTool
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Diagnostic, Finding, Verdict


class RubyCheck(ReadOnlyTool):
    name = "ruby-check"
    match = ("*.{rb,rake,gemspec,ru}", "{Gemfile,Rakefile}")
    shebangs = ("ruby",)
    summary = "Ruby files must parse."
    tool = "ruby"
    install = "apt install ruby, or brew install ruby"
    batch_size = 1  # The rest would be the script's own arguments.
    syntax = True
    cacheable = True

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        return {file: _check(batch, batch.arg(file)) for file in batch.files}


def _check(batch: Batch, name: str) -> Verdict:
    flags = ("--disable-gems", "--encoding=UTF-8", *batch.settings.args)
    done = batch.run(*flags, "-c", name, env={"RUBYOPT": None})
    said = tuple(_diagnostics(done.stderr, re.escape(name)))
    if done.code == 0 and done.stdout.strip() == "Syntax OK":
        return Clean(tuple(each for each in said if each.severity == "warning"))
    if done.code and any(each.severity == "error" for each in said):
        return Finding(said)
    raise ToolFault(f"ruby {done.describe()}")


def _diagnostics(text: str, name: str) -> Iterator[Diagnostic]:
    """From 3.2 the first line has a prefix, and from 3.4 the messages follow carets."""
    header = rf"(?m)^(?:(?:\S*ruby[\d.]*|{name}): )?{name}:(\d+): (warning: )?(.*)"
    for line, warning, msg in re.findall(header, text):
        if warning:
            yield Diagnostic(msg, int(line) or None, severity="warning")
        elif re.match(r"syntax errors? found", msg) and (marked := list(_marked(text))):
            yield from marked
        else:
            yield Diagnostic(msg.removesuffix(" (SyntaxError)"), int(line) or None, code=SYNTAX)


def _marked(text: str) -> Iterator[Diagnostic]:
    for line, notes in re.findall(r"(?m)^> +(\d+) \|.*\n((?: +\| .*\n?)+)", text):
        for msg in re.findall(r"\| +\^~* (.*)", notes):
            yield Diagnostic(msg, int(line), code=SYNTAX)
