"""An imported hook takes the files that pre-commit's own ``Classifier`` gives it."""

import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pre_commit.commands.run import Classifier

from pytest_defence.engine.request import Request
from pytest_defence.onboarding.proposal import propose
from pytest_defence.tree.disk import Disk
from pytest_defence.workspace import Workspace
from tests.onboarding.support import CODESPELL, HOOKS, RUFF
from tests.support import examples

pytestmark = pytest.mark.skipif(os.name == "nt", reason="it needs links and modes")

NAMES = ["a.py", "b.pyi", "c.PY", "d.pyw", "e.md", "f.pdf", "run", "Dockerfile.x", "g h.txt", "i.x"]
CONTENTS = [b"", b"x\n", b"#!/usr/bin/env python3\n", b"#!/bin/sh\n", b"\0\1"]
FILES = st.dictionaries(
    st.tuples(st.sampled_from(["", "src/", "src/a/", "docs/"]), st.sampled_from(NAMES)).map(
        "".join
    ),
    st.tuples(st.sampled_from(CONTENTS), st.sampled_from([0o644, 0o755, "link"])),
    min_size=6,
    max_size=14,
)
REGEXES = st.sampled_from(
    ["", "^$", r"\.py$", "^src/", "^a/|md$", "(^|/)run$", r"(?i)\.PY", "(?x)^( docs/ | a ) # c\n"]
)
TAGS = st.lists(
    st.sampled_from(["file", "symlink", "text", "python", "python3", "executable", "shell"]),
    max_size=2,
)
FILTERS = st.fixed_dictionaries(
    {},
    optional={"files": REGEXES, "exclude": REGEXES.filter(bool)}
    | dict.fromkeys(("types", "types_or", "exclude_types"), TAGS),
)
LOCAL = {"id": "mine", "name": "mine", "language": "system"}
# Each is a repository, a hook, and the filter of that hook's manifest.
KINDS = st.sampled_from(
    [
        ("local", LOCAL | {"entry": "true"}, {}),
        ("local", LOCAL | {"entry": "x", "language": "pygrep"}, {}),
        ("local", LOCAL | {"entry": "flake8"}, {}),
        (RUFF, {"id": "ruff-check"}, {"types_or": ["python", "pyi", "jupyter"]}),
        (CODESPELL, {"id": "codespell"}, {"types": ["text"]}),
        (HOOKS, {"id": "check-ast"}, {"types": ["python"]}),
        (HOOKS, {"id": "debug-statements"}, {"types": ["python"]}),
        (HOOKS, {"id": "end-of-file-fixer"}, {"types": ["text"]}),
    ]
)
DEFAULTS = {"files": "", "exclude": "^$", "types": ["file"], "types_or": [], "exclude_types": []}


def lay_out(root, files):
    (root / "target.py").touch()
    for name, (content, mode) in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if mode == "link":
            (root / name).symlink_to(root / "target.py")
        else:
            (root / name).write_bytes(content)
            (root / name).chmod(mode)


def classified(directory, top, hook):
    os.chdir(directory)
    names = [str(path) for path in Path().rglob("*") if not path.is_dir()]
    classifier = Classifier.from_config(names, top.get("files", ""), top.get("exclude", "^$"))
    return set(classifier.filenames_for_hook(SimpleNamespace(**DEFAULTS | hook)))


@settings(max_examples=examples(80), deadline=None, derandomize=True)
@given(
    files=FILES,
    kind=KINDS,
    filters=FILTERS,
    top=st.fixed_dictionaries({}, optional={"files": REGEXES, "exclude": REGEXES.filter(bool)}),
    prefix=st.sampled_from(["", "", "src/"]),
)
def test_no_hook_loses_or_gains_a_file(files, kind, filters, top, prefix):
    repo, hook, manifest = kind
    config = top | {"repos": [{"repo": repo, "rev": "v9.0.0", "hooks": [hook | filters]}]}
    start = Path.cwd()
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory).resolve()
        lay_out(root, files)
        (root / prefix).mkdir(exist_ok=True)
        (root / ".pre-commit-config.yaml").write_text("repos: []\n")
        (root / prefix / ".pre-commit-config.yaml").write_text(yaml.safe_dump(config))
        try:
            expected = {
                prefix + name for name in classified(root / prefix, top, manifest | filters)
            }
        finally:
            os.chdir(start)
        proposal = propose(Disk(root), agents=False, strict=True)
        (row,) = proposal.hooks
        assert (row.before, row.after) == (len(expected), len(expected))
        if row.fate == "bridge":  # A check of text cannot take a binary file or a link.
            assert repo == HOOKS
            return
        workspace = Workspace.of([proposal.draft.load()], Disk(root))
        plan = workspace.plan(workspace.tree, Request(root, select=(row.validator,)))
        assert {pair.path for pair in plan.pairs if pair.validator == row.validator} == expected


@settings(max_examples=examples(30), deadline=None, derandomize=True)
@given(files=FILES, kind=KINDS.filter(lambda kind: kind[0] != HOOKS), filters=FILTERS)
def test_no_hook_loses_or_gains_a_file_that_is_added_after_the_import(files, kind, filters):
    repo, hook, manifest = kind
    config = {"repos": [{"repo": repo, "rev": "v9.0.0", "hooks": [hook | filters]}]}
    start = Path.cwd()
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory).resolve()
        (root / ".pre-commit-config.yaml").write_text(yaml.safe_dump(config))
        proposal = propose(Disk(root), agents=False, strict=True)
        lay_out(root, files)
        try:
            expected = classified(root, {}, manifest | filters)
        finally:
            os.chdir(start)
        name = proposal.hooks[0].validator
        workspace = Workspace.of([proposal.draft.load()], Disk(root))
        plan = workspace.plan(workspace.tree, Request(root, select=(name,)))
        assert {pair.path for pair in plan.pairs if pair.validator == name} == expected
