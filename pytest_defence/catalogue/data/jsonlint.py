"""JSON, with comments and trailing commas in the files whose readers allow them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from pytest_defence.adapters.parser import (
    CLEAN,
    SYNTAX,
    Parser,
    duplicate,
    not_utf8,
    of_type,
    problem,
    verdict_of,
)
from pytest_defence.model import Diagnostic, Verdict
from pytest_defence.text import decode, position, without_json_comments
from pytest_defence.tree.globs import Globs

_WITH_COMMENTS = Globs(
    (
        "*.{jsonc,code-workspace}",
        "{,*.}{ts,js}config{,.*,-*}.json",
        "{,.}devcontainer{,-feature}.json",
        "**/{.vscode,.zed}/*.json",
        "{.eslintrc,.babelrc,.oxlintrc,.markdownlint,tslint,typedoc,turbo,deno,nx}.json",
        "{api-extractor,language-configuration,pyrightconfig,launchSettings}.json",
        "{cspell,.cspell,dprint,global,renovate,rush,tsdoc}.json",
        "{appsettings{,.*},bundleconfig,compilerconfig,libman,ocelot{,.*}}.json",
        "**/.template.config/*.json",
        ".jshintrc",
    )
)
_TOKEN = r'(?P<string>"(?:[^"\\]|\\.)*")(?P<key>\s*:)?|[{}]|(?P<constant>NaN|-?Infinity)'
_COMMENT_KEY = "//"  # npm's convention for comments, which may repeat.


class JsonLint(Parser):
    name = "jsonlint"
    # Babel reads JSON5, and CSSLint also a list of options.
    match = of_type("json", "jsonc", "code-workspace", but=(".babelrc", ".csslintrc"))

    def parse(self, data: bytes, file: str) -> Verdict:
        return self.parse_as("jsonc" if _WITH_COMMENTS.matches(file) else "json", data, file)

    def parse_as(self, dialect: str, data: bytes, file: str) -> Verdict:
        if wide := not_utf8(data, "JSON"):
            return wide
        text = re.sub(r"\r(?!\n)", "\n", decode(data))  # A lone CR ends a line, and a comment.
        if dialect == "jsonc":
            text = without_json_comments(text)
            if not text.strip():
                return CLEAN
        suspects: list[object] = []

        def note_repeats(pairs: list[tuple[str, object]]) -> None:
            if len(dict(pairs)) < len(pairs):
                suspects.append(pairs)

        try:
            json.loads(
                text,
                object_pairs_hook=note_repeats,
                parse_constant=suspects.append,
                parse_int=len,  # Python refuses to convert very long integers; JSON allows them.
            )
        except json.JSONDecodeError as error:
            return problem(_cause(error), *position(text, error.pos))
        diagnostics = _locate(text) if suspects else ()
        if file.endswith(".ipynb"):  # Jupyter uses Python's json, so an output may hold NaN.
            return verdict_of(diagnostic for diagnostic in diagnostics if diagnostic.code != SYNTAX)
        return verdict_of(diagnostics)


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos], error.doc[error.pos :]
    if after.startswith(("//", "/*")) and error.msg.startswith(("Expecting", "Extra")):
        return "a comment, which this JSON file may not have"
    if after.startswith(("]", "}")) and before.rstrip().endswith(","):
        return "a trailing comma, which this JSON file may not have"
    return error.msg.removesuffix(" at") if error.doc.strip() else "the file holds no JSON value"


def _locate(text: str) -> Iterator[Diagnostic]:
    """Place the repeated keys and the constants that Python takes but JSON does not have."""
    objects: list[dict[str, int]] = []
    line, line_start, seen_up_to = 1, 0, 0
    for token in re.finditer(_TOKEN, text):
        line += text.count("\n", seen_up_to, token.start())
        line_start = text.rfind("\n", seen_up_to, token.start()) + 1 or line_start
        seen_up_to = token.start()
        col = token.start() - line_start + 1
        if token[0] == "{":
            objects.append({})
        elif token[0] == "}":
            objects.pop()
        elif token["constant"]:
            yield Diagnostic(f"{token[0]} is not a JSON value", line, col, SYNTAX)
        elif token["key"]:
            key = json.loads(token["string"])
            if key in objects[-1] and key != _COMMENT_KEY:
                yield duplicate(key, line, col, objects[-1][key])
            objects[-1].setdefault(key, line)
