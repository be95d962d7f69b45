"""A sweep that starts from each validator's last answer equals one with no cache."""

import os
import shutil
import uuid

from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from pytest_defence.engine.cache.answers import FEWEST_FILES
from pytest_defence.engine.request import Request
from pytest_defence.workspace import Workspace
from tests.support import examples, need, posix_only

IMPORTS = "import lib\nimport pkg.part\nimport zoo\n\nlib, pkg, zoo\n"
START = {
    "defence.toml": "[validators.ruff]\n[validators.hygiene]\nchecks = ['trailing-whitespace']\n",
    "ruff.toml": "lint.select = ['F', 'I', 'INP', 'E501']\nsrc = ['.', 'built', 'to/come']\n",
    ".gitignore": "built/\nignored*\nlib.py\n",
    "base.toml": "",
    "built/keep": "",
    "pkg/__init__.py": "",
    "user.py": IMPORTS,
    "pkg/spaced.txt": "a \n",
    "sub/ruff.toml": "extend = '../base.toml'\nlint.select = ['E501']\n",
    "sub/long.py": "x = 'a long enough line'\n",
    **{f"pkg/m{number}.py": f"x = {number}\n" for number in range(FEWEST_FILES)},
}
CHANGES = [
    ("pkg/m1.py", "import os\n"),
    ("pkg/__init__.py", None),
    ("pkg/part.py", ""),
    ("lib.py", ""),
    ("built/lib.py", ""),
    ("built/lib/__init__.py", ""),
    ("to/come/lib.py", ""),
    ("base.toml", "line-length = 10\n"),
    ("sub/ruff.toml", None),
    ("pkg/.ruff.toml", "lint.select = ['D']\n"),
    ("pkg/.editorconfig", "[*]\ntrim_trailing_whitespace = false\n"),
    ("pkg/.gitattributes", "*.txt -whitespace\n"),
]


def verdicts(root, **request):
    workspace = Workspace.load(root)
    run = workspace.run(workspace.plan(workspace.tree, Request(root, **request)))
    return {result.pair: result.verdict for result in run.results}


def every_change_alone(test):
    for change in CHANGES:
        test = example([change])(test)
    return test


@settings(
    derandomize=True,
    deadline=None,
    max_examples=examples(4),
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@every_change_alone
@given(st.lists(st.sampled_from(CHANGES), min_size=2, max_size=3))
def test_it_equals_an_uncached_sweep_after_each_change(box, changes):
    need("ruff")
    root = box.root / uuid.uuid4().hex
    box.write({f"{root.name}/{name}": text for name, text in START.items()})
    box.git("init", "-q", root)
    earlier = verdicts(root)
    for number, (name, text) in enumerate(changes):
        box.write({f"{root.name}/{name}": text})
        cached = verdicts(root)
        assert cached == verdicts(root, no_cache=True)
        if number == 0:  # Each change is one that some other file's verdict shows.
            assert any(cached[pair] != earlier[pair] for pair in cached.keys() & earlier.keys())
    shutil.rmtree(root)


@posix_only
def test_a_link_that_comes_to_lead_somewhere_is_seen(box):
    need("ruff")
    os.symlink(box.outside / "target.py", box.root / "lib.py")
    earlier = verdicts(box.write(START).root)
    (box.outside / "target.py").touch()
    assert earlier != verdicts(box.root) == verdicts(box.root, no_cache=True)
