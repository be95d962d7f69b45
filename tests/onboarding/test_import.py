"""``defence init`` in a project that uses pre-commit."""

import json
import sys
import textwrap

import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.adapters.base import parse_version
from pytest_defence.onboarding.draft import Draft, Section
from pytest_defence.onboarding.manifests import catalogue, hook_table, other_hooks
from tests.onboarding.support import HOOKS, MYPY, PRETTIER, RUFF, findings, hooked, local, proposed
from tests.rules.support import ADOPT
from tests.support import need

EVERY_FILE = {"match": "*", "types": ["file"]}
RUFF_TYPES = EVERY_FILE | {"types_or": ["python", "pyi", "jupyter"]}


def test_every_hook_gets_a_row_in_order_and_a_dry_run_writes_nothing(box):
    hooked(
        box,
        ("meta", "", {"id": "check-hooks-apply"}),
        (HOOKS, "v6.0.0", {"id": "check-yaml"}, {"id": "fix-encoding-pragma"}),
        local(entry="./check.sh"),
        local(entry="./check.sh", stages=["post-merge"]),
        local(entry="check", language="golang"),
        ("https://example.invalid/other/hooks", "v1.0", {"id": "ruff"}),
        (RUFF, "v0.0.270", {"id": "ruff"}),
    )
    _, rows = proposed(box)
    fates = ["dropped", "native", "bridge", "command", "dropped", "bridge", "bridge", "bridge"]
    assert [row["as"] for row in rows] == fates
    assert all(row["reason"] for row in rows)
    assert rows[1] == {
        "repo": HOOKS,
        "id": "check-yaml",
        "as": "native",
        "reason": "as yaml-check; unlike the hook, it passes several documents and unknown tags",
        "validator": "yaml-check",
        "files": {"before": 1, "after": 1},
    }
    assert [path.name for path in box.root.iterdir()] == [".pre-commit-config.yaml"]


@pytest.mark.parametrize(
    ("repo", "name", "keys"),
    [
        (
            (
                RUFF,
                "v0.9.1",
                {"id": "ruff", "args": ["--fix", "--select", "I"], "stages": ["manual"]},
            ),
            "ruff",
            {"packages": ["ruff==0.9.1"], "args": ["--select", "I"], "opt_in": True} | RUFF_TYPES,
        ),
        (
            (
                "https://github.com/rbubley/mirrors-prettier",
                "v3.1.0",
                {
                    "id": "prettier",
                    "args": ["-w", "--tab-width", 2],
                    "additional_dependencies": ["x@1"],
                },
            ),
            "prettier-check",
            {"packages": ["npm:prettier@3.1.0", "npm:x@1"], "args": ["--tab-width", "2"]}
            | {"match": "*", "types": ["file", "text"]},
        ),
        (
            (
                "https://github.com/henryiii/validate-pyproject-schema-store",
                "2026.05.28",
                {"id": "validate-pyproject"},
            ),
            "validate-pyproject",
            {
                "packages": ["validate-pyproject-schema-store[all]==2026.05.28"],
                "match": "re:^pyproject.toml$",
                "types": ["file"],
            },
        ),
        (
            local(entry="uv run --frozen ruff format --force-exclude", exclude="^old/"),
            "ruff-format",
            EVERY_FILE | {"exclude": "re:^old/"},
        ),
        (
            local(entry="mypy --strict src", pass_filenames=False, files="x"),
            "mypy",
            {"args": ["--strict"], "include": "/src", "timeout": 600},
        ),
        (local(entry="shfmt -i 2 -w"), "shfmt", {"args": ["-i", "2"]} | EVERY_FILE),
        (
            ("https://github.com/google/yamlfmt", "v0.21.0", {"id": "yamlfmt"}),
            "yamlfmt",
            {"packages": ["conda:yamlfmt=0.21.0"], "match": "*", "types": ["file", "yaml"]},
        ),
        (
            (HOOKS, "v6.0.0", {"id": "check-added-large-files", "args": ["--maxkb", "9"]}),
            "hygiene",
            {"checks": ["large-file"], "options": {"large-file": {"max_kb": 9}}},
        ),
    ],
    ids=[
        "pin and fix",
        "npm",
        "tags",
        "wrapper",
        "own paths",
        "short flags",
        "conda",
        "small check",
    ],
)
def test_a_hook_s_keys_carry_over(box, repo, name, keys):
    assert proposed(hooked(box.write({"src/a.py": ""}), repo))[0] == {name: keys}


