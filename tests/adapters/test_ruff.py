"""ruff, on the real tool."""

import pytest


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
