"""``defence update``, with the real installers and registries that the tests fill."""

import json

import pytest
import tomli
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_defence.updating.pins import ConfigFile, Pin
from tests.cli.test_lock import KINDS, lock, slow
from tests.cli.test_sync import Index, environments, flagged, table
from tests.support import posix_only

pytestmark = posix_only


@pytest.fixture
def published(registries):
    return registries


def update(box, *args, code=0):
    done = box.defence("update", *args)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def files(box):
    return {path: path.read_bytes() for path in box.root.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", KINDS)
def test_a_pin_moves_to_the_newest_release_that_is_final_and_old_enough(box, published, kind):
    published.lint(kind, "1.9.0")
    published.lint(kind, "1.10.0", days_old=8)
    withdrawn = {"pypi": {"yanked": True}, "npm": {"deprecated": "broken"}}
    if kind in withdrawn:
        published.lint(kind, "1.11.0", **withdrawn[kind])
    published.lint(kind, "2.0.0-rc.1" if kind == "npm" else "2.0.0rc1")
    published.lint(kind, "3.0.0", days_old=6)
    published.core(kind, "2.0.0", "good", days_old=8)
    published.core(kind, "3.0.0", "neither", days_old=6)
    before = files(box.config(table(published.entry(kind, "1.0.0"))))

    assert "lint from 1.0.0 to 3.0.0" in update(box, "--check", "--cooldown=5", code=1)
    assert (files(box), environments()) == (before, [])

    output = update(box)
    assert "lint from 1.0.0 to 1.10.0\nwrote defence.toml, defence.lock\n" in output
    assert "good.txt" in output.partition("With the new versions:")[2]
    assert box.read("defence.toml").decode() == table(published.entry(kind, "1.10.0"))
    assert flagged(box, "--offline") == ["good.txt"]


@slow
def test_a_pin_that_is_younger_than_the_cooldown_stays_and_is_locked(box, published):
    published.lint("pypi", "2.0.0", days_old=1)
    box.config(table("lint==2.0.0"))
    assert "lint==2.0.0 is locked with no cooldown" in update(box)
    before = files(box)
    assert "keeps its entry" in update(box)
    assert (files(box), "No pin" in update(box, "--check")) == (before, True)


@slow
def test_pins_of_one_package_move_together_as_far_as_a_plugin_allows(box, published):
    for version in ("2.0.0", "3.0.0"):
        published.lint("pypi", version)
    published.server.wheel("plugin", "1", metadata="Requires-Dist: lint<2\n")
    published.server.wheel("plugin", "2", metadata="Requires-Dist: lint<3\n")
    box.config(f"projects = ['sub']\npins.lint = '1.0.0'\n{table('lint', 'core>=1')}")
    box.write({"sub/defence.toml": table("Lint == 1.0.0", "plugin==1")}).commit()
    update(box)
    assert box.read("sub/defence.toml").decode() == table("Lint == 2.0.0", "plugin==2")
    assert b"pins.lint = '2.0.0'\n" in box.read("defence.toml")
    assert b"plugin==2" in box.read("sub/defence.lock")
    assert b"plugin" not in box.read("defence.lock")


@slow
def test_only_what_is_named_moves_in_the_config_and_in_the_lock(box, published):
    published.server.wheel("other", "1", metadata="Requires-Dist: core\n")
    lock(box.config(table("lint==1.0.0") + table("other==1", name="u", more="opt_in = true")))
    published.lint("pypi", "2.0.0")
    published.core("pypi", "2.0.0", "good")
    published.server.wheel("other", "2")
    assert "Did you mean 'lint'?" in update(box, "lunt", code=2)
    update(box, "t")
    entries = json.loads(box.read("defence.lock"))["environments"]
    versions = [list(entry["pypi"]) for entry in entries]
    assert versions == [["core==2.0.0", "lint==2.0.0"], ["core==1.0.0", "other==1"]]


@slow
def test_a_bases_pins_are_locked_and_not_moved_and_one_persons_are_neither(box, published):
    published.lint("pypi", "2.0.0")
    others = {
        "ci/base.toml": table("lint==1.0.0"),
        "defence.local.toml": table("lint==1.0.0", "core", name="mine"),
    }
    box.write(others).config("extends = ['ci/base.toml']")
    assert "left lint at 1.0.0" in update(box)
    assert {name: box.read(name).decode() for name in others} == others
    (entry,) = json.loads(box.read("defence.lock"))["environments"]
    assert entry["packages"] == ["lint==1.0.0"]
    assert box.check().statuses()["bad.txt::mine"] == "finding"

    box.write({"ci/base.toml": table("lint==2.0.0")})
    assert "no longer fits" in box.defence("check").stderr


def test_nothing_changes_if_a_new_version_cannot_be_installed(box, published):
    published.lint("conda", "2.0.0")
    published.lint("pypi", "2.0.0")
    next(published.channel.directory.glob("*/lint-2*")).unlink()
    before = files(box.config(table("lint==1.0.0") + table("conda:lint=1.0.0", name="u")))
    assert "nothing was changed. conda:lint=2.0.0" in update(box, code=2)
    assert files(box) == before


@slow
def test_an_edit_that_is_saved_meanwhile_is_kept(box, published):
    class Saving(list):
        def append(self, request):
            box.config("# mine\n" + table("lint==1.0.0"))

    published.lint("pypi", "2.0.0")
    published.server.requests = Saving()
    assert "defence.toml was edited meanwhile" in update(box.config(table("lint==1.0.0")), code=2)
    assert box.read("defence.toml").startswith(b"# mine")
    assert not (box.root / "defence.lock").exists()


@pytest.mark.parametrize("kind", ["pypi", KINDS[-1]])
def test_a_release_of_unknown_age_is_not_passed_over_in_silence(box, published, kind):
    published.lint(kind, "2.0.0", days_old=None)
    box.config(table(published.entry(kind, "1.0.0")))
    assert "does not say how old lint 2.0.0 is" in update(box, "--check", code=2)
    assert "to 2.0.0" in update(box, "--check", "--cooldown=0", code=1)


@slow
def test_only_for_a_public_tool_does_it_look_past_the_first_index(box, published):
    wheels = Index(box.outside / "wheelhouse")
    for name in ("codespell", "lint"):
        wheels.wheel(name, "1.0.0")
        published.server.wheel(name, "2.0.0")
    box.write({"pyproject.toml": f"[tool.uv]\nfind-links = ['{wheels.directory}']"})
    box.config(table("lint==1.0.0") + "[validators.codespell]\npackages = 'codespell==1.0.0'")
    assert update(box, "--check", code=1) == "would move codespell from 1.0.0 to 2.0.0\n"


def test_a_package_that_the_index_lacks_is_not_called_up_to_date(box, published):
    box.config(table("absent==1"))
    assert "absent" in update(box, "--check", code=2)


_LAYOUTS = [
    "[tool.defence.validators.a]\npackages = [\n  QENTRYQ,  # was 1.0.0\n  'x>=1.0.0',\n]\n",
    "[tool.defence.validators.b]\npackages   =  QENTRYQ  # why\nargs = 'a==1.0.0'\n",
    "[tool.defence.validators.c]\npackages = [ 'y==1.0.0; os_name == \"nt\"',QENTRYQ ]\n",
    "[tool.defence]\nvalidators.d = {packages = [QENTRYQ],timeout=5}\n",
    "[tool.defence.pins]\n# Shared.\nQNAMEQ = QVERSIONQ # why\n",
    "[project]\ndependencies = ['a==1.0.0']\n",
    "[[tool.mypy.overrides]]\nmodule = 'x'\n",
    "[[tool.mypy.overrides]]\n\n\nmodule = 'y'\n",
]


@settings(max_examples=25)
@given(
    st.permutations(_LAYOUTS),
    st.sampled_from([("a[b]", "=="), ("npm:@s/a", "@"), ("conda:a", "=")]),
    st.sampled_from("'\""),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_only_the_versions_of_the_pins_are_rewritten(layouts, package, quote, ending, encoding):
    def config(version):
        text = "".join(layouts).replace("ENTRY", "".join(package) + version)
        text = text.replace("NAME", package[0]).replace("VERSION", version).replace("Q", quote)
        return text.replace("\n", ending).encode(encoding)

    try:
        tomli.loads(config("1.0.0").decode(encoding))
    except tomli.TOMLDecodeError:  # Some orders define a table twice.
        return
    file = ConfigFile("pyproject.toml", config("1.0.0"))
    assert file.pins() == {Pin.of("".join(package) + "1.0.0")}
    assert file.moved(dict.fromkeys(file.pins(), "2.10.0")) == config("2.10.0")
