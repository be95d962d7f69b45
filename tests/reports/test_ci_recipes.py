"""The recipes in docs/ci.md pass their services' linters, and write what they then upload."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import need

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/ci.md").read_text()


def recipe(heading):
    return re.search(rf"(?s)## {heading}\n.*?```yaml\n(.*?)```", PAGE)[1]


def shell(command, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path} | variables
    return subprocess.run(["bash", "-ec", command], env=env, capture_output=True, text=True)


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("heading", "linter"),
    [
        ("GitHub Actions", "actionlint"),
        ("GitHub Actions", "check-jsonschema --builtin-schema github-workflows"),
        ("GitLab", "check-jsonschema --builtin-schema gitlab-ci"),
    ],
)
def test_a_recipe_passes_its_linter(box, heading, linter):
    need(linter.split()[0])
    box.write({"ci.yml": recipe(heading)})
    done = shell(f"{linter} ci.yml")
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_pre_commit_recipe_brings_the_installers_of_pinned_tools():
    published, *_ = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (configured,) = yaml.safe_load(recipe("pre-commit and prek"))["repos"][0]["hooks"]
    assert ".[sync]" in (published | configured)["additional_dependencies"]


def test_the_github_recipe_writes_what_it_uploads(box):
    box.write({"a.json": "{"})
    summary = box.outside / "summary"
    steps = yaml.safe_load(recipe("GitHub Actions"))["jobs"]["defence"]["steps"]
    _, sweep, annotate = (step["run"] for step in steps if "run" in step)
    assert shell(sweep, GITHUB_STEP_SUMMARY=str(summary)).returncode == 1
    assert shell(annotate).stdout.startswith("::error file=a.json,")
    uploads = [step["with"] for step in steps if "upload" in step.get("uses", "")]
    files = [summary, *(box.root / (each.get("sarif_file") or each["path"]) for each in uploads)]
    assert ["a.json" in file.read_text() for file in files] == [True] * 3


def test_the_gitlab_recipe_writes_what_it_uploads(box):
    box.write({"a.json": "{"})
    job = yaml.safe_load(recipe("GitLab"))["defence"]
    assert shell(job["script"][-1], CI_NODE_INDEX="1", CI_NODE_TOTAL="1").returncode == 1
    files = [*job["artifacts"]["reports"].values(), *job["artifacts"]["paths"]]
    assert ["a.json" in (box.root / file).read_text() for file in files] == [True] * 3