@pytest.mark.parametrize(
    ("repo", "args"),
    [
        ((MYPY, "v1.15.0", {"id": "mypy"}), ["--ignore-missing-imports", "--scripts-are-modules"]),
        ((MYPY, "v1.15.0", {"id": "mypy", "args": []}), None),
        (
            local(entry="mypy --txt-report out --html-report=out --warn-return-any"),
            ["--warn-return-any"],
        ),
        (local(entry="ruff check --color always --preview"), ["--preview"]),
        (
            (
                "https://github.com/astral-sh/ty-pre-commit",
                "v0.0.80",
                {"id": "ty", "args": ["--frozen"]},
            ),
            None,
        ),
    ],
    ids=["the manifest's", "none", "reports", "colour", "uv's"],
)
def test_only_arguments_that_bear_on_the_verdict_are_kept(box, repo, args):
    (keys,) = proposed(hooked(box, repo))[0].values()
    assert keys.get("args") == args


@pytest.mark.parametrize(
    ("repo", "rev", "hook", "keys"),
    [
        (
            "validate-pyproject",
            "v0.25",
            {"id": "validate-pyproject"},
            {"match": "re:^pyproject.toml$", "types": ["file"]},
        ),
        ("validate-pyproject", "v0.25", {"id": "validate-pyproject", "files": ""}, EVERY_FILE),
        (
            "ruff-pre-commit",
            "v0.5.0",
            {"id": "ruff-format"},
            EVERY_FILE | {"types_or": ["python", "pyi"]},
        ),
        ("ruff-pre-commit", "a" * 40, {"id": "ruff-format"}, RUFF_TYPES),
        ("djLint", "v1.36.4", {"id": "djlint"}, {"match": "*", "types": ["file", "html"]}),
        ("uv-pre-commit", "0.9.0", {"id": "uv-lock"}, {"include": "/uv.lock"}),
        (
            "uv-pre-commit",
            "0.9.0",
            {"id": "uv-lock", "args": ["--project", "api"]},
            {"include": "/api/uv.lock"},
        ),
    ],
)
def test_a_hook_takes_no_more_files_than_its_manifest_gives_it(box, repo, rev, hook, keys):
    (written,) = proposed(hooked(box, (f"https://example.invalid/{repo}", rev, hook)))[0].values()
    assert {key: value for key, value in written.items() if key != "packages"} == keys


def test_a_hook_that_never_fails_is_not_replaced_by_one_that_does(box):
    lenient = {"id": "ruff", "args": ["--exit-zero"]}
    _, rows = proposed(hooked(box, (RUFF, "v0.9.1", lenient), local(entry="flake8 --exit-zero")))
    assert [row["as"] for row in rows] == ["bridge", "command"]
    assert "--exit-zero" in rows[0]["reason"]


@pytest.mark.parametrize(("given", "pin"), [([], "3"), (["prettier@3.3.3"], "3.3.3")])
def test_a_preview_of_prettier_4_is_pinned_as_the_version_that_it_formats_with(box, given, pin):
    hook = {"id": "prettier", "additional_dependencies": given}
    validators, _ = proposed(hooked(box, (PRETTIER, "v4.0.0-alpha.8", hook)))
    assert validators["prettier-check"]["packages"] == [f"npm:prettier@{pin}"]


def test_a_language_version_is_imported_or_owned_up_to(box):
    ours = f"python3.{sys.version_info.minor}"
    hooked(
        box,
        (MYPY, "v1.15.0", {"id": "mypy"}, {"id": "mypy", "language_version": "3.99"}),
        (PRETTIER, "v3.1.0", {"id": "prettier"}),
        default_language_version={"python": ours, "node": "18.1.0"},
    )
    validators, rows = proposed(box)
    assert [each.get("env") for each in validators.values()] == [
        {"DEFENCE_PYTHON": ours},
        None,
        None,
    ]
    assert [row["reason"].partition("; ")[2] for row in rows] == [
        "",
        "its language_version, 3.99, is not imported, as python3.99 is not installed",
        "its language_version, 18.1.0, is not imported",
    ]


