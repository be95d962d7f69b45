"""Files that are not what their names say: pointers, ciphertext, other scripts and templates.

Such a file is skipped. A skip is never cached, and a cached verdict is held to ``unless_template``
like any other, so none goes stale when a chart comes or goes.
"""

from __future__ import annotations

import contextlib
import os
import re
import warnings
from collections.abc import Sequence

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.parser import Parser
from pytest_defence.catalogue import is_parse_failure
from pytest_defence.config.settings import Settings
from pytest_defence.engine.validators import Validator
from pytest_defence.model import (
    Clean,
    Diagnostic,
    Finding,
    NoVerdict,
    Result,
    Skipped,
    diagnostics_of,
)
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.types import interpreter_in

CHART = "Chart.yaml"
"""It makes Helm templates of the files in the ``templates`` beside it."""
TEMPLATES = "templates/"
"""Only in a path that holds this can a pass turn out to be a template's."""
RUBY_MARKERS = ("Gemfile", "gems.rb", "Rakefile", "metadata.rb", "Berksfile", "Policyfile.rb")
"""They mark the top of a Ruby or Chef project, whose tools read the YAML there through ERB."""
_HEAD_BYTES = 512
_STAND_INS = {
    rb"version https://git-lfs\.github\.com/spec/v1\s+(?:ext-.*\s+)*oid sha256:[0-9a-f]+\s+"
    rb"size \d+\s*\Z": "a git-LFS pointer, not the file itself: run `git lfs pull`",
    rb"\0GITCRYPT\0": "encrypted by git-crypt",
    rb"\$ANSIBLE_VAULT;\d.*\s+[0-9a-f\s]+\Z": "encrypted by ansible-vault",
    rb"age-encryption\.org/v1\n-> |-----BEGIN AGE ENCRYPTED FILE-----\s": "encrypted by age",
    rb"-----BEGIN PGP MESSAGE-----\s": "encrypted by PGP",
}
# sops keeps the shape of JSON and YAML, and wraps a format that it does not know in JSON.
_SOPS = rb'\{\s*"data":\s*"ENC\[AES256_GCM,'
_FIRST_BYTES = (b"version ", b"\0", b"$", b"age-", b"-----")
_SCRIPTS = {"python": ".py", "ruby": ".rb", "perl": ".pl", "node": ".js", "php": ".php"}
_SCRIPTS |= dict.fromkeys(("sh", "bash", "dash", "ksh", "zsh"), ".sh")

# ${{ }} is GitHub's and Azure's own syntax, and ${# the shell's.
_BRACES = r"(?<!\$)\{\{(?:(?!\{\{).){1,2000}?\}\}"
_STATEMENT = r"\{%[-+]?\s*[a-z](?:(?!\{%).){1,2000}?%\}|(?<!\$)\{#(?:(?!\{#).){1,2000}?#\}"
_JINJA = r"(?=\{\{-?\s*(?!end\b|else\b)[A-Za-z_]\w*(?:[.(\[]|\s*(?:\||-?\}\})))" + _BRACES
_ERB = r"<%(?:(?!<%).){1,2000}?%>"
_LOGIC = r"\{[%#]|<%[^=]"
_TAG_IN_NAME = r"\{\{.+\}\}|\{%.+%\}"
_TEMPLATE = "{} template, which cannot be checked until it is rendered"
_RENDERED = (
    # Where a renderer looks, the tags that it reads, and what that makes a file.
    (_TAG_IN_NAME, f"{_BRACES}|{_STATEMENT}", "a Jinja"),
    (r"/templates/|/hooks/\w+_gen_project\.|/meta\.yaml$", f"{_JINJA}|{_STATEMENT}", "a Jinja"),
    (r"/templates/|/(?:config/.+|fixtures/.+|database|cucumber)\.ya?ml$", _ERB, "an ERB"),
    (r"/helmfile(?:\.d/.+)?\.ya?ml$", _BRACES, "a Go"),
    (r"\.(?:j2|jinja2?|erb|(?:go)?tmpl|tpl|template)\.\w+$", f"{_BRACES}|{_STATEMENT}|{_ERB}", "a"),
)


def declined(batch: Batch) -> dict[str, Skipped]:
    """Return a skip for each file that the tool need not be given."""
    if not _reads_a_format(batch.adapter, batch.settings):
        return {}
    skips = {}
    for file in batch.files:
        if reason := _reason_from_head(batch, file):
            skips[file] = Skipped(reason, disguised=True)
        elif reason := helm_template_reason(batch.tree, file):
            skips[file] = Skipped(reason)
    return skips


