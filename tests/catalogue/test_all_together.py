"""Every bundled validator at once, on files that each of them objects to."""

import json
import os
import random
import subprocess
from pathlib import PurePosixPath

import pytest

from pytest_defence.catalogue import BUNDLED, bundled
from tests.support import DEFENCE

pytestmark = pytest.mark.catalogue

EXAMPLES = {name: each for name in BUNDLED if (each := bundled(name)).example and each.bad}
MANGLINGS = [
    lambda text: text,
    lambda text: text.replace("\n", " \r\n"),
    lambda text: "\ufeff" + text.rstrip("\n"),
]


def everything(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_check_never_writes_in_the_project(box):
    chance = random.Random(os.environ.get("SEED", "0"))
    for name, adapter in EXAMPLES.items():
        file = PurePosixPath(name, adapter.example)
        box.write({str(file): chance.choice(MANGLINGS)(chance.choice(adapter.bad))})
        box.write({f"{name}/defence.toml": f"[validators.{name}]\ntimeout = 200\n"})
    before = everything(box.config("projects = '*'").root)
    done = subprocess.run([DEFENCE, "check", "--format=json"], capture_output=True)
    results = json.loads(done.stdout)["results"]
    assert everything(box.root) == before
    assert len({each["tool"] for each in results if each["status"] == "finding"}) > 10