@pytest.mark.catalogue
def test_the_files_that_init_writes_do_not_turn_the_project_red(box):
    need("mdformat", "taplo", "codespell")
    hooked(
        box,
        local(entry="mdformat --wrap 40", types=["markdown"]),
        local(entry="taplo fmt --option compact_entries=true", types=["toml"]),
        local(entry="codespell --builtin clear,en-GB_to_en-US"),
        local(entry="WIP", language="pygrep", exclude="pre-commit"),
    ).write({"a.txt": "Fine.\n"})
    assert "AGENTS.md holds text that we write" in box.defence("init", "--agents").stdout
    assert box.check("--require", "*").code == 0
    box.write({"a.md": "*  WIP\n", "a.toml": "a = 1\n"})
    assert findings(box) == {"a.md::mdformat", "a.md::mine", "a.toml::taplo"}


@pytest.mark.catalogue
def test_the_adoption_that_init_suggests_leaves_the_project_green(box):
    need("ruff", "codespell")
    speller = local(entry="codespell --builtin clear,en-GB_to_en-US")
    hooked(box, speller, local(entry="ruff check", types=["python"]))
    box.write({"a.py": "import os  # noqa: F401\n"})
    assert "defence-record.toml holds text that we write" in box.defence("init", "--strict").stdout
    assert box.defence(*ADOPT).returncode == 0
    assert box.check("--require", "*").code == 0


def test_a_check_that_finds_more_than_its_hook_starts_from_a_baseline(box):
    pygrep = "https://github.com/pre-commit/pygrep-hooks"
    hooked(
        box,
        (pygrep, "v1.10.0", {"id": "rst-backticks"}),
        (HOOKS, "v6.0.0", {"id": "trailing-whitespace"}),
    )
    assert "such as old.rst" in box.write({"old.rst": "(`a`)\n"}).defence("init").stdout
    assert box.check().code == 0
    checked = box.write({"old.rst": "(`a`) \n", "new.rst": "(`a`)\n"}).check()
    assert checked.statuses(".rst::hygiene") == dict.fromkeys(
        ("new.rst::hygiene", "old.rst::hygiene"), "finding"
    )


def test_a_frozen_rev_is_read_from_its_comment_and_a_bare_one_is_owned_up_to(box):
    repo = f"- repo: {RUFF}\n  rev: {'a' * 40}  # frozen: v0.9.1\n"
    text = f"repos:\n{repo}  hooks: [{{id: ruff-format}}]\n"
    validators, _ = proposed(box.write({".pre-commit-config.yaml": text}))
    assert validators["ruff-format"] == {"packages": ["ruff==0.9.1"]} | RUFF_TYPES
    _, (row,) = proposed(box.write({".pre-commit-config.yaml": text.replace("# frozen", "#")}))
    assert "names no version" in row["reason"]


def test_a_version_that_the_lock_file_has_is_not_pinned_twice_and_sync_installs_it(
    box, monkeypatch
):
    lock = '[[package]]\nname = "pyupgrade"\nversion = "3.19.0"\n'
    repo = "https://github.com/asottile/pyupgrade"
    box.write({"uv.lock": lock, "a.py": "set([1])\n"})
    assert (
        "packages" in proposed(hooked(box, (repo, "v3.18.0", {"id": "pyupgrade"})))[0]["pyupgrade"]
    )
    hooked(box, (repo, "v3.19.0", {"id": "pyupgrade"}))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert "defence sync" in box.defence("init").stdout
    assert "packages" not in (box.root / "defence.toml").read_text()
    assert "defence sync" in box.check().reason("a.py::pyupgrade")
    assert "pyupgrade==3.19.0" in box.defence("sync").stdout
    assert box.check().statuses("pyupgrade") == {"a.py::pyupgrade": "finding"}


