"""eslint, prettier-check, stylelint and markdownlint."""

import json
import os

import pytest

from pytest_defence.contracts import AdapterContract
from pytest_defence.contracts.runner import validator_for
from tests.adapters.payloads import mended, places, statuses, tree
from tests.support import need

pytestmark = pytest.mark.catalogue

OLDEST = bool(os.environ.get("DEFENCE_OLDEST_TOOLS"))


def eslint_config(*entries):
    return {"eslint.config.mjs": f"console.log('hello');\nexport default {json.dumps(entries)};\n"}


def stylelint_config(**keys):
    rules = {"length-zero-no-unit": True}
    return {".stylelintrc.json": json.dumps({"rules": rules} | keys)}


class TestEslint(AdapterContract):
    adapter, filename = "eslint", "a.js"
    good, bad = "let a = 1;\n", "let a = 1;\nvar b = 2;\n"
    line, code, comment = 2, "no-var", "/* {} */"
    fixed, broken = "let a = 1;\nlet b = 2;\n", "let = = 1;\n"
    rules = {"files": ["**/*.js"], "rules": {"no-var": "error", "no-extra-semi": "warn"}}
    support = eslint_config(rules)
    ignored = eslint_config(rules, {"ignores": ["a.js"]})
    broken_config = eslint_config({"rules": {"bogus": "error"}})

    def test_only_files_that_a_rule_looked_at_pass(self, run_adapter):
        warns = '"\u2028😀";;\n'
        idle = dict.fromkeys(["a.cjs", "a.ts", "node_modules/a.js"], self.bad)
        files = {"warns.js": warns, "broken.js": "let = = 1;\n", "empty.js": "", **idle}
        said = self.check(run_adapter, files, {".eslintcache": "[]"})
        assert list(statuses(said).values()) == ["clean", "finding", "clean", *["skipped"] * 3]
        (warning,) = said["warns.js"]["errors"]
        assert (warning["line"], warning["col"], warning["end_col"]) == (1, 6, 7)
        assert warning["see_also"].endswith("/no-extra-semi")
        assert mended(warns, warning["fix"]) == warns.replace(";;", ";")
        assert said["broken.js"]["errors"][0]["code"] == "defence.syntax"
        assert ".eslintcache" in tree(run_adapter.root)

    def test_a_file_with_no_config_stops_no_other(self, run_adapter):
        need("eslint")
        support = {"web/eslint.config.mjs": self.support["eslint.config.mjs"]}
        files = {"a.js": self.bad, "web/a.js": "let a;;\n"}
        said = run_adapter("eslint", files, support=support, args=["--max-warnings", "0"])
        assert statuses(said) == {"a.js": "skipped", "web/a.js": "finding"}


class TestPrettierCheck(AdapterContract):
    adapter, filename = "prettier-check", "a.js"
    good, bad = "let a = 1;\n", "let a = 1;\nlet b  = 2;\n"
    line, code, comment = 2, "defence.unformatted", "/* {} */"
    fixed, broken = "let a = 1;\nlet b = 2;\n", "let = = 1;\n"
    ignored = {".prettierignore": "a.js\n"}
    broken_config = {".prettierrc.json": "{"}

    def test_only_files_that_it_formatted_pass(self, run_adapter):
        declined = ["gen/a.js", "git/a.js", "node_modules/a.js", "a.unknown", "pragma/a.js"]
        findings = {"!n.js": self.bad, "a.css": "a{top:0}", "broken.js": '"😀" + ;\n'}
        support = {
            ".prettierignore": "gen/\ngit/\n" if OLDEST else "gen/\n",
            ".gitignore": "git/\n",  # Prettier 2 does not read it.
            "pragma/.prettierrc": '{"requirePragma": true}',
        }
        files = dict.fromkeys(declined, self.bad) | findings | {"a.js": self.good}
        said = self.check(run_adapter, files, support)
        assert list(statuses(said).values()) == [*["skipped"] * 5, *["finding"] * 3, "clean"]
        assert mended(self.bad, said["!n.js"]["errors"][0]["fix"]) == self.bad.replace("  ", " ")
        assert mended("a{top:0}", said["a.css"]["errors"][0]["fix"]) == "a {\n  top: 0;\n}\n"
        assert places(said["broken.js"]) == [(1, 7)]

    def test_a_named_config_hides_no_ignored_file(self, run_adapter):
        need("prettier")
        support = {"style.json": '{"semi": false}', ".prettierignore": "a.js\n"}
        files = {"a.js": self.bad, "b.js": "let a = 1\n"}
        said = run_adapter("prettier-check", files, support=support, args=["--config=style.json"])
        assert statuses(said) == {"a.js": "skipped", "b.js": "clean"}


