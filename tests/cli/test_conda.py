"""``conda:`` packages, with the real py-rattler and a channel that the tests make."""

import os
from pathlib import Path

import pytest

from tests.cli.registries import Channel, shell_linter
from tests.cli.test_indexes import PASSWORD, stored
from tests.cli.test_sync import environments, flagged, script, sync, table
from tests.support import need, posix_only

pytestmark = posix_only


@pytest.fixture
def channel(box, monkeypatch):
    """``lint`` 1.1 objects to bad.txt, through a package that it needs. 1.10 does not."""
    for name in list(os.environ):
        if name.startswith(("CONDA", "MAMBA", "PIXI", "RATTLER", "XDG_CACHE_HOME")):
            monkeypatch.delenv(name)
    made = Channel(box.outside / "private")
    made.publish("core", "1", {"bin/core": shell_linter("bad")})
    made.publish("lint", "1.1", {"bin/lint": '#!/bin/sh\nexec core "$@"\n'}, depends=["core"])
    made.publish("lint", "1.10", {"bin/lint": shell_linter("good")})
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", made.alias)
    box.write({"bad.txt": "bad\n", "good.txt": "good\n"}).config(table("conda:lint=1.1"))
    return made


def test_the_pinned_version_is_installed_on_first_use_unless_offline(box, channel, monkeypatch):
    monkeypatch.delenv("DEFENCE_OFFLINE")
    assert set(box.check("--offline").statuses("::t").values()) == {"no_verdict"}
    assert environments() == []
    assert flagged(box) == ["bad.txt"]
    assert environments()[0].parents[1].stat().st_mode & 0o077 == 0
    assert sync(box) == "present   t: conda:lint=1.1\n"

    (environments()[0] / "conda/bin/core").unlink()
    assert "defence sync" in box.check("--offline").reason("bad.txt::t")


def test_a_version_that_the_channel_lacks_is_named(box, channel):
    box.config(table("conda:lint=7"))
    assert "lint 7.*" in sync(box, 1)
    assert environments() == []


def test_a_download_that_is_not_what_the_channel_lists_is_refused(box, channel):
    (path,) = channel.directory.glob("*/core-1-0.tar.bz2")
    other = Channel(box.outside / "other").publish("core", "1", {"bin/core": "#!/bin/sh\n"})
    path.write_bytes(other.read_bytes())
    assert "hash mismatch" in sync(box, 1).lower()
    assert environments() == []


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".condarc", "custom_channels: {conda-forge: MIRROR}"),
        (".conda/condarc.d/site.yml", "channels: [defaults, MIRROR/conda-forge/]"),
        (".mambarc", "mirrored_channels: {conda-forge: [MIRROR/conda-forge]}"),
    ],
)
def test_the_users_mirror_is_obeyed(box, channel, monkeypatch, file, text):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", (box.outside / "nowhere").as_uri())
    script(Path.home() / file, text.replace("MIRROR", channel.alias))
    assert sync(box).startswith("installed")


def test_settings_that_cannot_be_read_stop_the_install(box, channel):
    script(Path.home() / ".condarc", f"channel_alias: [{PASSWORD}")
    output = sync(box, 1)
    assert (".condarc is not a YAML mapping" in output, PASSWORD in output) == (True, False)


def test_a_mirrors_password_is_neither_stored_nor_printed(box, served, channel, monkeypatch):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://me:{PASSWORD}@{served}")
    assert sync(box).startswith("installed")
    assert PASSWORD not in stored()
    assert not list(Path.home().glob(".cache/rattler/**/*.json"))
    next(channel.directory.glob("*/lint-1.10-0.tar.bz2")).unlink()
    box.config(table("conda:lint=1.10"))
    assert PASSWORD not in sync(box, 1)


@pytest.mark.catalogue
def test_actionlint_comes_from_conda_forge(box):
    need("actionlint")  # Where the real tools were installed, conda-forge can be reached.
    box.config("validators.actionlint.packages = ['conda:actionlint=1.7.7', 'conda:shellcheck']")
    box.write({".github/workflows/ci.yml": "on: push\njobs: {a: {steps: []}}\n"}).commit()
    sync(box)
    assert list(box.check().statuses("::actionlint").values()) == ["finding"]
    assert "1.7.7" in box.defence("doctor").stdout
