"""A set-up that leaves something unchecked is never green in silence."""

import json
import re

import pytest

from pytest_defence.reports import FORMATS
from tests.rules.support import ADOPT, failures, rule
from tests.support import posix_only


def test_an_unused_config_fails_the_runs_that_take_in_its_directory(box):
    item = "sub/defence.toml::listing"
    box.config("").write({"sub/defence.toml": "", "sub/a.json": "{}", "b.json": "{}"}).commit()
    assert box.check().code == 1
    assert box.check(item).statuses() == {item: "no_verdict"}
    assert box.pytest("--defence-only").returncode == 1
    assert box.write({"b.json": "[]"}).check("--since", "HEAD").code == 0
    assert box.write({"sub/a.json": "[]"}).check("--since", "HEAD").code == 1
    assert box.config("projects = ['sub']").check().code == 0


def doctor(box):
    done = box.defence("doctor", "--format", "json")
    rows = json.loads(done.stdout)["validators"]
    return done.returncode, {row["validator"]: row["status"] for row in rows}


def test_a_validator_that_matches_no_file_has_a_row_and_fails_the_doctor(box):
    box.tool(settings="include = 'scr/'").write({"src/a.txt": ""})
    assert re.findall(r"(?m)^(\S+) +matches no file", box.defence("check").stdout) == ["t"]
    assert "matches no file" in box.pytest("--defence-only").stdout
    assert "matches no file" not in box.defence("check", "src").stdout
    code, statuses = doctor(box)
    assert (code, statuses["t"]) == (1, "idle")


def test_every_format_names_a_validator_that_matches_no_file(box):
    box.config("projects = ['sub']").write({"sub/b.json": "{}"})
    box.write({"sub/defence.toml": "[validators.jsonlint]\ninclude = 'scr/'"})
    reports = [f"--report={name}:{box.outside / name}" for name in FORMATS]
    assert box.check(*reports).document["summary"]["idle"] == ["sub/jsonlint"]
    texts = {name: (box.outside / name).read_text() for name in FORMATS if name != "json"}
    assert [name for name in texts if "sub/jsonlint matches no file" not in texts[name]] == []
    assert json.loads(texts["gitlab"])[0]["location"]["path"] == "sub/defence.toml"
    (result,) = json.loads(texts["sarif-github"])["runs"][0]["results"]
    assert result["message"]["text"] == "sub/jsonlint matches no file"


@posix_only
@pytest.mark.parametrize(
    ("validator", "file", "config"),
    [
        ("rector", "a.php", {"x/rector.php": ""}),
        ("phpstan", "a.php", {"x/phpstan.neon": ""}),
        ("phpmd", "a.php", {"x/gitlab-ci/md/a.xml": "<ruleset/>"}),
        ("import-linter", "a.py", {"x/setup.cfg": "[importlinter]\n"}),
        ("changelog-fragment", "changelog.d/1.md", {"x/.github/scripts/assemble_changelog.py": ""}),
    ],
)
def test_a_required_tool_with_no_config_anywhere_gives_no_verdict(box, validator, file, config):
    box.write({f"bin/{validator}": "#!/bin/sh\n", "setup.cfg": "[metadata]\n", file: ""})
    (box.root / "bin" / validator).chmod(0o755)
    box.config(f"[validators.{validator}]\nenv.PATH = '{box.root}/bin'")
    pair = f"{file}::{validator}"
    assert box.check(pair).statuses() == {pair: "skipped"}
    assert box.check(pair, "--require", validator).statuses() == {pair: "no_verdict"}
    assert box.write(config).check(pair, "--require", validator).statuses() == {pair: "skipped"}


def test_an_idle_validator_is_named_with_its_project(box):
    box.config("projects = ['sub']").write({"a.json": "{}", "sub/b.json": "{}"})
    box.write({"sub/defence.toml": "[validators.jsonlint]\ninclude = 'scr/'"})
    assert re.search(r"(?m)^sub/jsonlint +matches no file", box.defence("check").stdout)


def test_a_forbid_and_an_unconfigured_parser_may_match_nothing(box):
    box.config("""
        validators.rejects = {forbid = '.', match = '*.rej'}
        validators.hygiene.checks = ['submodule']
    """).commit()
    assert "matches no file" not in box.defence("check").stdout
    assert doctor(box)[0] == 0


def test_the_doctor_fails_a_bridged_hook_that_is_not_installed(box):
    hook = "{id: lint, name: lint, entry: 'true', language: system}"
    box.write({".pre-commit-config.yaml": f"repos: [{{repo: local, hooks: [{hook}]}}]"})
    code, statuses = doctor(box.config("[validators.lint]\nhook = 'lint'"))
    assert (code, statuses["lint"]) == (1, "missing")


def test_the_doctor_fails_a_server_that_dies_at_start(box):
    server = box.script("sys.exit('no licence')")
    box.config(f"[validators.lsp-diag]\nserver = '{server}'\nmatch = '*.txt'").write({"a.txt": ""})
    code, statuses = doctor(box)
    assert (code, statuses["lsp-diag"]) == (1, "blind")
    assert "no licence" in box.defence("doctor").stdout


BANNED = """
def find(source):
    yield from (word for word in {} if word in source.text)
"""


