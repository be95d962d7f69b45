"""``defence sync`` with private indexes. A directory stands in for the public one."""

import base64
import functools
import hashlib
import http.server
import json
import os
import subprocess
import threading
from pathlib import Path

import pytest
from uv import find_uv_bin

from pytest_defence.adapters.environments import PackageSet
from pytest_defence.adapters.installing.uv_settings import public_index, uv_settings
from tests.cli.test_sync import LINT, Index, environments, flagged, sync, table
from tests.support import need

PASSWORD = "0pen5esame"


def publish(index, name, version, **content):
    (index / name).parent.mkdir(exist_ok=True)
    wheel = Index(index / name).wheel(name, version, **content)
    (index / name / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')


@pytest.fixture
def private(box, monkeypatch):
    """Its ``corp`` objects to bad.txt. The public index has a later one, which does not."""
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_CONFIG_")):
            monkeypatch.delenv(name)
    for index, version, word in (("private", "1", "bad"), ("public", "9", "good")):
        publish(box.outside / index, "corp", version, code=LINT.format(word=word))
    monkeypatch.setenv("UV_CACHE_DIR", str(box.outside / "uv"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(box.root.parent / "settings"))
    monkeypatch.setenv("APPDATA", str(box.root.parent / "settings"))
    public = f"[[index]]\nurl = '{(box.outside / 'public').as_uri()}'\ndefault = true\n"
    box.write({"../settings/uv/uv.toml": public, "bad.txt": "bad\n", "good.txt": "good\n"})
    box.config(table("corp", cmd="corp {file}"))
    return box.outside / "private"


@pytest.fixture
def served(private):
    """The address of ``private`` on the loopback, behind a password."""
    expected = (
        f"Basic {base64.b64encode(f'me:{PASSWORD}'.encode()).decode()}",
        f"Bearer {PASSWORD}",
    )

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            if self.headers["Authorization"] in expected:
                return super().send_head()
            return self.send_error(401)

    handler = functools.partial(Handler, directory=private)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def stored():
    files = filter(Path.is_file, Path(os.environ["DEFENCE_CACHE_DIR"]).rglob("*"))
    return b"".join(path.read_bytes() for path in files if not path.is_symlink()).decode("latin-1")


SOURCED = "[[tool.uv.index]]\nname = 'own'\nurl = 'URL'\nexplicit = true\n[tool.uv.sources]\n"
PIP_CONF = "../settings/pip/pip.ini" if os.name == "nt" else "../settings/pip/pip.conf"


@pytest.mark.parametrize(
    ("place", "text"),
    [
        ("pyproject.toml", "[[tool.uv.index]]\nurl = 'URL'"),
        ("pyproject.toml", "[tool.uv]\nindex-url = 'URL'"),
        ("pyproject.toml", "[tool.uv.pip]\nextra-index-url = ['URL']"),
        ("pyproject.toml", SOURCED + "Corp = { index = 'own' }"),
        ("uv.toml", "index-strategy = 'unsafe-best-match'\n[[index]]\nurl = 'RELATIVE'"),
        ("uv.toml", "find-links = ['RELATIVE/corp']"),
        ("uv.toml", "no-index = true\nfind-links = ['RELATIVE/corp']"),
        (PIP_CONF, "[global]\nindex-url = URL"),
        (PIP_CONF, "[install]\nextra_index_url =\n  URL"),
        ("PIP_INDEX_URL", "URL"),
        ("PIP_EXTRA_INDEX_URL", "URL"),
    ],
)
def test_a_private_index_is_obeyed_and_has_its_own_environment(
    box, private, monkeypatch, place, text
):
    sync(box)
    text = text.replace("URL", private.as_uri())
    text = text.replace("RELATIVE", Path(os.path.relpath(private)).as_posix())
    if place.isupper():
        monkeypatch.setenv(place, text)
    else:
        box.write({place: text})
    assert "defence sync" in box.check().reason("bad.txt::t")
    assert sync(box) == "installed t: corp\n"
    assert flagged(box) == ["bad.txt"]


@pytest.mark.parametrize("told", ["UV_NO_CONFIG", "UV_CONFIG_FILE"])
def test_it_is_obeyed_where_uv_is_told_to_find_no_config(box, private, monkeypatch, told):
    monkeypatch.setenv(told, "1" if told == "UV_NO_CONFIG" else "../settings/uv/uv.toml")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("PIP_INDEX_URL", private.as_uri())
    sync(box)
    assert flagged(box) == ["bad.txt"]


def test_a_version_that_only_the_public_index_has_is_not_taken(box, private):
    box.config(table("corp==9")).write({"uv.toml": f"extra-index-url = ['{private.as_uri()}']"})
    assert "No solution" in sync(box, 1)


def test_a_bundled_tool_may_come_from_a_later_index(box, private):
    for index, version in ((private, "1"), (box.outside / "public", "2")):
        publish(index, "codespell", version)
    box.config("validators.codespell.packages = ['codespell==2']")
    sync(box.write({"uv.toml": f"extra-index-url = ['{private.as_uri()}']"}))


@pytest.mark.parametrize(("plugin", "installed"), [("corp", ["corp-1"]), ("corp==9", [])])
def test_only_the_bundled_tool_of_a_set_comes_from_a_later_index(box, private, plugin, installed):
    for index, version in ((private, "1"), (box.outside / "public", "2")):
        publish(index, "codespell", version)
    box.config(f"validators.codespell.packages = ['codespell==2', '{plugin}']")
    sync(box.write({"uv.toml": f"extra-index-url = ['{private.as_uri()}']"}), int(not installed))
    found = [path.stem for place in environments() for path in place.rglob("corp-*.dist-info")]
    assert found == installed


def test_a_nested_project_has_its_repositorys_sources_for_what_it_needs_too(box, private):
    publish(private, "suite", "1", metadata="Requires-Dist: corp\n")
    settings = SOURCED.replace("URL", private.as_uri()) + "suite = { index = 'own' }"
    box.config("projects = ['sub']")
    sync(box.write({"pyproject.toml": settings, "sub/defence.toml": table("suite")}).commit())
    assert list(environments()[0].rglob("corp-1.dist-info"))


@pytest.mark.parametrize(
    "settings", ["[tool.uv.sources]\ncorp = { path = 'corp' }", "[[tool.uv.index]]\nurl = "]
)
def test_settings_that_cannot_be_obeyed_install_nothing(box, private, settings):
    box.write({"pyproject.toml": settings})
    assert ("failed" in sync(box, 1), environments()) == (True, [])
    assert box.check("--require", "t").code == 1
    for command in ("doctor", "list"):
        box.defence(command)


def test_uvs_own_default_index_is_asked_last(box, private, monkeypatch):
    asked = subprocess.run([find_uv_bin(), "pip", "install", "--help"], capture_output=True)
    public = public_index(asked.stdout.decode())
    assert public
    monkeypatch.setenv("PIP_INDEX_URL", private.as_uri())
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{public}simple")
    indexes = uv_settings(PackageSet.of(["corp"], "python", box.root), public, ())["index"]
    order = [(index["url"], index["default"]) for index in indexes]
    assert order == [(private.as_uri(), False), (f"{public}simple", True)]


def test_a_password_is_neither_shown_nor_stored_nor_part_of_the_key(box, served, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://me:wr0ngword@{served}/")
    assert "wr0ngword" not in sync(box, 1)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://me:{PASSWORD}@{served}/")
    sync(box)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://{served}/")
    assert flagged(box) == ["bad.txt"]
    assert PASSWORD not in stored()


@pytest.mark.catalogue
@pytest.mark.parametrize("key", ["registry", "@corp_tools:registry"])
def test_the_projects_npmrc_is_obeyed(box, private, served, monkeypatch, key):
    need("npm")
    name, mark = "@corp_tools/lint", box.outside / "ran"
    scripts = {"postinstall": f"echo > {mark}"}
    Index(private / "@corp_tools").npm(name, {}, scripts=scripts)
    (tarball,) = private.glob("@corp_tools/*.tgz")
    where = f"http://{served}/@corp_tools/{tarball.name}"
    dist = {"tarball": where, "shasum": hashlib.sha1(tarball.read_bytes()).hexdigest()}
    version = {"name": name, "version": "1.0.0", "scripts": scripts, "dist": dist}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    (private / name).write_text(json.dumps(listing))
    npmrc = f"{key} = http://{served}/ ; ours\n//{served}/:_authToken={PASSWORD[:4]}${{REST}}\n"
    monkeypatch.setenv("REST", PASSWORD[4:])
    box.write({"../.npmrc": f"registry=http://{served}/public/\n"}).config(table(f"npm:{name}"))
    sync(box.write({".npmrc": npmrc + "ignore-scripts=true\n"}))
    assert not mark.exists()
    assert sync(box.write({".npmrc": npmrc + "ignore-scripts=false\n"})).startswith("installed")
    assert mark.exists()
    assert PASSWORD[:4] not in stored()
