"""``defence sync``, with real uv and npm, and packages that the tests make."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support import DEFENCE, is_running, need, wait_for

LINT = """\
import sys
def main():
    bad = [name for name in sys.argv[1:] if {word!r} in open(name).read()]
    sys.exit("found {word}" if bad else 0)
"""
# A build backend that logs its process, waits while a file exists, and hands over a ready wheel.
BACKEND = """\
import os, shutil, time
def build_wheel(directory, config_settings=None, metadata_directory=None):
    with open({log!r}, "a") as log:
        print(os.getpid(), file=log)
    while os.path.exists({gate!r}):
        time.sleep(0.02)
    return os.path.basename(shutil.copy({wheel!r}, directory))
"""


class Index:
    def __init__(self, directory):
        self.directory = directory
        self.gate, self.log = directory / "gate", directory / "builds"
        directory.mkdir()

    def wheel(self, name, version="1", code="", metadata="", files=()):
        info = f"{name}-{version}.dist-info"
        head = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        content = {
            f"{name}/__init__.py": code,
            f"{info}/METADATA": head + metadata,
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            **dict(files),
        }
        if "def main" in code:
            content[f"{info}/entry_points.txt"] = f"[console_scripts]\n{name} = {name}:main\n"
        content[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in (*content, f"{info}/RECORD"))
        path = self.directory / f"{name}-{version}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as archive:
            for member, text in content.items():
                archive.writestr(member, text)
        return path

    def tarball(self, name, files):
        path = self.directory / name
        with tarfile.open(path, "w:gz") as archive:
            for member, text in files.items():
                entry = tarfile.TarInfo(f"package/{member}")
                entry.size, entry.mode = len(text), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        return path

    def npm(self, name, files, **manifest):
        files = {"package.json": json.dumps({"name": name, "version": "1.0.0", **manifest})} | files
        return f"npm:{self.tarball(name.replace('/', '-') + '.tgz', files)}"

    def held(self):
        """A requirement for ``slow``, whose installation stops until ``gate`` is removed."""
        self.gate.touch()
        wheel = self.wheel("slow", code=LINT.format(word="bad"))
        backend = BACKEND.format(log=str(self.log), gate=str(self.gate), wheel=str(wheel))
        project = "[build-system]\nrequires = []\nbuild-backend = 'b'\nbackend-path = ['.']\n"
        source = self.tarball("source.tar.gz", {"pyproject.toml": project, "b.py": backend})
        return f"slow @ {source.as_uri()}"


@pytest.fixture
def index(box, monkeypatch):
    made = Index(box.outside / "index")
    made.wheel("lint", "1", LINT.format(word="bad"))
    made.wheel("lint", "2", LINT.format(word="good"))
    made.wheel("words", code="WORD = 'bad'\n", files={"words/py.typed": ""})
    monkeypatch.setenv("UV_FIND_LINKS", str(made.directory))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(box.outside / "uv"))
    monkeypatch.setenv("npm_config_offline", "true")
    box.write({"bad.txt": "bad\n", "good.txt": "good\n"})
    return made


def table(*packages, name="t", cmd="lint {file}", more=""):
    keys = f"cmd = {json.dumps(cmd)}\npackages = {json.dumps(packages)}\n{more}"
    return f"[validators.{name}]\nmatch = '*.txt'\noutput = 'exit-code'\n{keys}\n"


def sync(box, code=0):
    done = box.defence("sync")
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def start_sync():
    """With SIGINT heeded, even if a shell started the tests in the background."""
    return subprocess.Popen(
        ["env", "--default-signal=INT", DEFENCE, "sync"], stdout=subprocess.PIPE, text=True
    )


def flagged(box, *args):
    statuses = box.check(*args).statuses("::t")
    assert set(statuses.values()) <= {"clean", "finding"}, statuses
    return [pair.removesuffix("::t") for pair, status in statuses.items() if status == "finding"]


def environments():
    return [each.parent for each in Path(os.environ["DEFENCE_CACHE_DIR"]).glob("*/*/*/pyvenv.cfg")]


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def test_a_pinned_tool_is_not_installed_until_synced_and_no_other_copy_runs(box, index):
    script(box.root / ".venv/bin/lint", "#!/bin/sh\n")
    box.config(table("lint==1", more=f"bad = 'bad'\nenv.PATH = '{box.root}/.venv/bin'"))
    assert "defence sync" in box.check().reason("bad.txt::t")
    assert box.check("--require", "t").code == 1
    doctor = box.defence("doctor")
    assert (doctor.returncode, "defence sync" in doctor.stdout) == (1, True)
    assert not environments()

    assert sync(box) == "installed t: lint==1\n"
    assert flagged(box) == ["bad.txt"]
    assert box.check().results["good.txt::t"]["evidence"] == "canary"
    doctor = box.defence("doctor")
    assert (doctor.returncode, f"{environments()[0]}/bin/lint" in doctor.stdout) == (0, True)


def test_equal_sets_are_shared_across_projects_and_need_no_index_again(box, index):
    box.config(f"projects = ['sub']\n{table('lint==1', 'words')}")
    box.write({"sub/defence.toml": table("words", "lint==1", name="u", more="opt_in = true")})
    assert sync(box) == "installed t, sub/u: lint==1, words\n"
    shutil.rmtree(index.directory)
    shutil.rmtree(box.outside / "uv")
    assert box.defence("sync", cwd="sub").stdout == "present   u: lint==1, words\n"
    assert len(environments()) == 1


def test_each_kind_of_requirement_stays_one_argument(box, index):
    index.wheel("more", metadata="Provides-Extra: all\nRequires-Dist: words; extra == 'all'\n")
    url = f"direct @ {index.wheel('direct').as_uri()}"
    box.config(table("lint >= 1, < 2", "more[all]", "absent; python_version < '3'", url))
    sync(box)
    installed = {each.name for each in environments()[0].glob("lib/*/*/*.dist-info")}
    assert installed == {f"{each}-1.dist-info" for each in ("lint", "more", "words", "direct")}


@pytest.mark.parametrize(
    "entry", ["", "npm:", " --target=x", "npm:-g", ".[toml]", "conda:", "conda:other::lint"]
)
def test_an_entry_that_is_no_package_is_refused(box, index, entry):
    box.config(table("lint", entry))
    for done in map(box.defence, ("sync", "check")):
        assert done.returncode == 2
        assert f"validators.t.packages: {entry!r}" in done.stderr
    assert not environments()


def test_one_failure_is_shown_and_does_not_stop_the_rest(box, index):
    box.config(table("lint==9", name="u") + table("lint==1"))
    said = sync(box, 1)
    assert "failed    u: lint==9\n    uv exited 1\n" in said
    assert "No solution found" in said
    assert "installed t: lint==1\n" in said
    assert len(environments()) == 1
    assert "defence sync" in box.check().reason("bad.txt::u")


def test_every_way_to_name_python_gives_the_environments(box, index):
    code = "import sys, words\nsys.exit(words.WORD in open(sys.argv[1]).read())\n"
    script(box.root / "x.py", f"#!/usr/bin/env python\n{code}")
    starts = ("python x.py", "{python} x.py", "./x.py", "sh -c '{python} x.py \"$1\"' sh")
    box.config(
        "".join(table("words", name=f"t{i}", cmd=f"{s} {{file}}") for i, s in enumerate(starts))
    )
    sync(box)
    statuses = box.check("bad.txt", "good.txt").statuses()
    assert statuses == {
        f"{file}.txt::t{i}": status
        for i in range(len(starts))
        for file, status in (("bad", "finding"), ("good", "clean"))
    }


def test_the_index_xdist_and_a_fix_use_the_environment(box, index):
    mend = "import sys, words; open(sys.argv[1], 'w').write(words.WORD[::-1])"
    fix = f"fix = {json.dumps(['{python}', '-c', mend, '{file}'])}"
    box.config(table("lint==1", "words", more=fix)).commit()
    sync(box)
    ids = box.pytest("--defence-only", "-n", "1").ids
    assert sorted(v for k, v in ids.items() if k.endswith("::t")) == ["failed", "passed"], ids
    box.write({"new.txt": "bad"}).git("add", "new.txt")
    box.write({"new.txt": "good"})
    assert flagged(box, "--staged") == ["new.txt"]
    assert box.defence("fix").returncode == 0
    assert (box.root / "bad.txt").read_text() == "dab"


def test_cached_verdicts_follow_what_is_installed(box, index):
    script(box.root / "x.sh", '#!/bin/sh\nexec lint "$@"\n')
    box.config(table("lint", cmd="./x.sh {file}", more="cache = true"))
    sync(box)
    assert flagged(box) == ["good.txt"]
    shutil.rmtree(environments()[0])
    assert "defence sync" in box.check().reason("good.txt::t")
    (index.directory / "lint-2-py3-none-any.whl").unlink()
    assert sync(box) == "installed t: lint\n"
    assert flagged(box) == ["bad.txt"]


@pytest.mark.parametrize("lost", ["bin/python", "bin/lint", "lib/*/*/lint", "../synced"])
def test_a_damaged_environment_is_not_used_and_is_mended(box, index, lost):
    box.config(table("lint==1"))
    sync(box)
    (path,) = environments()[0].glob(lost)
    path.rename(box.outside / "lost")
    assert "defence sync" in box.check().reason("bad.txt::t")
    assert sync(box) == "installed t: lint==1\n"
    assert flagged(box) == ["bad.txt"]
    assert len(environments()) == 1


def test_another_python_gets_another_environment(box, index):
    script(other := box.outside / "python", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    chosen = table("lint==1", name="u", more=f"env.DEFENCE_PYTHON = '{other}'")
    box.config(table("lint==1") + chosen)
    sync(box)
    assert len(environments()) == 2
    other.unlink()
    assert f"failed    u\n    {other} is not installed\npresent   t:" in sync(box, 1)


def test_concurrent_syncs_install_once(box, index):
    box.config(table(index.held(), cmd="slow {file}"))
    syncs = [start_sync() for _ in range(3)]
    try:
        wait_for(index.log.exists)
        assert "defence sync" in box.check().reason("bad.txt::t")
    finally:
        index.gate.unlink()
    said = sorted(each.communicate()[0].split()[0] for each in syncs)
    assert said == ["installed", "present", "present"]
    assert flagged(box) == ["bad.txt"]


@pytest.mark.parametrize(("signal", "code"), [(9, -9), (2, 130)])
def test_a_killed_sync_leaves_nothing_in_use_and_the_next_mends_it(box, index, signal, code):
    box.config(table(index.held(), "lint==1"))
    with start_sync() as child:
        try:
            wait_for(lambda: index.log.exists() and index.log.read_text())
            child.send_signal(signal)
            assert child.wait(20) == code
            wait_for(lambda: not is_running(int(index.log.read_text())))
        finally:
            index.gate.unlink()
    assert "defence sync" in box.check().reason("bad.txt::t")
    assert sync(box).startswith("installed")
    assert flagged(box) == ["bad.txt"]
    assert len(environments()) == 1


@pytest.mark.catalogue
def test_npm_and_pypi_mix_and_the_projects_settings_do_not_apply(box, index, monkeypatch):
    need("npm")
    code = (
        "#!/usr/bin/env node\nconst plugin = require(process.cwd() + '/config.js');\n"
        "process.exit(require('child_process').spawnSync(plugin, process.argv.slice(2)).status);"
    )
    tool = index.npm("@scope/tool", {"cli.js": code}, bin={"tool": "cli.js"})
    plugin = index.npm("plugin", {"index.js": "module.exports = 'lint';"})
    box.config(table(tool, plugin, "lint==1", cmd="tool {file}")).write(
        {
            "config.js": "module.exports = require('plugin');",
            "package.json": '{"workspaces": [".cache/*/*/*"]}',
            ".npmrc": "bin-links=false\n",
            "pyproject.toml": "[tool.uv]\noverride-dependencies = ['lint==2']\n"
            "[tool.uv.workspace]\nmembers = ['.cache/*/*/*']\n",
            "uv.toml": f"[pip]\ntarget = '{box.root}/vendored'\n",
        }
    )
    monkeypatch.setenv("DEFENCE_CACHE_DIR", str(box.root / ".cache"))
    monkeypatch.setenv("UV_PROJECT", str(box.root))
    monkeypatch.setenv("UV_SYSTEM_PYTHON", "1")
    monkeypatch.setenv("npm_config_dry_run", "true")
    before = {each: each.read_bytes() for each in box.root.iterdir()}
    sync(box)
    assert {
        each: each.read_bytes() for each in box.root.iterdir() if each.name != ".cache"
    } == before
    assert flagged(box) == ["bad.txt"]


def test_the_users_own_index_settings_apply(box, index, monkeypatch):
    box.config(table("lint==1"))
    monkeypatch.setenv("UV_FIND_LINKS", os.path.relpath(index.directory))
    sync(box)
    box.config(table("lint==2"))
    monkeypatch.delenv("UV_FIND_LINKS")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(box.outside))
    script(box.outside / "uv/uv.toml", f"find-links = ['{index.directory}']\n")
    assert sync(box) == "installed t: lint==2\n"


def test_a_setting_that_sends_packages_elsewhere_is_a_failure(box, index, monkeypatch):
    box.config(table("lint==1")).write({"uv.toml": f"pip.target = '{box.root}/vendored'"})
    monkeypatch.setenv("UV_CONFIG_FILE", "uv.toml")
    assert "uv.toml makes uv install elsewhere" in sync(box, 1)
    assert not (box.root / "vendored").exists()
    monkeypatch.delenv("UV_CONFIG_FILE")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(box.outside))
    script(box.outside / "uv/uv.toml", "pip.target = 'vendored'")
    assert "your uv.toml makes uv install elsewhere" in sync(box, 1)


def test_a_server_is_started_in_the_environment(box, index):
    code = f"import os, words; open({str(box.log)!r}, 'w').write(os.environ['PATH'])"
    server = json.dumps(["env", "{python}", "-c", code])
    box.config(f"[validators.lsp-diag]\nmatch = '*.txt'\npackages = 'words'\nserver = {server}")
    assert "defence sync" in box.check().reason("bad.txt::lsp-diag")
    sync(box)
    box.check("bad.txt")
    assert box.log.read_text().startswith(f"{environments()[0]}/bin:")


def test_uv_comes_from_path_without_the_extra_or_else_the_extra_is_named(box, index, monkeypatch):
    from uv import find_uv_bin

    script(box.outside / "hidden/uv.py", "raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(box.outside / "hidden"))
    monkeypatch.setenv("PATH", str(box.outside / "hidden"))
    box.config(table("lint==1", "npm:x", name="u") + table("npm:x"))
    said = sync(box, 1)
    assert "'uv>=" in said
    assert "npm is not installed" in said
    (box.outside / "hidden/uv").symlink_to(find_uv_bin())
    box.config(table("lint==1"))
    assert sync(box) == "installed t: lint==1\n"


def test_each_adapter_is_prepared(box):
    assert sync(box).startswith("Nothing to install")
    plugin = """\
