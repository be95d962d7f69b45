"""The linters from npm in a workspace, on old releases, and with the cache."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import need

pytestmark = pytest.mark.catalogue

TOOLS = Path(__file__).parents[2] / ".tools"
ESLINTRC = json.dumps({"root": True, "rules": {"no-debugger": "error"}})


def install(directory, tool, release="oldest"):
    """Give a package its own copy of a tool."""
    program = TOOLS / release / "node_modules/.bin" / tool
    need(str(program))
    (directory / "node_modules/.bin").mkdir(parents=True, exist_ok=True)
    (directory / "node_modules/.bin" / tool).symlink_to(program)
    return directory / "node_modules/.bin" / tool


def verdicts(box, validator, *args):
    said = box.check("--select", validator, *args).statuses()
    return {pair.partition("::")[0]: status for pair, status in said.items()}


def test_a_package_gets_what_its_own_prettier_says(box):
    install(box.root, "prettier", "node")
    own = install(box.root / "web", "prettier")
    two = f"f(\n  {'a' * 50},\n  {'b' * 50}\n);\n"  # Prettier 3 wants a trailing comma.
    three = two.replace("b\n", "b,\n")
    box.config("[validators.prettier-check]\nmatch = '*.js'")
    box.write({"two.js": two, "three.js": three, ".prettierignore": "web/\n"})
    box.write({"web/two.js": two, "web/three.js": three, "web/gen/a.js": three})
    box.write({"web/.prettierignore": "/gen\n"})
    listed = subprocess.run([own, "-l", "."], cwd=box.root / "web", capture_output=True, text=True)
    assert listed.stdout == "three.js\n"
    assert verdicts(box, "prettier-check") == {
        "two.js": "finding",
        "three.js": "clean",
        "web/two.js": "clean",
        "web/three.js": "finding",
        "web/gen/a.js": "skipped",
    }


class Linter(NamedTuple):
    tool: str
    package: str
    release: str
    suffix: str
    bad: str
    config: dict


LINTERS = {
    "prettier-check": Linter("prettier", "prettier", "node", "js", "a  ;\n", {}),
    "eslint": Linter("eslint", "eslint", "oldest", "js", "debugger;\n", {".eslintrc": ESLINTRC}),
    "stylelint": Linter(
        *("stylelint", "stylelint", "node", "css", "a {}\n"),
        {".stylelintrc": '{"rules": {"block-no-empty": true}}'},
    ),
    "markdownlint": Linter("markdownlint", "markdownlint-cli", "node", "md", "#A\n", {}),
}


@pytest.mark.parametrize("name", LINTERS)
def test_a_hoisted_tool_keeps_both_ignore_files(box, name):
    linter = LINTERS[name]
    install(box.root, linter.tool, linter.release)
    # As pnpm does it: one member has links to the workspace's copy.
    install(box.root / "linked", linter.tool, linter.release)
    (store := box.root / "node_modules/.pnpm/tool/node_modules/tool").mkdir(parents=True)
    (box.root / "linked/node_modules" / linter.package).symlink_to(store)
    ignore = f".{linter.tool}ignore"
    box.config(f"[validators.{name}]\nmatch = '*.{linter.suffix}'\ntimeout = 120")
    box.write({ignore: "# Built.\ndist/\n", f"web/{ignore}": "/gen\n", **linter.config})
    box.write({"web/package.json": "{}", "linked/package.json": "{}"})
    places = dict.fromkeys(["gen", "web/src", "web/src/gen", "linked"], "finding")
    places |= dict.fromkeys(["dist", "web/gen", "web/dist", "linked/dist"], "skipped")
    expected = {f"{place}/a.{linter.suffix}": status for place, status in places.items()}
    box.write(dict.fromkeys(expected, linter.bad))
    assert verdicts(box, name) == expected
    box.write({".gitignore": "node_modules\n"}).git("init", "-q")
    box.git("add", "-A")
    box.write({f"linked/a.{linter.suffix}": ""})  # The index differs, so the tool gets a sandbox.
    assert verdicts(box, name, "--staged", "--no-cache") == expected


def test_a_project_keeps_the_ignore_file_of_its_workspace(box):
    install(box.root, "prettier", "node")
    box.config("projects = ['web']").write({".prettierignore": "dist/\n"})
    box.write({"web/defence.toml": "[validators.prettier-check]\nmatch = '*.js'\n"})
    box.write({"web/a.js": "a  ;\n", "web/dist/a.js": "a  ;\n"})
    assert verdicts(box, "prettier-check") == {"web/a.js": "finding", "web/dist/a.js": "skipped"}


def test_markdownlint_takes_the_nearest_packages_config(box):
    need("markdownlint")
    box.config("[validators.markdownlint]")
    box.write(
        {".markdownlint.json": '{"default": false, "MD009": true}', "own/.markdownlint.json": "{}"}
    )
    box.write({"own/package.json": "{}", "own/a.md": "#A\n"})
    box.write({"web/package.json": "{}", "web/a.md": "#A\n", "web/.markdownlintignore": "x\n"})
    assert verdicts(box, "markdownlint") == {"own/a.md": "finding", "web/a.md": "clean"}


def test_a_package_with_its_own_eslint_8_and_eslintrc(box):
    install(box.root, "eslint", "node")
    install(box.root / "web", "eslint")
    box.config("[validators.eslint]")
    box.write({"web/src/.eslintrc.json": ESLINTRC, "web/src/idle/.eslintrc": '{"root": true}'})
    box.write(dict.fromkeys(["web/src/bad.js", "web/src/idle/a.js", "web/a.js"], "debugger;\n"))
    box.write({"web/src/good.js": "a;\n", "web/src/broken.js": "var = ;\n"})
    box.write({"web/src/a.ts": "let a: 1;\n", "web/src/a.mjs": "export {};\n"})
    said = verdicts(box, "eslint")
    assert {name: status for name, status in said.items() if status != "skipped"} == {
        "web/src/bad.js": "finding",
        "web/src/broken.js": "finding",
        "web/src/good.js": "clean",
    }
    assert len(said) == 7


class TestCache:
    @pytest.fixture
    def status(self, box):
        need("prettier")
        box.config("[validators.prettier-check]\nmatch = 'a.js'\ntimeout = 120")
        box.write({"a.js": "a;\n"})
        return lambda: verdicts(box, "prettier-check")["a.js"]

    def test_a_config_of_data_is_cached(self, box, status):
        box.write({".prettierrc": "semi: true\nplugins: []\n", "package.json": '{"name": "a"}'})
        assert status() == "clean"
        assert box.check("a.js").results["a.js::prettier-check"]["cached"]

    def test_a_config_that_reads_the_environment(self, box, status, monkeypatch):
        box.write({".prettierrc.cjs": "module.exports = { semi: !process.env.BARE };"})
        assert status() == "clean"
        monkeypatch.setenv("BARE", "1")
        assert status() == "finding"

    def test_a_config_that_requires_a_computed_path(self, box, status):
        box.write({".prettierrc.cjs": "module.exports = require(`${__dirname}/st` + 'yle');"})
        for semi, expected in [("true", "clean"), ("false", "finding")]:
            box.write({"style.js": f"exports.semi = {semi};"})
            assert status() == expected

    def test_a_package_that_is_reinstalled(self, box, status):
        box.write({"package.json": '{"prettier": "style"}'})
        for semi, expected in [("true", "clean"), ("false", "finding")]:
            shutil.rmtree(box.root / "node_modules", ignore_errors=True)
            box.write({"node_modules/style/index.js": f"module.exports = {{ semi: {semi} }};"})
            assert status() == expected

    def test_a_linked_config(self, box, status):
        (box.root / ".prettierrc").symlink_to(target := box.outside / "style")
        for semi, expected in [("true", "clean"), ("false", "finding")]:
            target.write_text(f"semi: {semi}\n")
            assert status() == expected

    @pytest.mark.parametrize(
        ("name", "config", "extended", "base"),
        [
            ("stylelint", ".stylelintrc", "./our rules/base.json", "our rules/base.json"),
            ("stylelint", ".stylelintrc", "shared", "node_modules/shared/index.json"),
            ("markdownlint", ".markdownlint.jsonc", "our rules/base.json", "our rules/base.json"),
        ],
    )
    def test_a_config_that_extends_another(self, box, name, config, extended, base):
        need(name)
        file = f"a.{LINTERS[name].suffix}"
        box.config(f"[validators.{name}]\ntimeout = 120")
        box.write({config: json.dumps({"extends": extended}), file: LINTERS[name].bad})
        for strict, expected in [(False, "clean"), (True, "finding")]:
            rules = {"color-named": "never", "block-no-empty": strict or None}
            settings = (
                {"rules": rules} if name == "stylelint" else {"default": strict, "MD009": True}
            )
            box.write({base: json.dumps(settings)})
            assert verdicts(box, name, file) == {file: expected}


def test_since_follows_what_a_config_imports(box):
    need("prettier")
    box.config("[validators.prettier-check]\nmatch = 'a.js'\ntimeout = 120")
    box.write({"a.js": "a;\n", ".prettierrc.cjs": "module.exports = require('./our style');"})
    box.write({"our style/index.js": "exports.semi = true;"}).commit()
    box.write({"our style/index.js": "exports.semi = false;"})
    assert verdicts(box, "prettier-check", "--since", "HEAD") == {"a.js": "finding"}