def unless_template(result: Result, validator: Validator) -> Result:
    """Replace a verdict with a skip if it says only that a template is not rendered yet.

    Content alone never makes a template, or an edit could hide any error behind a tag.
    """
    file, verdict = result.pair.path, result.verdict
    if isinstance(verdict, Clean) and TEMPLATES not in file:
        return result
    # A parser may have taken the tags for syntax that is too new for it.
    if isinstance(verdict, Skipped) and not (
        verdict.unavailable and isinstance(validator.adapter, Parser)
    ):
        return result
    if result.resolved_to or not _reads_a_format(validator.adapter, validator.settings):
        return result
    if reason := helm_template_reason(validator.tree, file):
        return result._replace(verdict=Skipped(reason))
    diagnostics = verdict.diagnostics if isinstance(verdict, Finding) else ()
    if not re.search(_TAG_IN_NAME, file):  # Ordinary code lives in the other places too.
        diagnostics = tuple(
            diagnostic
            for diagnostic in diagnostics
            if validator.syntax or is_parse_failure(diagnostic, validator.adapter)
        )
    if not (
        diagnostics or (isinstance(verdict, NoVerdict | Skipped) and re.search(_TAG_IN_NAME, file))
    ):
        return result
    for place, tags, kind in _RENDERED:
        if re.search(place, f"/{file}") and _is_to_blame(tags, file, diagnostics, validator):
            return result._replace(verdict=Skipped(_TEMPLATE.format(kind)))
    if _is_ruby_config(validator.tree, file) and _is_to_blame(_ERB, file, diagnostics, validator):
        return result._replace(verdict=Skipped(_TEMPLATE.format("an ERB")))
    return result


def _is_ruby_config(tree: Tree, file: str) -> bool:
    """Return whether a file is YAML at the top of a Ruby or Chef project."""
    if not file.endswith((".yml", ".yaml")):
        return False
    directory = file[: file.rfind("/") + 1]
    return any(tree.exists(directory + name) for name in RUBY_MARKERS)


def _reads_a_format(adapter: Adapter, settings: Settings) -> bool:
    """Return whether the tool expects a format. A scanner, rule or command takes any file."""
    return bool(settings.syntax or adapter.match not in ("*", ())) and not adapter.finds_secrets


def _reason_from_head(batch: Batch, file: str) -> str | None:
    """Return a reason to skip a file, if its first bytes show that it is something else."""
    try:
        head = batch.tree.head(file, _HEAD_BYTES)
    except OSError:
        return None  # The adapter will say so.
    if head.startswith(_FIRST_BYTES):
        return next((reason for start, reason in _STAND_INS.items() if re.match(start, head)), None)
    if head.startswith(b"{") and not file.endswith((".json", ".yaml", ".yml")):
        return "encrypted by sops" if re.match(_SOPS, head) else None
    if not head.startswith(b"#!"):
        return None
    interpreter, extension = interpreter_in(head), os.path.splitext(file)[1]
    real_extension = _SCRIPTS.get(interpreter or "", extension)
    if real_extension == extension or extension not in _SCRIPTS.values():
        return None
    if real_extension == ".sh" and re.search(
        rb"\bexec\b.*\$0", head
    ):  # It starts itself in its language.
        return None
    is_matched = Globs(batch.adapter.match).matches(file.removesuffix(extension) + real_extension)
    return None if is_matched else f"its shebang makes it a {interpreter} script"


def helm_template_reason(tree: Tree, file: str) -> str | None:
    """Return a reason to skip a file, if it is a template in a Helm chart."""
    if TEMPLATES not in file:
        return None
    charts = (file[: found.start()] for found in re.finditer(r"(?<![^/])templates/", file))
    if not any(tree.exists(chart + CHART) for chart in charts):
        return None
    return _TEMPLATE.format("a Helm") if re.search(_BRACES, tree.text_if_any(file), re.S) else None


def _is_to_blame(
    tags: str, file: str, diagnostics: Sequence[Diagnostic], validator: Validator
) -> bool:
    """Return whether a tag could have caused the diagnostics. One in a string or comment cannot."""
    text = re.sub(r"\r\n?", "\n", validator.tree.text_if_any(file))
    parser = validator.adapter if isinstance(validator.adapter, Parser) else None
    # A statement, or a tag that starts a line, can upset any line. A value only upsets its own.
    may_reach_far = parser or re.search(_TAG_IN_NAME, file)
    lines, line, start = {diagnostic.line for diagnostic in diagnostics}, 1, 0
    for tag in re.finditer(tags, text, re.DOTALL):
        line, start = line + text.count("\n", start, tag.start()), tag.start()
        before = text[text.rfind("\n", 0, start) + 1 : start]
        reaches_far = may_reach_far and (re.match(_LOGIC, tag[0]) or not before.strip())
        if reaches_far or not any(lines) or lines & {*range(line, line + tag[0].count("\n") + 1)}:
            if not parser:
                return True
            return _parse_errors(parser, text, file) != _parse_errors(
                parser, _blanked(tags, text), file
            )
    return False


def _blanked(tags: str, text: str) -> str:
    """Return the text with a word in place of each value tag, and spaces for each statement."""
    return re.sub(
        tags,
        lambda tag: re.sub(".", " " if re.match(_LOGIC, tag[0]) else "x", tag[0]),
        text,
        flags=re.S,
    )


def _parse_errors(parser: Parser, text: str, file: str) -> list[object]:
    with warnings.catch_warnings(), contextlib.suppress(UnicodeError, RecursionError, MemoryError):
        warnings.simplefilter("ignore")
        return [(d.line, d.col, d.msg) for d in diagnostics_of(parser.parse(text.encode(), file))]
    return []
