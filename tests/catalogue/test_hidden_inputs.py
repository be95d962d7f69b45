"""Inputs that are named indirectly: the cache must answer as a run without it does."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support import need, posix_only, rechecked

pytestmark = pytest.mark.catalogue

PLUGIN = """
def check(physical_line):
    if {!r} in physical_line:
        return 0, "X100 no good"
"""
METADATA = {
    "house-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: house\nVersion: 1\n",
    "house-1.dist-info/entry_points.txt": "[flake8.extension]\nX1 = house:check\n",
}


@pytest.mark.parametrize(
    ("args", "files"),
    [
        ("", {".codespellrc": "[codespell]\nignore-words = docs/my words.txt\n"}),
        ("", {"pyproject.toml": "[tool.codespell]\nignore-words = 'docs/my words.txt'\n"}),
        ("'-I', 'none.txt,docs/my words.txt'", {"none.txt": ""}),
        ("'@options'", {"options": "-I 'docs/my words.txt'\n"}),
        ("'@options'", {"options": "@more\n", "more": "--ignore-words='docs/my words.txt'\n"}),
    ],
    ids=["ini", "toml", "list", "argfile", "nested argfile"],
)
def test_a_file_with_a_space_in_its_name_is_followed(box, args, files):
    need("codespell")
    box.config(f"[validators.codespell]\nmatch = 'a.md'\nargs = [{args}]")
    assert box.write({"a.md": "teh\n", "docs/my words.txt": "teh\n", **files}).check().code == 0
    assert rechecked(box, {"docs/my words.txt": ""}) == ["a.md"]


def test_a_file_of_arguments_is_an_input(box):
    need("codespell")
    box.config("[validators.codespell]\nmatch = 'a.md'\nargs = ['@options']")
    assert box.write({"a.md": "teh\n", "options": "-Lteh\n"}).check().code == 0
    assert rechecked(box, {"options": "-Lwich\n"}) == ["a.md"]


def write_plugin(box, word):
    for name, text in {**METADATA, "house.py": PLUGIN.format(word)}.items():
        path = box.outside / "plugins" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def assert_follows_the_plugin(box):
    box.write({"a.py": "hush = 1\n"})
    assert box.check().code == 0
    write_plugin(box, "hush")
    assert box.check().statuses("flake8") == {"a.py::flake8": "finding"}
    write_plugin(box, "another")
    assert box.check().code == 0


def test_a_plugin_on_pythonpath_is_followed(box, monkeypatch):
    need("flake8")
    monkeypatch.setenv("PYTHONPATH", str(box.outside / "plugins"), prepend=os.pathsep)
    assert_follows_the_plugin(box.config("[validators.flake8]"))


def test_since_takes_in_every_file_when_a_plugin_on_pythonpath_may_have_changed(box, monkeypatch):
    need("flake8")
    monkeypatch.setenv("PYTHONPATH", str(box.root / "plugins"), prepend=os.pathsep)
    box.write({f"plugins/{name}": text for name, text in METADATA.items()})
    box.write({"plugins/house.py": PLUGIN.format("another"), "a.py": "hush = 1\n"})
    box.config("[validators.flake8]\nexclude = 'plugins/'").commit()
    box.write({"plugins/house.py": PLUGIN.format("hush")})
    assert box.check("--since", "HEAD").statuses("flake8") == {"a.py::flake8": "finding"}


def test_pythonpath_without_a_plugin_leaves_the_cache_on(box, monkeypatch):
    need("flake8")
    monkeypatch.setenv("PYTHONPATH", ".", prepend=os.pathsep)
    box.write({"mine.egg-info/entry_points.txt": "[console_scripts]\nmine = a:main\n"})
    assert rechecked(box.config("[validators.flake8]"), {"a.py": ""}) == []


@posix_only
def test_a_plugin_behind_a_shim_is_followed(box):
    need("flake8")
    shim, real = box.outside / "flake8", Path(shutil.which("flake8"))
    shim.write_text(f'#!/bin/sh\nPYTHONPATH={box.outside}/plugins exec {real} "$@"\n')
    shim.chmod(0o755)
    assert_follows_the_plugin(box.config(f"[validators.flake8]\nenv.PATH = '{box.outside}'"))
