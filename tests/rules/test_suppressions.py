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


def test_gitleaks_obeys_its_marker_inside_a_string_so_it_is_found_there(box):
    need("gitleaks")
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"
    box.config('suppressions = "forbid"\n[validators.gitleaks]')
    assert failures(box.write({"a.py": f"key = '{token}'\n"}).check()) == {"a.py::gitleaks"}
    box.write({"a.py": f"key = '{token}', 'gitleaks:allow'\n"})
    assert failures(box.check()) == {"a.py::suppressions"}
