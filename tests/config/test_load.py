import pytest

T = "[validators.t]\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exlude = []", "exlude: unknown key. Did you mean 'exclude'?"),
        (
            "[validators.ruff]\ntimout = 1",
            "validators.ruff.timout: unknown key. Did you mean 'timeout'?",
        ),
        (
            "[validators.rufff]",
            "validators.rufff: no adapter is called 'rufff'. Did you mean 'ruff'?",
        ),
        ("[validators.jsonlnt]\nenabled = false", "Did you mean 'jsonlint'?"),
        ("[validators.ruff]\ntimeout = true", "timeout: must be a number above 0"),
        ("[validators.ruff]\ncwd = 'gone'", "cwd: 'gone' is not a directory"),
        ("validators = ['ruff']", "validators: must be a table"),
        ("require = ['jsonlnt']", "require: no validator is called 'jsonlnt'"),
        ("pins.ruff = '1.0'\n[validators.ruff]", "pins.ruff: no validator has this name"),
        ("pins.ruff = '>=1'\nvalidators.ruff.packages = ['ruff']", "pins.ruff: must be a version"),
        ("a = ", "not valid TOML"),
        (T + "cmd = 'a {file} | b'", """Write: sh -c 'a "$1" | b' sh {file}"""),
        (T + "cmd = 'a {file} && b'", "'&&' needs a shell"),
        (T + "cmd = 'a \"{file}'", "cannot be split into words"),
        (T + "cmd = 'a'", "needs {file} or {files}"),
        (T + "cmd = 'a {file}'\noutput = 'exitcode'", "Did you mean 'exit-code'?"),
        (T + "cmd = 'a {file}'\noutput = 'regex'\npattern = '('", "not a valid regular expression"),
        (T + "cmd = 'a {files}'\noutput = 'regex'\npattern = '(?P<msg>.)'", "needs a (?P<file>"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_mend(box, text, message):
    done = box.config(text).defence("check")
    assert done.returncode == 2
    assert "defence.toml: " in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_config_may_be_saved_on_windows(box, encoding):
    text = "exclude = ['é.json', 'defence.toml']\r\n"
    assert box.write({"defence.toml": text.encode(encoding), "é.json": "{"}).check().results == {}


def test_an_accented_glob_matches_in_an_ascii_locale(box, monkeypatch):
    box.config("exclude = ['café/']").write({"café/a.json": "{"})
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    assert box.check().code == 0


def test_the_nearest_config_marks_the_root(box):
    box.write(
        {"pyproject.toml": "[tool.defence]\nexclude = ['src/gen/']", "docs/pyproject.toml": ""}
    )
    box.write({"src/a.json": "{", "src/gen/b.json": "{"})
    assert box.check("../src", cwd="docs").statuses() == {"src/a.json::jsonlint": "finding"}
    assert box.defence("check", "../src", cwd="docs").stdout.startswith("../src/a.json:1:2:")


def test_without_a_config_here_the_paths_bring_their_own(box):
    box.write({"a/defence.toml": "[validators.ruff]", "a/x.py": "import os\n", "b/y.py": ""})
    assert box.check("a/x.py").statuses("ruff") == {"x.py::ruff": "finding"}
    assert box.check("b").statuses() == {"b/y.py::py-syntax": "clean"}


def test_a_broken_pyproject_is_a_finding_unless_it_configures_us(box):
    assert box.write({"pyproject.toml": "[project"}).defence("check").returncode == 1
    assert box.write({"pyproject.toml": "[tool.defence]\n["}).defence("check").returncode == 2


def test_a_validator_can_be_turned_off_or_run_under_another_name(box):
    box.config("""
        [validators.jsonlint]
        enabled = false
        [validators.web]
        adapter = "jsonlint"
        cwd = "web"
    """)
    checked = box.write({"a.json": "{", "web/b.json": "{"}).check("a.json", "web")
    assert checked.statuses() == {"web/b.json::web": "finding"}


@pytest.mark.parametrize("cwd", ["link", "{root}/web", "../project/web/"])
def test_any_spelling_of_cwd_finds_the_files_below_it(box, cwd):
    box.write({"web/a.json": "{"}).config(
        f"validators.jsonlint.cwd = '{cwd.format(root=box.root)}'"
    )
    (box.root / "link").symlink_to("web")
    assert box.check().statuses("jsonlint") == {"web/a.json::jsonlint": "finding"}


def test_a_cwd_outside_the_project_cannot_quietly_match_nothing(box):
    done = box.config("validators.jsonlint.cwd = '..'").defence("check")
    assert (done.returncode, "outside the project" in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["defense", "pytest-defence"])
def test_a_misspelled_table_is_not_passed_over(box, name):
    done = box.write({"pyproject.toml": f"[tool.{name}.validators.ruff]"}).defence("check")
    assert (done.returncode, "Did you mean [tool.defence]" in done.stderr) == (2, True)


def test_a_shared_pin_gives_its_version_to_each_bare_name(box):
    box.config(
        "[pins]\nruff = '0.0.9'\n'npm:x' = '1.2'\n"
        "[validators.ruff]\npackages = ['ruff', 'npm:x']\n"
        "[validators.ruff-format]\npackages = ['ruff==0.0.8']\n"
    ).write({"a.py": "a = 1\n"})
    output = box.defence("check", "--offline").stdout
    assert "npm:x@1.2, ruff==0.0.9" in output
    assert "ruff==0.0.8" in output