@pytest.mark.parametrize(
    "code",
    [
        BANNED.format("open('data/banned.txt').read().split()"),
        "from words import WORDS" + BANNED.format("WORDS"),
    ],
    ids=["when called", "through a sibling"],
)
def test_a_python_rule_follows_the_data_that_it_reads(box, code):
    words = "import pathlib\nWORDS = pathlib.Path('data/banned.txt').read_text().split()\n"
    box.write(rule(detector="python: find.py:find", match="a.py") | {"a.py": "eval\n"})
    box.write({"defence-rules/find.py": code, "defence-rules/words.py": words})
    assert box.write({"data/banned.txt": "float"}).commit().check().code == 0
    box.write({"data/banned.txt": "float eval Decimal"})
    expected = {"a.py::rules", "defence-rules/money.md::proof"}
    assert failures(box.check()) == failures(box.check("--since", "HEAD")) == expected


def test_a_python_rule_is_cached_if_its_data_is_declared(box):
    box.config("[validators.rules]\ncache = true\nfingerprint_paths = ['banned.txt']")
    box.write(rule(detector="python: find.py:find", match="a.py") | {"a.py": "eval\n"})
    box.write({"find.py": BANNED.format("open('banned.txt').read().split()")})
    box.write({"banned.txt": "float"}).check()
    assert box.check().results["a.py::rules"]["cached"]
    assert failures(box.write({"banned.txt": "float eval"}).check()) == {"a.py::rules"}


def with_rules_in_a_submodule(box, path, rules):
    box.write({f"{path}/{name.partition('/')[2]}": text for name, text in rules.items()})
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "rules"]):
        box.git("-C", path, *command)
    box.git("init", "-q", "-b", "main")
    box.git("submodule", "add", f"./{path}", path)
    box.git("submodule", "absorbgitdirs")
    return box.write({"a.py": "x = 1\n"}).commit()


@pytest.mark.parametrize("path", ["defence-rules", "defence-rules/shared"])
def test_rules_in_a_submodule_are_proved_and_missed(box, path):
    with_rules_in_a_submodule(box, path, rule(wrong="int(price)"))
    assert failures(box.check()) == {f"{path}/money.md::proof"}
    assert box.check("a.py").code == box.check("--since", "HEAD").code == 0
    box.write({"defence.toml": ""}).git("add", "defence.toml")
    assert failures(box.check("--staged")) == {f"{path}/money.md::proof"}
    box.git("submodule", "deinit", "-f", path)
    assert "not checked out" in box.defence("prove").stderr
    for arguments in ([], ["a.py"], ["--staged"]):
        checked = box.check(*arguments)
        assert (checked.code, "not checked out" in checked.reason(f"{path}::listing")) == (1, True)


def test_an_empty_directory_of_rules_is_no_fault(box):
    (box.root / "defence-rules").mkdir()
    assert box.write({"a.py": ""}).commit().check().code == 0


@posix_only
def test_a_linked_directory_of_rules_is_followed_once(box):
    (text,) = rule(wrong="int(price)").values()
    box.write({"shared/money.md": text, "a.py": "float(1)\n", "defence-rules/README.md": ""})
    (box.root / "defence-rules/shared").symlink_to("../shared")
    (box.root / "defence-rules/twice").symlink_to("../shared")
    (box.root / "shared/loop").symlink_to("..")
    assert failures(box.commit().check()) == {"a.py::rules", "defence-rules/shared/money.md::proof"}
    assert box.check("defence-rules/shared/money.md::proof").code == 1
    assert box.defence("prove").returncode == 1
    (box.root / "shared").rename(box.root / "moved")
    assert box.check().statuses()["defence-rules/shared::listing"] == "no_verdict"


@pytest.mark.parametrize(
    "option",
    [
        "--defence-since HEAD",
        "--defence-staged",
        "--defence-shard=1/97",
        "--deselect defence.toml",
        "--deselect=defence.toml::str",
    ],
)
def test_no_option_in_addopts_leaves_out_the_item_that_polices_it(box, option):
    box.config("suppressions = 'strict'").write({"pytest.ini": f"[pytest]\naddopts = {option}"})
    outcomes = box.commit().pytest("--defence-only").ids
    assert outcomes["defence.toml::strict"] == "failed"
    assert ("defence.toml::tomllint" in outcomes) == option.endswith("::str")
    box.defence(*ADOPT, "--select", "strict")
    assert box.commit().pytest("--defence-only").returncode == 0


def test_an_option_that_is_typed_still_leaves_it_out(box):
    box.config("suppressions = 'strict'").commit()
    for option in ("--defence-since=HEAD", "--deselect=defence.toml"):
        assert "defence.toml::strict" not in box.pytest("--defence-only", option).ids


@pytest.mark.parametrize(
    ("key", "more"),
    [
        ("validators.jsonlint.cwd", ""),
        ("formatters.f.cwd", "formatters.f.cmd = 'f {file}'"),
        ("validators.jsonlint.match", ""),
        ("validators.jsonlint.fingerprint_paths", ""),
        ("exclude", ""),
        ("projects", ""),
    ],
)
def test_a_value_of_absurd_size_is_a_config_error(box, key, more):
    value = "d" * 300 if key.endswith("cwd") else "{a,b}" * 30
    done = box.config(f"{key} = '{value}'\n{more}").defence("check")
    assert (done.returncode, f"defence.toml: {key}: " in done.stderr) == (2, True)


def test_init_blames_no_validator_for_an_unused_config(box):
    done = box.write({"sub/defence.toml": "", "a.json": "{}"}).commit().defence("init")
    assert done.returncode == 0, done.stderr
    assert b"listing" not in box.read("defence.toml")
