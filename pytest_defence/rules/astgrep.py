"""Runs all the structural rules through the real ast-grep, in one run that parses each file once.

It is given copies. So it cannot pass a file over for its name, the project's own ast-grep config
has no say, and an ignore comment cannot silence a rule behind the record's back.
"""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import Diagnostic
from pytest_defence.rules.rule import Rule, Structure
from pytest_defence.text import tidy

# ast-grep takes most extensions as the name of their language.
_LANGUAGES = {"pyi": "py", "mjs": "js", "cjs": "js", "mts": "ts", "cts": "ts"}
_LANGUAGES |= {"sh": "bash", "h": "c", "hpp": "cpp", "htm": "html", "kts": "kt", "tf": "hcl"}
_ALIASES = {"python": "py", "javascript": "js", "jsx": "js", "typescript": "ts", "rust": "rs"}
_ALIASES |= {"golang": "go", "ruby": "rb", "kotlin": "kt", "csharp": "cs", "yaml": "yml"}
_REFUSAL = re.compile(r"Cannot parse rule \S*/rules/(\S+) \((.*?)\)\.yml(.*)", re.S)


class BadPattern(Exception):
    """ast-grep refused a rule, and so ran none."""

    def __init__(self, rule: Rule, language: str, cause: str) -> None:
        super().__init__(f"ast-grep cannot use the pattern of {rule.id} for {language}: {cause}")
        self.rule = rule


def program(batch: Batch) -> str:
    try:
        return batch.which("ast-grep")
    except NotInstalled as absence:
        raise NotInstalled(f"{absence}. Install it: pip install ast-grep-cli") from None


def scan(
    batch: Batch, texts: Mapping[str, str], rules: Mapping[str, Sequence[Rule]]
) -> Iterator[tuple[str, Diagnostic]]:
    """Yield each finding of the ``rules`` that apply to a file, with that file's name."""
    tool = program(batch)
    documents: dict[str, tuple[Rule, dict[str, object]]] = {}
    copies: dict[str, str] = {}
    globs: dict[str, list[str]] = {}
    wanted: set[tuple[str, str]] = set()
    for number, (file, applying) in enumerate(rules.items()):
        if not texts[file].strip():
            continue
        for rule in applying:
            assert isinstance(rule.detector, Structure)
            language = _language(rule.detector, file)
            pattern = globs.setdefault(language, [f"*.source{len(globs)}"])[0]
            copy, name = pattern.replace("*", str(number)), f"{rule.id} ({language})"
            copies[copy] = file
            wanted.add((copy, name))
            document = {"language": language, "rule": json.loads(rule.detector.rule)}
            documents[name] = rule, document
    if not copies:
        return
    with tempfile.TemporaryDirectory(prefix="defence-") as directory:
        for name, file in copies.items():
            text = texts[file].replace("ast-grep-ignore", "ast-grep-IGNORE")
            Path(directory, name).write_bytes(text.encode(errors="replace"))
        os.mkdir(f"{directory}/rules")
        for name, (_, document) in documents.items():
            path = Path(directory, "rules", f"{name.replace('/', '+')}.yml")
            path.write_bytes(json.dumps({"id": name, **document}, ensure_ascii=False).encode())
        config = {"ruleDirs": ["rules"], "languageGlobs": globs}
        Path(directory, "sgconfig.yml").write_text(json.dumps(config), "utf-8")
        flags = ("--config=sgconfig.yml", "--json=compact", "--inspect=entity")
        done = replace(batch, cwd=Path(directory)).run("scan", *flags, *copies, tool=tool, ok=None)
    if done.code:
        stderr = re.sub(r"(?m)^(?:sg|Help|See also): .*\n", "", done.stderr).replace(directory, "")
        if refusal := _REFUSAL.search(stderr):
            rule, _ = documents[f"{refusal[1].replace('+', '/')} ({refusal[2]})"]
            raise BadPattern(rule, refusal[2], tidy(refusal[3].rpartition("╰▻")[2]))
        raise ToolFault(f"ast-grep {done._replace(stderr=stderr).describe()}")
    examined = re.findall(r"entity\|file\|(\S+): .*appliedRuleCount=[1-9]", done.stderr)
    if missed := sorted(copies.keys() - examined):
        raise ToolFault(f"ast-grep did not examine {copies[missed[0]]}")
    for match in batch.json(done):
        file, (rule, _) = copies[match["file"]], documents[match["ruleId"]]
        if (match["file"], match["ruleId"]) in wanted:
            start, end = match["range"]["start"], match["range"]["end"]
            diagnostic = Diagnostic(rule.summary, start["line"] + 1, start["column"] + 1, rule.id)
            yield file, replace(diagnostic, end_line=end["line"] + 1, end_col=end["column"] + 1)


def _language(structure: Structure, file: str) -> str:
    name = (structure.language or os.path.splitext(file)[1][1:]).lower()
    if not name:
        raise ToolFault("a file has no extension, so its ast-grep rule needs a 'language' key")
    return _LANGUAGES.get(name) or _ALIASES.get(name, name)
