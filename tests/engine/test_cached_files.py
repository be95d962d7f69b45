"""A tool that reads beyond the file in hand is cached on what it reads, or not at all."""

import json

import pytest

from tests.support import need, rechecked

SOURCINGS = {
    ". ./lib/a.sh": "lib/a.sh",
    r"\. lib/a.sh": "lib/a.sh",
    "source -- lib/a.sh": "lib/a.sh",
    "source \\\n  lib/a.sh": "lib/a.sh",
    "source lib/a.sh>/dev/null": "lib/a.sh",
    r"source lib/a\ b.sh": "lib/a b.sh",
    'source "$(dirname "$0")/lib/a.sh"': "lib/a.sh",
    '# shellcheck source=lib/a.sh\nsource "$1"': "lib/a.sh",
    "# shellcheck source-path=lib\nsource /a.sh": "lib/a.sh",
    "source lib/first.sh": "lib/a.sh",
}


@pytest.mark.catalogue
@pytest.mark.parametrize(("line", "sourced"), SOURCINGS.items())
def test_shellcheck_follows_source(box, line, sourced):
    need("shellcheck")
    box.config("[validators.shellcheck]\nmatch = 'main.sh'")
    main = f'#!/bin/bash\n{line}\necho "$name"\n'
    assert rechecked(box, {"main.sh": main, "lib/first.sh": ". lib/a.sh\n"}) == ["main.sh"]
    assert rechecked(box, {sourced: "name=1\n"}) == []
    assert rechecked(box, {sourced: "other=1\n"}) == ["main.sh"]


@pytest.mark.catalogue
def test_shellcheck_sees_the_users_config(box, monkeypatch):
    need("shellcheck")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(box.outside))
    box.config("[validators.shellcheck]")
    assert rechecked(box, {"a.sh": "#!/bin/sh\necho $1\n"}) == ["a.sh"]
    (box.outside / "shellcheckrc").write_text("disable=SC2086\n")
    assert rechecked(box) == []


@pytest.mark.catalogue
def test_bandit_sees_a_directory_that_changes_what_its_excludes_mean(box):
    need("bandit")
    box.config("[validators.bandit]")
    assert rechecked(box, {"readCVS.py": "exec('1')\n"}) == []
    assert rechecked(box, {"CVS/Root": ""}) == ["readCVS.py"]


@pytest.mark.catalogue
def test_flake8_sees_a_config_above_the_repository(box, monkeypatch):
    need("flake8")
    monkeypatch.setenv("HOME", str(box.outside))  # It would stop below the home directory.
    box.config("[validators.flake8]").write({"a.py": "print(1 )\n"}).commit()
    assert rechecked(box) == ["a.py"]
    assert rechecked(box, {"../tox.ini": "[flake8]\nignore = E202\n"}) == []


@pytest.mark.catalogue
def test_stylelint_sees_a_config_that_cosmiconfig_is_told_of(box):
    need("stylelint")
    box.config("[validators.stylelint]")
    lax, strict = ({"rules": {rule: True}} for rule in ("color-no-hex", "block-no-empty"))
    assert rechecked(box, {"a.css": "a {}\n", ".stylelintrc": json.dumps(lax)}) == []
    search = {"cosmiconfig": {"searchPlaces": ["strict.json"]}}
    box.write({".config/config.json": json.dumps(search), "strict.json": json.dumps(strict)})
    assert box.check().statuses("stylelint") == {"a.css::stylelint": "finding"}


def flat_config(level, start=""):
    return {"eslint.config.mjs": f"{start}export default [{{ rules: {{ 'no-var': {level} }} }}];\n"}


@pytest.fixture
def eslint(box):
    need("eslint")
    return box.config("[validators.eslint]\nmatch = 'a.js'").write({"a.js": "var a;\n"})


@pytest.mark.catalogue
def test_eslint_follows_its_config_and_the_packages_that_that_imports(eslint):
    def release(number):
        return {
            "node_modules/globals/package.json": f'{{"version": "{number}.0.0"}}',
            "node_modules/globals/index.js": f"module.exports = {number};\n",
        }

    assert rechecked(eslint, flat_config(2)) == ["a.js"]
    assert rechecked(eslint, flat_config("n", "import n from 'globals';\n") | release(1)) == []
    assert rechecked(eslint, release(2)) == ["a.js"]


@pytest.mark.catalogue
@pytest.mark.parametrize(
    "start",
    [
        "process.env.CI;",
        "import 'node:fs';",
        "await import('node:' + 'fs');",
        "({ projectService: true });",
    ],
)
def test_an_eslint_config_that_may_read_more_is_not_cached(eslint, start):
    eslint.write(flat_config(2, start)).check()
    result = eslint.check().results["a.js::eslint"]
    assert (result["status"], result["cached"]) == ("finding", False)
