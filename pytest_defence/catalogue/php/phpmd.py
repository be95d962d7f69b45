"""Runs PHP Mess Detector.

Its exclusions match anywhere in an absolute path, so a copy of a file may be dropped when the file
is not, or the other way round. This module therefore works out which paths it would drop.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import option, unconfigured
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Clean, Diagnostic, Finding, NoVerdict, Skipped, Verdict
from pytest_defence.system.paths import realpath

_ALWAYS_EXCLUDED = (".git", ".svn", "CVS", ".bzr", ".hg", "SCCS")
_SUFFIXES = "php,php3,php4,php5,inc"
MISREAD = re.compile(r"[,*?\[\\]")  # phpmd splits its input at commas, then globs each path.
# From the directory above its program's: a system package, Composer's proxy, or its own source.
_SHIPPED = (
    "share/php/data/PHPMD/resources/rulesets",
    "phpmd/phpmd/src/main/resources/rulesets",
    "main/resources/rulesets",
)
_NO_RULESET = "phpmd has no ruleset. Add phpmd.xml, or name rulesets first in args"


class PhpMd(Adapter):
    name = "phpmd"

    def explain(self, code: str, batch: Batch) -> str | None:
        """Return a rule's description and example, from the ruleset that defines it."""
        prefix = Path(batch.which()).resolve().parent.parent
        shipped = (path for place in _SHIPPED for path in sorted(prefix.glob(f"{place}/*.xml")))
        for path in (*(batch.cwd / name for name in _rulesets(batch)[1]), *shipped):
            with contextlib.suppress(OSError, ElementTree.ParseError):
                for rule in ElementTree.parse(path).iterfind("{*}rule"):
                    if rule.get("name") == code and rule.findtext("{*}description"):
                        return _page(code, rule)
        return None

    def explains(self, code: str, batch: Batch) -> bool:
        return bool(self.explain(code, batch))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        batch.which()
        source, rulesets = _rulesets(batch)
        if not rulesets:
            return unconfigured(batch, _NO_RULESET, self.markers)
        dropped = exclusion_filter(batch, rulesets)
        verdicts: dict[str, Verdict] = {}
        files: dict[str, str] = {}  # By the path that phpmd is given.
        with tempfile.TemporaryDirectory(dir=_place_for_copies(batch, dropped)) as scratch:
            for number, file in enumerate(batch.files):
                path = realpath(batch.path(file))
                if reason := dropped(batch.tree.at_home(path)):
                    verdicts[file] = Skipped(reason)
                    continue
                if dropped(path) or MISREAD.search(path) or path in files:
                    copy = f"{realpath(scratch)}/{number}{os.path.splitext(path)[1]}"
                    path = shutil.copyfile(path, copy)
                if dropped(path) or MISREAD.search(path):
                    verdicts[file] = NoVerdict("phpmd can read neither its path nor a copy's")
                else:
                    files[path] = file
            if files:
                options = batch.settings.args[1:] if source == "args" else batch.settings.args
                verdicts |= _analyse(batch, files, (",".join(rulesets), *options))
        for file, verdict in verdicts.items():
            if isinstance(verdict, Clean | Finding):
                verdicts[file] = replace(verdict, metrics={"ruleset_source": source})
        return verdicts


def _page(code: str, rule: ElementTree.Element) -> str:
    parts = [f"# {code} (phpmd)", rule.findtext("{*}description", "").strip()]
    if example := rule.findtext("{*}example", "").strip():
        parts.append(f"```php\n{example}\n```")
    return "\n\n".join(parts)


def _rulesets(batch: Batch) -> tuple[str, list[str]]:
    """Return where the rulesets come from, and their names."""
    if (args := batch.settings.args) and not args[0].startswith("-"):
        return "args", args[0].split(",")
    *names, directory = batch.adapter.markers
    detected = sorted(f"{directory}/{path.name}" for path in (batch.cwd / directory).glob("*.xml"))
    if detected and batch.getenv("PHPMD_NO_AUTODETECT") in (None, "0"):
        return directory, detected
    return next(((name, [name]) for name in names if (batch.cwd / name).is_file()), ("", []))


def exclusion_filter(batch: Batch, rulesets: Sequence[str]) -> Callable[[str], str | None]:
    """Return a function that says why phpmd would drop an absolute path, if it would."""
    extensions = option(batch.settings.args, "--suffixes") or _SUFFIXES
    suffixes = tuple(f".{extension}" for extension in extensions.split(","))
    given = (option(batch.settings.args, "--exclude", "--ignore") or "").split(",")
    patterns = [*_ALWAYS_EXCLUDED, *filter(None, (*given, *_exclusions(batch, rulesets)))]

    def dropped(path: str) -> str | None:
        for pattern in patterns:
            if re.search(re.escape(pattern).replace(r"\*", ".*"), path, re.IGNORECASE):
                return f"phpmd excludes every absolute path that contains {pattern!r}"
        return None if path.endswith(suffixes) else "phpmd does not read files with this extension"

    return dropped


def _place_for_copies(batch: Batch, dropped: Callable[[str], str | None]) -> str:
    """Choose a directory. A ruleset that excludes the project's ``tmp`` excludes the system's."""
    place = realpath(tempfile.gettempdir())
    if dropped(f"{place}/0.php"):
        place = str(batch.cache_dir)
        os.makedirs(place, exist_ok=True)
    return place


def _exclusions(batch: Batch, rulesets: Sequence[str]) -> Iterator[str]:
    for name in rulesets:
        if (batch.cwd / name).is_file():
            try:
                ruleset = ElementTree.parse(batch.cwd / name)
            except ElementTree.ParseError as error:
                raise ToolFault(f"the phpmd ruleset {name} is not XML: {error}") from None
            yield from (pattern.text or "" for pattern in ruleset.iterfind("{*}exclude-pattern"))


def _analyse(batch: Batch, files: Mapping[str, str], args: Sequence[str]) -> dict[str, Verdict]:
    done = batch.run(",".join(files), "json", *args, ok=(0, 2, 3))
    report = batch.json(done)
    found = [
        diagnostic(files.get(entry["file"]) or batch.locate(entry["file"]), violation)
        for entry in report["files"]
        for violation in entry["violations"]
    ]
    found += [_unparsed(files, error["message"]) for error in report.get("errors", ())]
    if done.code and not found:
        raise ToolFault(f"phpmd reported nothing, but {done.describe()}")
    return batch.only(files.values()).judge(found, examined=(), otherwise=SILENT)


def diagnostic(file: str, entry: Mapping[str, Any]) -> Diagnostic:
    link = entry.get("externalInfoUrl") or ""
    return Diagnostic(
        msg=entry["description"],
        line=entry["beginLine"] or None,
        end_line=entry.get("endLine") or None,
        code=entry["rule"],
        file=file,
        see_also=link if link.startswith("http") else None,
    )


def _unparsed(files: Mapping[str, str], message: str) -> Diagnostic:
    """Make a finding of a parse error, whose message alone names the file."""
    path = max((path for path in files if path in message), key=len, default=None)
    if path is None:
        raise ToolFault(f"phpmd failed: {message}")
    line = re.search(r", line: (\d+)", message)
    msg = re.sub(rf"(?:, line: \d+, col: \d+)?,? (?:in )?file: {re.escape(path)}\.?", "", message)
    return Diagnostic(msg, int(line[1]) if line else None, code=SYNTAX, file=files[path])
