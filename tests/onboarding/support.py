"""Writes pre-commit configs, and reads what ``defence init`` makes of them."""

import json

import tomli
import yaml

HOOKS = "https://github.com/pre-commit/pre-commit-hooks"
RUFF = "https://github.com/astral-sh/ruff-pre-commit"
MYPY = "https://github.com/pre-commit/mirrors-mypy"
PRETTIER = "https://github.com/pre-commit/mirrors-prettier"
CODESPELL = "https://github.com/codespell-project/codespell"


def hooked(box, *repos, directory=".", **top):
    listed = []
    for repo, rev, *hooks in repos:
        listed.append({"repo": repo, "hooks": hooks} | ({"rev": rev} if rev else {}))
    text = yaml.safe_dump({**top, "repos": listed})
    return box.write({f"{directory}/.pre-commit-config.yaml": text})


def local(**keys):
    return "local", "", {"id": "mine", "name": "mine", "language": "system", **keys}


def proposed(box):
    """Return the validators that a dry run proposes, and its rows."""
    done = box.defence("init", "--dry-run", "--format", "json")
    assert done.returncode == 0, done.stderr
    document = json.loads(done.stdout)
    return tomli.loads(document["config"]).get("validators", {}), document["hooks"]


def findings(box, *args):
    return {pair for pair, status in box.check(*args).statuses().items() if status == "finding"}