class TestStylelint(AdapterContract):
    adapter, filename = "stylelint", "a.css"
    good, bad = "a { top: 0; }\n", "a {}\nb { top: 0px; }\n"
    line, code, comment = 2, "length-zero-no-unit", "/* {} */"
    fixed, broken = "a {}\nb { top: 0; }\n", "a {\n"
    support = stylelint_config(cache=True)
    ignored = {".stylelintignore": "a.css\n"}
    broken_config = {".stylelintrc.json": "{"}

    def test_only_files_that_a_rule_looked_at_pass(self, run_adapter):
        source = 'a { content: "😀"; top: 0px; }\n'
        declined = dict.fromkeys(["gen/a.css", "node_modules/a.css", "idle/a.css"], self.bad)
        files = {"(g)/[id].css": source, "broken.css": "a {\n", **declined}
        support = stylelint_config(ignoreFiles=["gen/**"], cache=True)
        support["idle/.stylelintrc.json"] = '{"rules": {"length-zero-no-unit": null}}'
        said = self.check(run_adapter, files, support)
        assert list(statuses(said).values()) == [*["finding"] * 2, *["skipped"] * 3]
        assert places(said["(g)/[id].css"]) == [(1, 25)]
        if not OLDEST:  # stylelint 15 does not report its fixes.
            fix = said["(g)/[id].css"]["errors"][0]["fix"]
            assert mended(source, fix) == source.replace("px", "")
        assert tree(run_adapter.root) == {*files, *support}

    @pytest.mark.parametrize(
        "keys",
        [{"rules": {"bogus": True}}, {"rules": {"color-named": "bogus"}}, {"fix": True}],
        ids=["unknown rule", "bad option", "fix"],
    )
    def test_a_config_that_keeps_rules_from_reporting_gives_no_verdict(self, run_adapter, keys):
        said = self.check(run_adapter, {"a.css": self.bad}, stylelint_config(**keys))
        assert statuses(said) == {"a.css": "no_verdict"}
        assert (run_adapter.root / "a.css").read_text() == self.bad

    def test_a_file_with_no_config_stops_no_other(self, run_adapter):
        support = {".stylelintrc.json": None, "web/.stylelintrc": self.support[".stylelintrc.json"]}
        said = self.check(run_adapter, {"a.css": self.bad, "web/a.css": self.bad}, support)
        assert statuses(said) == {"a.css": "skipped", "web/a.css": "finding"}


class TestMarkdownlint(AdapterContract):
    adapter, filename = "markdownlint", "a.md"
    good, bad = "# Title\n", "# Title\n\n#Heading\n"
    line, code, fixed = 3, "MD018", "# Title\n\n# Heading\n"
    relaxed = {".markdownlint.json": '{"default": false}'}
    support = {".markdownlint.json": '{"default": false, "MD018": true}'}
    ignored = {".markdownlintignore": "a.md\n"}
    broken_config = {".markdownlint.json": "{"}

    def test_only_files_that_it_read_pass(self, run_adapter):
        spaces, blanks = "# Title\n\n😀 a \n", "# Title\n\n\nText\n"
        files = {"gen/a.md": self.bad, "{a,b}.md": spaces, "#h.md": blanks, "!n.md": self.good}
        support = {".markdownlint.json": None, ".markdownlintignore": "gen/\n"}
        said = self.check(run_adapter, files, support)
        assert list(statuses(said).values()) == ["skipped", "finding", "finding", "clean"]
        assert places(said["{a,b}.md"]) == [(3, 4)]
        assert mended(spaces, said["{a,b}.md"]["errors"][0]["fix"]) == "# Title\n\n😀 a\n"
        assert mended(blanks, said["#h.md"]["errors"][0]["fix"]) == "# Title\n\nText\n"

    def test_a_crash_with_a_findings_exit_code_is_no_verdict(self, run_adapter):
        need("markdownlint")
        support = {"docs/.markdownlintignore": "x\n"}
        said = run_adapter("markdownlint", {"a.md": self.good}, support=support, cwd="docs")
        assert statuses(said) == {"a.md": "no_verdict"}

    def test_explain(self, tmp_path):
        need("markdownlint")
        batch = validator_for("markdownlint", tmp_path, {}).batch()
        assert "Trailing spaces" in batch.adapter.explain("MD009", batch)
        assert batch.adapter.explain("MD999", batch) is None


def test_a_change_in_a_file_that_a_config_imports_is_noticed(box):
    need("prettier")
    box.config("[validators.prettier-check]\nmatch = 'a.js'\ntimeout = 120")
    box.write({"a.js": "a;\n", ".prettierrc.cjs": "module.exports = require('./shared/style');"})
    for semi, status in [("true", "clean"), ("false", "finding")]:
        box.write({"shared/style.js": f"exports.semi = {semi};"})
        assert box.check("a.js").statuses() == {"a.js::prettier-check": status}
