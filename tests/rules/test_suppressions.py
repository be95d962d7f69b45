import json

import pytest

from tests.rules.support import ADOPT, failures, places
from tests.support import need

PLUGIN = """\
from pytest_defence import Clean

class Hush:
    name, match, shebangs = "hush", ["*.{md,js,jsx,tsx,php,rs,yml,html,odd}"], ["sh"]
    suppressions = [r"(?:#|//|\\*|<!--)\\s*hush", r"#\\[allow", "<!-- markdownlint-disable"]
    baselines = ["hushed.json"]

    def check(self, batch):
        return dict.fromkeys(batch.files, Clean())

def pytest_defence_adapters():
    return [Hush]
"""
# Each has a suppression on its last line, and none before it.
SAMPLES = {
    "a.py": "a = '# noqa'\nb = '''\n# noqa\n'''\nc = f'{a} # noqa'\nd = '#'  # NOQA: E501\n",
    "unclosed.py": "a = '# noqa'\nb = (  # noqa\n",
    "a.js": "\nconst a = '// hush', b = `\n// hush`;\nlet c = 'é'; // hush\n",
    "a.php": "<?php\n$a = '// hush';\n/** hush */\n",
    "a.rs": 'const A: &str = "#[allow(x)]";\n#[allow(dead_code)]\n',
    "a.yml": "a: '# hush'\nb: |\n  # hush\nc: 1 # hush\n",
    "a.html": "<script>a = '// hush'</script>\n<!-- hush -->\n",
    "a.jsx": "a = <p>Don't</p>;\nb = '// hush';\nc = 1; // hush it's\n",
    "a.tsx": "a = <p>Don't</p>;\nb = 1; // hush it's\n",
    "run.yml": "run: |\n  # hush\n",
    "a.md": "`<!-- hush -->`\n\nSee `<!-- markdownlint-disable -->`\n",
    "a.odd": "# hush\n",
    "script": "#!/bin/sh\necho '# hush'\n# hush\n",
}


@pytest.fixture
def forbidding(box):
    (box.outside / "hush.py").write_text(PLUGIN)
    top = f"suppressions = 'forbid'\nplugins = ['{box.outside}/hush.py']"
    return box.config(f"{top}\n[validators.hush]\n[validators.ruff]\nexclude = 'vendor/'\n")


def test_a_file_that_only_the_tool_s_config_adds_is_scanned(box):
    need("ruff")
    box.config("suppressions = 'forbid'\nvalidators.ruff = {}\nvalidators.ruff-format = {}")
    box.write({"a.pyw": "x = 1  # noqa\n", "a.md": "```python\nx = 1  # noqa\n```\n"})
    assert "finding" not in box.check().statuses("::suppressions").values()
    box.write({"ruff.toml": "extend-include = ['*.pyw']\n"})
    assert box.check().statuses()["a.pyw::suppressions"] == "finding"


def test_a_comment_is_a_suppression_and_a_string_is_not(forbidding):
    forbidding.write(SAMPLES | {"vendor/v.py": "# noqa\n", "other.py": "# hush\n"})
    checked = forbidding.check("--select", "suppressions")
    found = {
        result["file"]: [line for _, line, _ in places(result)]
        for result in checked.results.values()
    }
    assert found == {name: [text.count("\n")] for name, text in SAMPLES.items()} | {"other.py": []}


def test_adopted_suppressions_pass_until_one_is_added_or_a_tool_baseline_grows(forbidding):
    forbidding.write({"a.js": "a // hush\n", "web/hushed.json": "[1]"})
    assert "defence-record.toml" in forbidding.defence("check").stdout
    forbidding.defence(*ADOPT)
    assert forbidding.check().code == 0
    forbidding.write({"a.js": "b // hush\na // hush\n", "web/hushed.json": "[1, 2]"})
    checked = forbidding.check("--select", "suppressions")
    assert failures(checked) == {"a.js::suppressions", "web/hushed.json::suppressions"}
    assert places(checked.results["a.js::suppressions"]) == [("defence.inline-suppression", 1, 3)]


def test_suppressions_that_are_allowed_are_counted_but_not_findings(box):
    box.config("[validators.ruff]").write({"a.py": "a = 1  # noqa\nb = '# noqa'  # noqa\n"})
    assert not box.check().statuses("::suppressions")
    assert "does not conform" in box.defence("list").stdout
    (box.root / "defence.toml").unlink()
    box.write({"ruff.toml": ""})
    assert "Found 2 inline suppressions" in box.defence("init").stdout


ROUTES = {
    "ruff": ("a.py", "# ruff: noqa"),
    "ruff-format": ("b.py", "a = 1  # fmt: skip"),
    "mypy": ("c.py", "a = 1  # type: ignore[misc]"),
    "pyright": ("d.py", "a = 1  # pyright: ignore"),
    "eslint": ("a.js", "a(); // eslint-disable-line no-undef"),
    "tsc-check": ("a.ts", "// @ts-nocheck"),
    "prettier-check": ("b.js", "// prettier-ignore"),
    "stylelint": ("a.css", "/* stylelint-disable */"),
    "markdownlint": ("a.md", "<!-- markdownlint-disable -->"),
    "shellcheck": ("a.sh", "# shellcheck disable=SC2086"),
    "yamllint": ("a.yaml", "# yamllint disable-file"),
    "actionlint": (".github/workflows/a.yml", "- run: |\n    # shellcheck disable=SC2086"),
    "hadolint": ("Dockerfile", "# hadolint ignore=DL3006"),
    "cargo-check": ("a.rs", "#![allow(unused)]"),
    "psr": ("a.php", "<?php // phpcs:ignoreFile"),
    "phpmd": ("b.php", "<?php /** @SuppressWarnings(PHPMD) */"),
    "phpstan": ("c.php", "<?php $a = 2 * f('@phpstan-ignore'); // @phpstan-ignore-line"),
    "gitleaks": ("a.env", "A=1 # gitleaks:allow"),
}


