"""ruff, on the real tool."""

import json
from importlib.metadata import version

import pytest

from tests.support import posix_only


@pytest.fixture
def project(box):
    return box.config("[validators.ruff]").write({"ruff.toml": "lint.select = ['F']"})


def test_a_finding_carries_ruff_s_identifier_range_fix_and_link(project):
    (error,) = project.write({"a.py": "import os\n"}).check().results["a.py::ruff"]["errors"]
    assert [error[key] for key in ("code", "line", "col", "end_col")] == ["F401", 1, 8, 10]
    assert error["fix"]["edits"][0]["new_text"] == ""
    assert error["see_also"].endswith("unused-import")


def test_a_broken_config_is_not_checked_and_explained_once(project):
    project.write({"ruff.toml": "bogus = 1"} | {f"{n}.py": "" for n in range(20)})
    for _ in range(2):
        done = project.defence("check", "--select", "ruff")
        assert (done.returncode, done.stdout.count("unknown field `bogus`")) == (1, 1)
        assert "20 NOT CHECKED" in done.stdout


def test_a_broken_nested_config_spares_the_other_files(project):
    project.write(
        {f"{d}/{n}.py": "" for d in "ab" for n in range(40)} | {"a/ruff.toml": "bogus = 1"}
    )
    statuses = project.check().statuses("ruff")
    assert {(k[0], v) for k, v in statuses.items()} == {("a", "no_verdict"), ("b", "clean")}


@pytest.mark.parametrize("config", ["exclude = ['gen']", "lint.exclude = ['gen/*']"])
def test_an_excluded_file_is_skipped(project, config):
    checked = project.write({"ruff.toml": config, "gen/a.py": "import os\n"}).check()
    assert "excluded" in checked.results["gen/a.py::ruff"]["skipped"]


@pytest.mark.parametrize("config", ["fix = true", "fix-only = true"])
def test_it_never_edits(project, config):
    assert project.write({"ruff.toml": config, "a.py": "import os\n"}).check().code == 1
    assert (project.root / "a.py").read_text() == "import os\n"


@pytest.mark.parametrize("config", ["", "lint.per-file-ignores = {'*' = ['E902']}"])
def test_a_file_that_it_cannot_read_is_not_checked(project, config):
    project.write({"ruff.toml": config, "a.py": b"# coding: latin-1\n# \xe9\n"})
    assert project.check().statuses("ruff") == {"a.py::ruff": "no_verdict"}


@posix_only
def test_odd_names_are_checked_as_themselves(project):
    names = ["--help.py", "@y.py", "[id].py", "a b.py", "é.py", "a\nb.py"]
    project.write(
        {f"{d}{n}": text for n in names for d, text in (("", "import os\n"), ("ok/", ""))}
    )
    statuses = project.check().statuses("ruff")
    assert statuses == {k: "clean" if k.startswith("ok/") else "finding" for k in statuses}
    assert len(statuses) == 12


def test_a_new_package_reaches_a_cached_verdict_but_its_content_does_not(project):
    assert project.write({"ruff.toml": "lint.select = ['INP']", "d/a.py": ""}).check().code == 1
    assert project.write({"d/__init__.py": ""}).check().code == 0
    assert project.write({"d/__init__.py": "x = 1"}).check().results["d/a.py::ruff"]["cached"]


IGNORE = "lint.ignore = ['F401']\nlint.select = ['F']"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"ruff.toml": IGNORE}, {"ruff.toml": "lint.select = ['F']"}),
        ({"ruff.toml": IGNORE}, {"src/ruff.toml": "lint.select = ['F']"}),
        ({"ruff.toml": "extend = 'x/b.toml'", "x/b.toml": IGNORE}, {"x/b.toml": ""}),
    ],
    ids=["edited", "new", "extended"],
)
def test_a_config_change_reaches_a_cached_verdict(project, before, after):
    assert project.write(before | {"src/a.py": "import os\n"}).check().code == 0
    assert project.check().results["src/a.py::ruff"]["cached"]
    assert project.write(after).check().statuses("ruff") == {"src/a.py::ruff": "finding"}


@pytest.mark.parametrize("select", ["F", "E9"])
def test_a_syntax_error_is_one_finding_whatever_is_selected(project, select):
    project.write({"ruff.toml": f"lint.select = ['{select}']", "a.py": "\nx = = 1\n"})
    (error,) = project.check().results["a.py::ruff"]["errors"]
    assert (error["line"], error["col"]) == (2, 5)