import pytest_defence as d
class Fetches(d.Adapter):
    name, match = "fetches", "*"
    def check(self, batch):
        return {}
    def prepare(self, batch):
        if batch.settings.args:
            raise d.ToolFault("no luck")
        return "its rules"
def pytest_defence_adapters():
    return [Fetches()]
"""
    box.write({"mine.py": plugin}).config("""
        plugins = ["mine.py"]
        validators.first = { adapter = "fetches", args = "x" }
        validators.fetches = {}
    """)
    assert sync(box, 1) == "failed    first\n    no luck\nprepared  fetches: its rules\n"


def test_a_real_type_checker_resolves_imports_among_its_packages(box):
    """The only test here that needs the package index."""
    words = Index(box.outside / "index").wheel("words", code="WORD: str = 'bad'\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    (next(box.root.glob(".venv/lib/*/site-packages")) / "local.py").touch()
    box.write({"a.py": "import words\n\nprint(words.WORD)\n", "b.py": "import local\n"})
    box.config(f"[validators.ty]\npackages = ['ty==1.5.0', '{words}']")
    sync(box)
    assert box.check().statuses("::ty") == {"a.py::ty": "clean", "b.py::ty": "finding"}


@pytest.fixture
def online(index, monkeypatch):
    """We may install, from the test's own index."""
    monkeypatch.delenv("DEFENCE_OFFLINE")