@pytest.mark.catalogue
def test_the_same_files_are_checked_and_a_green_project_stays_green(box):
    need("ruff", "codespell")
    hooked(
        box,
        (HOOKS, "v6.0.0", {"id": "trailing-whitespace", "exclude": r"\.patch$"}),
        (HOOKS, "v6.0.0", {"id": "check-json", "files": "^data/"}),
        local(entry="codespell", types_or=["markdown"], exclude_types=["executable"]),
        local(id="no-wip", language="pygrep", entry="wip", args=["-i"], types=["python"]),
        local(id="no-rej", language="fail", entry="Remove it.", files=r"\.rej$"),
        local(id="relative", language="script", entry="tools/named", files="^data/"),
        files="(?x) ^(data|src|docs|tools)/  # Not the rest.\n",
        exclude="^src/vendored/",
    )
    green = {
        "src/a.py": "import os  # noqa\n",
        "src/a.patch": "x \n",
        "src/vendored/b.py": "wip( \n",
        "src/sample.json": "{\n",
        "src/sample.yaml": "a: [\n",
        "docs/a.md": "Fine.\n",
        "docs/a.txt": "teh WIP\n",
        "data/a.json": "{}\n",
        "other/a.json": "{ \n",
        "tools/named": '#!/bin/sh\n[ "$1" = data/a.json ] && ! grep -q 1 "$1"\n',
        "ruff.toml": "",
    }
    (box.write(green).root / "tools/named").chmod(0o755)
    before = (box.root / ".pre-commit-config.yaml").read_bytes()
    assert "src/sample.yaml" in box.commit().defence("init").stdout
    assert box.pytest("--defence-only", "--defence-require", "*").returncode == 0
    assert (box.root / ".pre-commit-config.yaml").read_bytes() == before
    box.write(
        {"src/a.py": "WIP = 1 \n", "docs/a.md": "teh\n", "data/a.json": "{1\n", "src/a.rej": ""}
    )
    assert {pair for pair, status in box.check().statuses().items() if status == "finding"} == {
        "src/a.py::hygiene",
        "src/a.py::no-wip",
        "docs/a.md::codespell",
        "data/a.json::jsonlint",
        "data/a.json::relative",
        "src/a.rej::no-rej",
    }


@pytest.mark.catalogue
def test_a_hook_that_hands_a_tool_more_than_its_usual_files_still_does(box):
    need("flake8")
    hooked(box, local(entry="flake8", files=r"\.(py|pyw)$")).write({"a.pyw": "import os\n"})
    box.defence("init")
    assert box.check().statuses("flake8") == {"a.pyw::flake8": "finding"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repos: [", "not valid YAML"),
        ("- a", "must be a mapping"),
        ("repos: [{repo: local, hooks: [{name: x}]}]", "repos[1].hooks[1].id: is required"),
        ("repos: [{repo: local, hooks: [{id: x, files: '('}]}]", "files: not a valid regular"),
    ],
)
def test_a_broken_config_is_named_and_nothing_is_written(box, text, message):
    done = box.write({".pre-commit-config.yaml": text}).defence("init")
    assert (done.returncode, message in done.stderr) == (2, True)
    assert not (box.root / "defence.toml").exists()


def test_a_config_as_windows_saves_it_imports_the_same(box):
    text = textwrap.dedent(f"""\
        repos:
          - repo: {HOOKS}
            rev: v6.0.0
            hooks:
              - id: end-of-file-fixer
                exclude: |
                  (?x)^(
                    café/
                  )
    """)
    clean = proposed(box.write({".pre-commit-config.yaml": text}))
    for encoding in ("utf-8-sig", "utf-16"):
        saved = text.replace("\n", "\r\n").encode(encoding)
        assert proposed(box.write({".pre-commit-config.yaml": saved})) == clean


TEXT = st.text(st.sampled_from("a\\'\"\n\r\t\x1b\x7f#é😀 "), max_size=8)


@given(key=TEXT, values=st.lists(TEXT, min_size=1, max_size=30), comment=TEXT)
def test_any_text_is_written_as_itself(key, values, comment):
    keys = {"one": values[0], "all": values, "inner": {key: True}}
    draft = Draft(None, validators={"a.b": Section(keys, comment), "off": Section(keys, "", False)})
    assert tomli.loads(draft.text) == {"validators": {"a.b": keys}}


@pytest.mark.parametrize(
    "option", [["--index-url=https://me:s3cr3t@corp.invalid"], ["-i", "https://corp.invalid"]]
)
def test_a_hook_that_gives_its_installer_an_option_is_bridged(box, option):
    more = {"additional_dependencies": [*option, "corp-lint"]}
    hooked(
        box, (MYPY, "v1.15.0", {"id": "mypy", **more}), local(entry="x", language="python", **more)
    )
    validators, rows = proposed(box)
    assert [row["as"] for row in rows] == ["bridge", "bridge"]
    assert option[0].partition("=")[0] in rows[0]["reason"]
    assert "corp" not in json.dumps([validators, rows])


def test_every_bound_of_a_manifest_is_a_version():
    tables = [other_hooks(), *map(hook_table, catalogue())]
    rows = [row.data for table in tables for row in table.rows("manifests")]
    bounds = [row[key] for row in rows for key in row.keys() & {"since", "before"}]
    assert bounds
    assert all(map(parse_version, bounds))