def test_a_new_module_reaches_the_files_that_import_it(project):
    project.write({"ruff.toml": "extend = 'x/base'\nlint.select = ['I']", "other.py": ""})
    project.write({"x/base": "src = ['../lib']", "lib/acme/a.py": ""})
    project.write({"m.py": "import acme.b\nimport late\nimport zope\n"}).commit().check()
    project.write({"lib/acme/b.py": ""})
    assert project.check().statuses() == project.check("--no-cache").statuses()
    project.write({"m.py": "import late\nimport zope\n"}).commit()
    assert project.check().code == 0
    assert project.write({"lib/late.py": ""}).check("--since", "HEAD").statuses("ruff") == {
        "lib/late.py::ruff": "clean",
        "m.py::ruff": "finding",
    }


def link_to_a_package(box):
    (box.root / "src/acme").symlink_to("../lib/full", target_is_directory=True)


def link_elsewhere(box):
    (box.root / "src/linked").unlink()
    (box.root / "src/linked").symlink_to("../lib/full", target_is_directory=True)


def module_behind_a_link(box):
    box.write({"lib/bare/part.py": ""})


def target_of_a_link(box):
    box.write({"lib/late.py": ""})


def submodule(box):
    box.write({"src/acme/part.py": ""})
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        box.git("-C", "src/acme", *command)


@pytest.mark.parametrize(
    ("change", "module"),
    [
        (link_to_a_package, "acme"),
        (link_elsewhere, "linked.part"),
        (module_behind_a_link, "linked.part"),
        (target_of_a_link, "late"),
        (submodule, "acme.part"),
    ],
)
def test_a_module_that_comes_by_a_link_or_a_submodule_reaches_importers(project, change, module):
    if module == "linked.part" and version("ruff").startswith("0.4."):
        pytest.skip("an old ruff looks only for the first part of a name")
    config = "src = ['.', 'src']\nlint.select = ['I']"
    project.write({"ruff.toml": config, "src/other.py": "", "lib/bare/a.py": ""})
    project.write({"lib/full/part.py": "", "app/m.py": f"import {module}\nimport zope\n"})
    (project.root / "src/linked").symlink_to("../lib/bare", target_is_directory=True)
    (project.root / "src/late.py").symlink_to("../lib/late.py")
    assert project.commit().check("app").code == 0
    change(project)
    expected = {"app/m.py::ruff": "finding"}
    assert project.check("--since", "HEAD", "app").statuses("ruff") == expected
    project.git("add", "-A")
    assert project.check("--staged", "app").statuses("ruff") == expected


@pytest.mark.parametrize("args", ["", "args = ['--config', 'my conf/link.toml']"])
def test_a_linked_config_with_a_space_reaches_a_cached_verdict(box, args):
    box.config(f"[validators.ruff]\n{args}").write({"a.py": "import os\n"})
    box.write({"my conf/real.toml": f'extend = "{box.root}/it\'s base"', "it's base": IGNORE})
    link = "my conf/link.toml" if args else "ruff.toml"
    (box.root / link).symlink_to(box.root / "my conf/real.toml")
    assert box.check().code == 0
    assert box.check().results["a.py::ruff"]["cached"]
    assert box.write({"it's base": "lint.select = ['F']"}).check().code == 1


def notebook(*code, language="python"):
    cell = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    cells = [{"cell_type": "markdown", "metadata": {}, "source": "# A"}, cell | {"source": code}]
    metadata = {"language_info": {"name": language}}
    whole = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(whole, indent=1)


@pytest.mark.parametrize(
    ("tool", "line"),
    [
        ("ruff", "print(nope)"),
        ("ruff", "import os"),
        ("ruff", "y = = 1"),
        ("ruff-format", "y=2"),
        ("ruff-format", "y = = 1"),
    ],
)
def test_a_notebook_s_finding_names_its_cell_and_quotes_its_line(box, tool, line):
    text = notebook('x = "é"\n', f"{line}\n", "z = 1")
    box.config(f"[validators.{tool}]").write({"a.ipynb": text, "r.ipynb": notebook(language="R")})
    box.write({"ruff.toml": "extend-include = ['*.ipynb']\nlint.select = ['F']"})
    checked = box.check()
    (error,) = checked.results[f"a.ipynb::{tool}"]["errors"]
    assert error["msg"].startswith("cell 2, line ")
    assert line in text.split("\n")[error["line"] - 1]
    assert error["source_context"] == [f"2 | {line}"]
    assert not error.get("fix", {}).get("edits")
    assert checked.reason(f"r.ipynb::{tool}") == "the notebook's language is R"


def test_a_notebook_is_checked_only_where_ruff_would_find_it(project):
    project.write({"d/a.ipynb": notebook("nope")})
    by_default = "skipped" if version("ruff").startswith(("0.4.", "0.5.")) else "finding"
    assert project.check().statuses("ruff") == {"d/a.ipynb::ruff": by_default}
    project.write({"ruff.toml": "include = ['*.py']"})
    assert project.check().statuses("ruff") == {"d/a.ipynb::ruff": "skipped"}