@pytest.mark.usefixtures("online")
@pytest.mark.parametrize("command", ["check", "fix"])
def test_a_pinned_tool_is_installed_on_first_use_and_only_then(box, command):
    box.config(table("lint==1"))
    first, second = box.defence(command), box.defence(command)
    assert (first.returncode, "found bad" in first.stdout) == (1, True)
    assert "installed lint==1, for t" in first.stderr
    assert (second.stdout, second.stderr) == (first.stdout, "")


@pytest.mark.usefixtures("online")
def test_pytest_installs_once_before_its_workers_start(box):
    box.config(table("lint==1"))
    box.pytest("--defence-only", "--collect-only")
    assert environments() == []
    run = box.pytest("--defence-only", "-n", "2")
    assert (run.ids["bad.txt::t"], run.ids["good.txt::t"]) == ("failed", "passed")
    assert (run.output.count("installed lint==1"), len(environments())) == (1, 1)


@pytest.mark.usefixtures("online")
def test_a_teammate_who_never_ran_sync_cannot_commit_a_finding(box):
    box.config(table("lint==1")).commit().defence("install")
    box.write({"new.txt": "bad\n"}).git("add", "-A")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        box.git("commit", "-qm", "unchecked")
    assert b"found bad" in refusal.value.stderr


@pytest.mark.usefixtures("online")
@pytest.mark.parametrize(
    ("package", "args"),
    [("lint==1", ["--offline"]), ("lint==99", [])],
    ids=["offline", "a failure"],
)
def test_a_pinned_tool_that_is_not_installed_gives_no_verdict(box, package, args):
    checked = box.config(table(package)).check(*args)
    assert (checked.code, set(checked.statuses("::t").values())) == (1, {"no_verdict"})
    assert environments() == []


@pytest.mark.usefixtures("online")
def test_nothing_is_installed_for_an_edit_or_for_a_validator_with_no_pair(box):
    box.config(table("lint==1")).write({"a.json": "{}"})
    box.check("a.json")
    box.check("--stdin-path", "a.txt")
    box.defence("apply", "edit", "good.txt", "good", "fine")
    box.defence("doctor")
    assert environments() == []