def test_the_bundled_adapters_routes_are_each_found_once(box):
    box.config("suppressions = 'forbid'\n" + "".join(f"[validators.{name}]\n" for name in ROUTES))
    box.write({file: f"{text}\n" for file, text in ROUTES.values()})
    results = box.check("--select", "suppressions").results.values()
    found = {each["file"]: each["count"] for each in results if each["count"]}
    assert found == {file: 1 for file, _ in ROUTES.values()}


def test_what_a_secret_scanner_is_told_to_pass_over_is_not_quoted(box):
    box.config('suppressions = "forbid"\n[validators.gitleaks]\n[validators.ruff]')
    box.write({"a.py": "key = 'hunter2'  # gitleaks:allow\nimport os  # noqa\n"})
    done = box.defence("check", "--select", "suppressions", "--format", "json")
    assert done.stdout.count("defence.inline-suppression") == 2
    assert "hunter2" not in done.stdout


@pytest.mark.catalogue
def test_gitleaks_obeys_its_marker_inside_a_string_so_it_is_found_there(box):
    need("gitleaks")
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"
    box.config('suppressions = "forbid"\n[validators.gitleaks]')
    assert failures(box.write({"a.py": f"key = '{token}'\n"}).check()) == {"a.py::gitleaks"}
    box.write({"a.py": f"key = '{token}', 'gitleaks:allow'\n"})
    assert failures(box.check()) == {"a.py::suppressions"}


@pytest.mark.parametrize("indent", [None, 1])
def test_in_a_notebook_only_a_comment_in_a_code_cell_counts(box, indent):
    def found(*source):
        output = {"output_type": "stream", "text": ["import x  # noqa\n"]}
        cells = [
            {"cell_type": "markdown", "source": ["Never write `# noqa`.\n"]},
            {"cell_type": "code", "source": "%%markdown\n# noqa"},
            {"cell_type": "code", "source": []},
            {"source": source, "outputs": [output], "cell_type": "code"},
        ]
        text = json.dumps({"cells": cells, "metadata": {"note": "# noqa"}}, indent=indent)
        result = box.write({"n.ipynb": text}).check("--select", "suppressions").results
        lines = text.split("\n")
        return [
            lines[n - 1][col - 1 :][:8] for _, n, col in places(result["n.ipynb::suppressions"])
        ]

    box.config("suppressions = 'forbid'\n[validators.ruff]")
    strings = ("!ls\r\n", 'a = "é😀 # noqa"\n', "b = '''\n", "# noqa\n", "'''\n")
    assert found(*strings) == []
    assert found(*strings, "import os  #\tnoqa") == [r"#\tnoqa" + '"']
    assert box.write({"n.ipynb": '["# noqa'}).check("--select", "suppressions").code == 0


NO_EVAL = "id: {0}\nlanguage: {0}\nseverity: error\nrule: {{pattern: eval($A)}}\n"
AST_GREP = {"sgconfig.yml": "ruleDirs: [sg]"} | {
    f"sg/{each}.yml": NO_EVAL.format(each) for each in ("python", "js")
}
SILENCERS = {
    "ast-grep": {
        "py": [
            f"eval(1)  {each}ast-grep-ignore{end}"
            for each, end in [("#: ", ""), ("# - ", ""), ("#_1 ", "d"), ("# not ", ""), ("#é", "")]
        ],
        "js": [
            f"eval(1) {each}"
            for each in (
                *("/** ast-grep-ignore */", "/*\n * ast-grep-ignore\n */", "/// ast-grep-ignore"),
                *("/* no\n ast-grep-ignore */", "+ '// ast-grep-ignore'"),
            )
        ],
    },
    "mypy": {
        "py": [
            f"{each}\na: int = ''"
            for each in (
                '# mypy: warn-unreachable, disable-error-code="assignment"',
                '# mypy: enable-error-code="misc, no-redef", ignore-errors',
                '# mypy: enable-error-code="misc, ignore-without-code"',
                "# mypy: enable-error-code=no-redef",
                "b = '# mypy: ignore-errors'",
            )
        ]
    },
    "codespell": {
        "py": [f'a = "teh{each}"' for each in (" # codespell:ignore", " codespell:ignore")]
    },
}


@pytest.mark.catalogue
@pytest.mark.parametrize("tool", SILENCERS)
def test_a_comment_is_found_if_and_only_if_the_real_tool_obeys_it(box, tool):
    need(tool)
    files = {
        f"f{n}.{ending}": f"{text}\n"
        for ending, texts in SILENCERS[tool].items()
        for n, text in enumerate(texts)
    }
    box.config(f"suppressions = 'forbid'\n[validators.{tool}]").write(files | AST_GREP)
    failed = sorted(each.split("::") for each in failures(box.check()))
    assert [file for file, _ in failed] == sorted(files)
    assert {name for _, name in failed} == {tool, "suppressions"}


def test_a_comment_that_is_widened_below_its_first_line_is_new(box):
    def check(rules):
        box.write({"a.js": f"/* eslint-disable\n{rules}*/\neval('1')\n"})
        return "a.js::suppressions" in failures(box.check("--select", "suppressions"))

    box.config("suppressions = 'forbid'\n[validators.eslint]")
    assert check("no-eval\n")
    box.defence(*ADOPT, "--select", "suppressions")
    assert (check("  no-eval "), check("no-eval, no-undef\n"), check("")) == (False, True, True)
