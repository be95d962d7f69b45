"""Gives a project the mypy cache of an empty program, since most of a run is to parse builtins."""

import atexit
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from pytest_defence.catalogue import bundled
from pytest_defence.catalogue.python._mypy_cache import held_cache
from pytest_defence.config.settings import Settings
from pytest_defence.engine.validators import Validator
from pytest_defence.tree.disk import Disk


def seed(root):
    batch = Validator(Disk(root), Settings("mypy"), bundled("mypy")).batch()
    if not batch.cache_dir.exists():
        with held_cache(batch, 0, afresh=True) as held:
            shutil.copytree(_empty_programs_cache(), held.directory)
            held.record(())


@cache
def _empty_programs_cache():
    directory = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, directory)
    command = [sys.executable, "-m", "mypy", "--config-file=", "--cache-dir=cache", "-c", "pass"]
    subprocess.run(command, cwd=directory, capture_output=True, check=True)
    return Path(directory, "cache")
