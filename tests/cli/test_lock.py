"""``defence.lock``, with the real installers and registries that the tests fill."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.cli.registries import HERE, Channel, serving, shell_linter
from tests.cli.test_sync import Index, environments, flagged, sync, table
from tests.support import need, posix_only

pytestmark = posix_only
slow = pytest.mark.catalogue  # These start too many installers for the everyday suite.
KINDS = ["pypi", "conda", pytest.param("npm", marks=pytest.mark.catalogue)]
_PYTHON_LINT = """\
import sys, core
def main():
    sys.exit(any(core.WORD in open(name).read() for name in sys.argv[1:]))
"""
_NODE_LINT = """\
#!/usr/bin/env node
process.exit(+require('fs').readFileSync(process.argv[2]).includes(require('core')));
"""


class Registries:
    """``lint`` objects to the word that its dependency, ``core``, holds."""

    def __init__(self, server, channel):
        self.server, self.channel = server, channel

    def entry(self, kind, version):
        if kind == "npm":
            need("npm")
        return {"pypi": "lint==", "npm": "npm:lint@", "conda": "conda:lint="}[kind] + version

    def lint(self, kind, version, **details):
        if kind == "pypi":
            details.setdefault("metadata", "Requires-Dist: core\n")
            self.server.wheel("lint", version, code=_PYTHON_LINT, **details)
        elif kind == "npm":
            details.setdefault("dependencies", {"core": "*"})
            self.server.npm("lint", version, {"x.js": _NODE_LINT}, bin={"lint": "x.js"}, **details)
        else:
            files = {"bin/lint": '#!/bin/sh\nexec core "$@"\n'}
            self.channel.publish("lint", version, files, depends=["core"], **details)

    def core(self, kind, version, word, **details):
        if kind == "pypi":
            self.server.wheel("core", version, code=f"WORD = {word!r}", **details)
        elif kind == "npm":
            files = {"index.js": f"module.exports = {word!r};"}
            self.server.npm("core", version, files, funding=self.server.address, **details)
        else:
            self.channel.publish("core", version, {"bin/core": shell_linter(word)}, **details)


@pytest.fixture
def registries(box, monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_CONFIG_", "CONDA", "MAMBA", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("DEFENCE_OFFLINE")
    channel = Channel(box.outside / "channel")
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", channel.alias)
    monkeypatch.setenv("RATTLER_CACHE_DIR", str(box.outside / "caches/rattler"))
    monkeypatch.setenv("UV_CACHE_DIR", str(box.outside / "caches/uv"))
    monkeypatch.setenv("npm_config_cache", str(box.outside / "caches/npm"))
    with serving(Index(box.outside / "wheels")) as server:
        box.write({"bad.txt": "bad\n", "good.txt": "good\n"})
        box.write({"uv.toml": f"index-url = '{server.address}/simple'\n"})
        box.write({".npmrc": f"registry={server.address}/npm\n"})
        made = Registries(server, channel)
        for kind in ("pypi", "npm", "conda"):
            made.lint(kind, "1.0.0")
            made.core(kind, "1.0.0", "bad")
        yield made


def lock(box, code=0):
    done = box.defence("sync", "--lock")
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def empty_the_caches(box):
    for directory in (box.outside / "caches", os.environ["DEFENCE_CACHE_DIR"]):
        shutil.rmtree(directory, ignore_errors=True)


def edit_lock(box, change):
    """Call ``change`` with the one table that names ``core``, and its key there."""
    document = json.loads(box.read("defence.lock"))
    (entry,) = document["environments"]
    section = entry.get("pypi") or entry.get("npm") or entry["conda"][HERE]
    change(section, next(key for key in section if "core" in key))
    box.write({"defence.lock": json.dumps(document)})


def refusal(box, *args):
    done = box.defence("check", *args)
    assert done.returncode == 2, done.stdout + done.stderr
    return done.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_a_fresh_machine_gets_what_was_locked_and_a_wrong_hash_stops_it(box, registries, kind):
    box.config(table(registries.entry(kind, "1.0.0"), more="optional = true"))
    assert "wrote     defence.lock" in lock(box)
    locked = box.read("defence.lock")
    assert b"://" not in locked

    registries.core(kind, "2.0.0", "good")
    empty_the_caches(box)
    assert flagged(box) == ["bad.txt"]

    def tamper(section, key):
        text = json.dumps(section[key])
        section[key] = json.loads(re.sub(r'(sha\d+(?:": "|:|-)).{8}', r"\g<1>00000000", text))

    edit_lock(box, tamper)
    assert "does not have the hash that defence.lock gives it" in refusal(box)
    assert len(environments()) == 1

    box.write({"defence.lock": None})
    assert flagged(box) == ["good.txt"]


@pytest.mark.parametrize("kind", KINDS)
@slow
def test_a_lock_whose_entry_was_edited_is_not_believed(box, registries, kind):
    box.config(table(registries.entry(kind, "1.0.0")))
    lock(box)
    locked = box.read("defence.lock")

    def remove_hash(section, key):
        section[key] = [] if kind == "pypi" else {"version": "1.0.0"}

    edit_lock(box, remove_hash)
    assert "defence.lock does not fit" in refusal(box)

    registries.lint(kind, "2.0.0")
    box.config(table(registries.entry(kind, "2.0.0")))
    box.write({"defence.lock": locked.replace(b"1.0.0", b"2.0.0", 1)})
    assert "defence.lock does not fit" in refusal(box)


@slow
def test_a_package_that_was_taken_out_of_the_lock_is_not_fetched(box, registries):
    lock(box.config(table("lint==1.0.0")))
    edit_lock(box, dict.pop)
    assert "it lacks a version that is needed here" in refusal(box)


@pytest.mark.catalogue
def test_npm_does_not_pass_over_an_optional_package_with_a_wrong_hash(box, registries):
    registries.server.npm("far", "1.0.0", {}, os=["aix"])
    registries.core("npm", "2.0.0", "bad", os=[sys.platform])
    optional = {"core": "2.0.0", "far": "1.0.0"}
    registries.lint("npm", "2.0.0", dependencies={}, optionalDependencies=optional)
    lock(box.config(table(registries.entry("npm", "2.0.0"))))
    assert (flagged(box), b"node_modules/far" in box.read("defence.lock")) == (["bad.txt"], True)
    edit_lock(box, lambda section, key: section[key].update(integrity="sha512-" + "A" * 86 + "=="))
    assert "does not have the hash" in refusal(box)


def test_a_lock_that_no_longer_fits_is_an_error_until_it_is_written_again(box, registries):
    lock(box.config(table("lint==1.0.0") + table("core", name="gone")))
    registries.core("pypi", "2.0.0", "good")
    box.config(table("lint==1.0.0") + table("lint", name="u", more="optional = true")).commit()
    assert "no longer fits the config: it lacks lint, for u" in refusal(box, "--offline")
    assert "defence sync --lock" in box.pytest("--defence-only").output
    assert box.defence("sync").returncode == 2

    lock(box)
    statuses = box.check().statuses()
    assert (statuses["bad.txt::t"], statuses["good.txt::u"]) == ("finding", "finding")
    assert len(json.loads(box.read("defence.lock"))["environments"]) == 2
    assert "bad.txt::t" in box.check("--since", "HEAD").statuses()

    box.git("add", "bad.txt", "defence.toml")
    assert "no longer fits" in refusal(box, "--staged")


@pytest.mark.parametrize("text", ["<<<<<<< HEAD\n", "[]", '{"version": 1, "environments": [{}]}'])
def test_a_damaged_lock_is_an_error_and_is_not_overwritten(box, text):
    box.config(table("lint==1")).write({"defence.lock": text})
    assert "defence.lock is damaged" in refusal(box)
    assert "defence.lock is damaged" in lock(box, 2)
    assert box.read("defence.lock") == text.encode()


@slow
def test_the_lock_serves_other_systems_and_older_pythons(box, registries):
    needs = "Requires-Dist: core; sys_platform == 'win32' and python_version < '3.11'\n"
    registries.lint("pypi", "2.0.0", metadata=needs)
    for platform in ("win-64", "osx-arm64", HERE):
        registries.channel.publish("tool", "1", {"bin/tool": ""}, subdir=platform)
    assert "osx-64" in lock(box.config(table("lint==2.0.0", "conda:tool=1")))
    document = json.loads(box.read("defence.lock"))
    (entry,) = document["environments"]
    assert [name.split()[0] for name in entry["pypi"]] == ["core==1.0.0", "lint==2.0.0"]
    assert set(entry["conda"]) == {"win-64", "osx-arm64", HERE}

    whole = box.read("defence.lock")
    del entry["conda"][HERE]
    box.write({"defence.lock": json.dumps(document)})
    assert f"no packages for {HERE}" in sync(box, 1)
    lock(box)
    assert box.read("defence.lock") == whole


@slow
def test_a_public_tool_is_locked_with_the_files_of_the_default_index_too(box, registries):
    local = Index(box.outside / "wheelhouse")
    local.wheel("codespell", code="# Built for this system.")
    registries.server.wheel("codespell", "1")
    box.write({"pyproject.toml": f"[tool.uv]\nfind-links = ['{local.directory}']"})
    lock(box.config("validators.codespell.packages = 'codespell==1'"))
    assert box.read("defence.lock").count(b"sha256:") == 2


@slow
def test_an_address_in_the_config_stays_out_of_the_lock(box, registries):
    (wheel,) = Path(box.outside, "wheels").glob("lint-*")
    lock(box.config(table(f"lint @ {wheel.as_uri()}")))
    assert str(box.outside).encode() not in box.read("defence.lock")
    assert flagged(box) == ["bad.txt"]
    empty_the_caches(box)
    registries.lint("pypi", "1.0.0", files={"lint/more.py": ""})
    assert "does not have the hash" in refusal(box)


def test_no_tool_is_given_the_lock(box, registries):
    lock(box.config(table("lint==1.0.0") + "[validators.u]\nforbid = 'sha256'\nmatch = '*.lock'"))
    assert box.check().statuses("::u") == {}
