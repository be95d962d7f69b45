"""What the bundled adapters mend, and that their findings say so, on the real tools."""

from pathlib import Path

import pytest

from pytest_defence.contracts.runner import validator_for
from pytest_defence.errors import ToolFault
from pytest_defence.tree.scratch import Scratch
from tests.support import need


def fixed(box, name, files, unsafe=False, **settings):
    """The new text of each of ``files`` that the adapter changes. The project must not change."""
    validator = validator_for(name, Path(box.write(files).root), settings)
    need(validator.adapter.tool)
    patches = {}
    with Scratch(validator.tree, validator.needs(files)) as scratch:
        for directory, some in validator.programs(files).items():
            batch = validator.batch(some, directory).on(scratch.holding(some))
            patches |= validator.adapter.fix(batch, unsafe=unsafe)
    assert {file: (box.root / file).read_bytes().decode() for file in files} == files
    return {file: patch.data.decode() for file, patch in patches.items()}


def mendable(box, name):
    """Whether each finding says that a fix would mend it, by its identifier."""
    results = box.config(f"[validators.{name}]").check("--select", name).results.values()
    return {error["code"]: "fix" in error for each in results for error in each.get("errors", ())}


SLOPPY = "import os\nx = 1\nx == None\nnope\n"


@pytest.mark.parametrize(
    ("config", "unsafe", "comparison"),
    [("", False, "=="), ("", True, "is"), ("unsafe-fixes = true", False, "is")],
)
def test_ruff_applies_unsafe_fixes_only_if_asked_to(box, config, unsafe, comparison):
    box.write({"ruff.toml": f"{config}\nlint.select = ['F', 'E711']"})
    after = fixed(box, "ruff", {"a.py": SLOPPY, "b.py": "x = 1\n", "c.py": "x = = 1\n"}, unsafe)
    assert after == {"a.py": f"x = 1\nx {comparison} None\nnope\n"}
    (box.root / "c.py").unlink()
    assert mendable(box, "ruff") == {"F401": True, "E711": bool(config), "F821": False}


def test_ruff_s_args_may_ask_for_fixes_too(box):
    args = ["--fix", "--unsafe-fixes", "--exit-non-zero-on-fix", "--select=F401"]
    assert fixed(box, "ruff", {"a.py": "import os\n"}, True, args=args) == {"a.py": ""}


def test_ruff_format_goes_on_after_a_file_that_does_not_parse(box):
    files = {"a.py": "x = = 1\n", "b.py": "x=1\r\n"}
    assert fixed(box, "ruff-format", files) == {"b.py": "x = 1\r\n"}
    assert mendable(box, "ruff-format") == {"invalid-syntax": False, "defence.unformatted": True}


@pytest.mark.parametrize("name", ["ruff", "ruff-format"])
def test_a_fixer_with_a_broken_config_fails(box, name):
    with pytest.raises(ToolFault, match="bogus"):
        fixed(box.write({"ruff.toml": "bogus = 1"}), name, {"a.py": "import  os\n"})
