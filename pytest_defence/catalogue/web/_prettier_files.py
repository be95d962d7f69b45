"""Finds the files that ``prettier .`` formats, beyond those with a common extension."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option, parse_data, text_in_tree
from pytest_defence.catalogue.web._globs_in_code import computed
from pytest_defence.errors import NotInstalled
from pytest_defence.system.paths import relpath
from pytest_defence.tree.globs import Globs

# From `prettier --support-info`, as far as the oldest and the newest release agree.
_RARE_EXTENSIONS = """
    wxss js.flow hta html.hl inc xht xhtml _js bones es es6 gs jake javascript jsb jscad jsfl jslib
    jsm jspre jss njs pac sjs ssjs xsjs xsjslib wxs 4DForm 4DProject avsc geojson gltf har ice
    JSON-tmLanguage mcmeta tfstate tfstate.backup topojson webapp webmanifest yy yyp code-snippets
    sublime-build sublime-commands sublime-completions sublime-keymap sublime-macro sublime-menu
    sublime-mousemap sublime-project sublime-settings sublime-theme sublime-workspace
    sublime_metrics sublime_session importmap livemd mdown mdwn mkd mkdn mkdown ronn scd workbook
    mir reek rviz sublime-syntax syntax yaml-tmlanguage yaml.sed yml.mysql
"""
_NAMES = """
    Jakefile .arcconfig .auto-changelog .c8rc .htmlhintrc .imgbotconfig .nycrc .tern-config
    .tern-project .watchmanconfig .babelrc .jscsrc .jshintrc .jslintrc .swcrc contents.lr README
    .clang-format .clang-tidy .gemrc CITATION.cff glide.lock .prettierrc .stylelintrc .lintstagedrc
"""
_ENDINGS = (
    *(f".{extension}" for extension in _RARE_EXTENSIONS.split()),
    *(f"/{name}" for name in _NAMES.split()),
)
_OVERRIDE_IN_CODE = re.compile(
    r"""\bfiles["']?\s*:\s*(\[[^\]]*\]|"[^"]*"|'[^']*')(?:(?!\bfiles\b).)*?\bparser\b""", re.S
)


def uncommon(batch: Batch) -> list[str]:
    """Return the files with a rare name that Prettier knows, or that an override gives a parser."""
    rare = [file for file in batch.files if f"/{file}".endswith(_ENDINGS)]
    overridden = list(_overridden(batch))
    return rare if not overridden or _walks_by_extension(batch) else [*rare, *overridden]


def _overridden(batch: Batch) -> Iterator[str]:
    args = batch.settings.args
    if "--no-config" in args:
        return
    named = option(args, "--config")
    names = [
        name for name in batch.adapter.config_files if re.match(r"\.prettierrc|prettier", name)
    ]

    @cache
    def nearest(directory: str) -> tuple[Path, list[tuple[Globs, Globs]]]:
        paths = (f"{directory}/{name}" for name in ("package.json", "package.yaml", *names))
        configs = [batch.cwd / named] if named else map(Path, filter(batch.tree.exists, paths))
        for config in configs:
            if (overrides := _overrides(config, text_in_tree(batch, config))) is not None:
                return config.parent, overrides
        if "/" not in directory or batch.tree.exists(f"{directory}/.git"):
            return batch.root, []
        return nearest(directory.rpartition("/")[0])

    usual = Globs(batch.adapter.match)
    by_directory: dict[str, list[str]] = {}
    for file in batch.files:
        if not usual.matches(file):
            by_directory.setdefault(file.rpartition("/")[0], []).append(file)
    for directory, files in by_directory.items():
        base, overrides = nearest(batch.path(directory))
        if not overrides:
            continue
        for file in files:
            path = relpath(batch.path(file), base)
            if any(wanted.matches(path) and not left.matches(path) for wanted, left in overrides):
                yield file


def _overrides(config: Path, text: str) -> list[tuple[Globs, Globs]] | None:
    """Return the files and exceptions of each override that sets a parser, if this is a config."""
    is_manifest = config.stem == "package"
    if not text or (is_manifest and "prettier" not in text):
        return None
    if not is_manifest and "parser" not in text:
        return []
    if re.search(r"\.(?:[cm]?[jt]s|json5)$", config.name):
        lists = (re.findall(r"""["']([^"']+)["']""", f) for f in _OVERRIDE_IN_CODE.findall(text))
        return [(Globs(globs), Globs()) for globs in (*lists, computed(text))]
    settings: Any = parse_data(text, config.suffix)
    if is_manifest and isinstance(settings, dict) and not (settings := settings.get("prettier")):
        return None
    with contextlib.suppress(LookupError, TypeError, AttributeError, re.error):
        return [
            (Globs(override["files"]), Globs(override.get("excludeFiles", ())))
            for override in settings["overrides"]
            if "parser" in override.get("options", {})
        ]
    return []


def _walks_by_extension(batch: Batch) -> bool:
    """Tell whether this is Prettier 2, whose walk finds only the names that it knows itself."""
    with contextlib.suppress(NotInstalled, OSError, ValueError, LookupError):
        for directory in Path(batch.which()).resolve().parents:
            if directory.name == "prettier":
                manifest = json.loads((directory / "package.json").read_bytes())
                return str(manifest["version"]).startswith("2.")
    return False
