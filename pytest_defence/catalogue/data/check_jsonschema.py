"""check-jsonschema: each well-known file against its vendored schema, or all against the user's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import text_of
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.model import Diagnostic, Skipped, Verdict
from pytest_defence.tree.globs import Globs

# Where each service looks for its file. The first that matches is taken.
PLACES = {
    "github-workflows": "/.github/workflows/*.{yml,yaml}",
    "dependabot": "/.github/dependabot.{yml,yaml}",
    "readthedocs": ".readthedocs.{yml,yaml}",
    "github-actions": "/{,.github/actions/**/}action.{yml,yaml}",
    "github-issue-config": "/.github/ISSUE_TEMPLATE/config.{yml,yaml}",
    "github-issue-forms": "/.github/ISSUE_TEMPLATE/*.{yml,yaml}",
    "gitlab-ci": "*.gitlab-ci.{yml,yaml}",
    "azure-pipelines": "/{,.}azure-pipelines.{yml,yaml}",
    "bitbucket-pipelines": "bitbucket-pipelines.{yml,yaml}",
    "buildkite": "{/buildkite,**/.buildkite/pipeline}{,.*}.{yml,yaml,json}",
    "circle-ci": "/.circleci/config.{yml,yaml}",
    "cloudbuild": "/cloudbuild.{yml,yaml,json}",
    "codecov": "/{,.github/,dev/}{,.}codecov.{yml,yaml}",
    "compose-spec": "{,docker-}compose{,.*}.{yml,yaml}",
    "mergify": "/{.mergify,.mergify/config,.github/mergify}.yml",
    "renovate": "/{.renovaterc,{.renovaterc,{,.github/,.gitlab/}renovate}.{json,json5}}",
    "taskfile": "{T,t}askfile{,.dist}.{yml,yaml}",
    "travis": "/.travis.{yml,yaml}",
    "woodpecker-ci": "/.woodpecker{,/**/*}.{yml,yaml}",
}
_GLOBS = {schema: Globs((glob,)) for schema, glob in PLACES.items()}
_TRANSFORMED = ("azure-pipelines", "gitlab-ci")  # Their YAML has extensions that need undoing.
_NAMES_A_SCHEMA = re.compile(r"--(?:schemafile|builtin-schema|check-metaschema)(?:=.*)?")
_OPEN_ENDED = ("--schemafile", "--validator-class")
_REFERENCE = r"""\$ref["']?\s*:\s*["']?([^"'#\s,}]+)"""
_NO_JSON5 = Skipped("check-jsonschema needs the json5 package to read it", unavailable=True)
_TOO_OLD = Skipped("this check-jsonschema is too old to have its schema", unavailable=True)
_VERBOSITY = re.compile(r"-[qv]+|--quiet|--verbose")


class CheckJsonschema(Adapter):
    name = "check-jsonschema"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        if any(map(_NAMES_A_SCHEMA.fullmatch, batch.settings.args)):
            return _validated(batch, ())
        groups: dict[str | None, list[str]] = {}
        for file in batch.files:
            schema = next((name for name, globs in _GLOBS.items() if globs.matches(file)), None)
            groups.setdefault(schema, []).append(file)
        unknown = Skipped("no schema is known for this path. Name one in args, with --schemafile")
        verdicts: dict[str, Verdict] = dict.fromkeys(groups.pop(None, ()), unknown)
        for schema, files in groups.items():
            flags = [f"--builtin-schema=vendor.{schema}"]
            if schema in _TRANSFORMED:
                flags.append(f"--data-transform={schema}")
            verdicts |= _validated(batch.only(files), flags)
        return verdicts

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        """A user's schema may refer to any file or URL, and a validator class is code."""
        if any(arg.startswith(_OPEN_ENDED) for arg in batch.settings.args):
            yield UNKNOWN
            if config:
                names = re.findall(_REFERENCE, text_of(config))
                yield from (config.parent / name for name in names)


def _validated(batch: Batch, schema: Sequence[str]) -> dict[str, Verdict]:
    args = [arg for arg in batch.settings.args if not _VERBOSITY.fullmatch(arg)]
    done = batch.run(*schema, *args, "--output-format=json", "-vv", *batch.args, ok=(0, 1, 2))
    if schema and "Invalid value for '--builtin-schema'" in done.stderr:
        return dict.fromkeys(batch.files, _TOO_OLD)
    report = batch.json(done)
    found, unread = [], {}
    for error in report.get("parse_errors", ()):
        file = batch.locate(error["filename"])
        if "support is missing for json5" in error["message"]:
            unread[file] = _NO_JSON5
        else:
            found.append(Diagnostic("the file does not parse", code=SYNTAX, file=file))
    for error in report["errors"]:
        # Where no branch of a schema fits, the message is the whole value and says nothing more.
        best = error.get("best_deep_match") or error.get("best_match") or error
        message, file = f"{best['path']}: {best['message']}", batch.locate(error["filename"])
        found.append(Diagnostic(message, code=batch.settings.name, file=file))
    passed = report.get("checked_paths") or report.get("successes") or ()
    return batch.judge(found, examined=map(batch.locate, passed)) | unread
