"""``--since`` takes in what a change to a tool's other inputs can break."""

import pytest

from tests.support import need


def changing(box, files):
    """The status of each file that a partial run checks after ``files`` have changed."""
    results = box.commit().write(files).check("--since", "HEAD").results.values()
    return {each["file"]: each["status"] for each in results if each["tool"] != "tomllint"}


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("line", "rc"),
    [
        (". ./lib/outer.inc", ""),
        ('. "$(dirname "$0")/../lib/outer.inc"', "source-path=SCRIPTDIR"),
        ('# shellcheck source=lib/outer.inc\n. "$1"', ""),
        ("# shellcheck source-path=lib\ntrue && . outer.inc", ""),
    ],
)
def test_a_sourced_file(box, line, rc):
    need("shellcheck")
    box.config("[validators.shellcheck]").write({".shellcheckrc": rc, "other.sh": "#!/bin/sh\n"})
    box.write({"lib/outer.inc": ". lib/inner.inc\n", "lib/inner.inc": "name=a\n"})
    assert box.write({"bin/a.sh": f'#!/bin/sh\n{line}\necho "$name"\n'}).check().code == 0
    assert changing(box, {"lib/inner.inc": "other=a\n"}) == {"bin/a.sh": "finding"}


def crate(name, source, more=""):
    manifest = f"[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n{more}"
    return {f"{name}/Cargo.toml": manifest, f"{name}/src/lib.rs": source}


WORKSPACE = "[workspace]\nresolver = '2'\nmembers = ['base', 'mid', 'app', 'apart']\n"


@pytest.fixture
def crates(box):
    need("cargo")
    return box.config("[validators.cargo-check]").write(
        {"Cargo.toml": WORKSPACE + "dependencies.base.path = 'base'\n", "apart/n.in": "1"}
        | crate("base", "pub fn f() {}\n")
        | crate("mid", "pub use base::*;\n", "[dependencies]\nbase.workspace = true")
        | crate("app", "pub use mid::f;\n", "[dependencies]\nmid = { path = '../mid' }")
        | crate("apart", 'pub const N: &[u8; 1] = include_bytes!("../n.in");\n')
    )


@pytest.mark.catalogue
def test_a_crate_that_others_build_on(crates):
    assert changing(crates, {"base/src/lib.rs": "pub fn g() {}\n"}) == {
        "app/src/lib.rs": "finding",
        "base/src/lib.rs": "clean",
        "mid/src/lib.rs": "clean",
    }


@pytest.mark.catalogue
def test_a_file_that_a_crate_includes(crates):
    assert changing(crates, {"apart/n.in": "12"}) == {"apart/src/lib.rs": "finding"}


@pytest.mark.catalogue
@pytest.mark.parametrize("name", ["Cargo.toml", "Cargo.lock", "mid/Cargo.toml"])
def test_what_the_members_of_a_workspace_share(crates, name):
    assert changing(crates, {name: "["})["apart/src/lib.rs"] == "no_verdict"


@pytest.mark.catalogue
@pytest.mark.parametrize(
    "joined",
    [
        {"app/go.mod": "module app\ngo 1.21\nrequire lib v0.0.0\nreplace lib => ../lib\n"},
        {"go.work": "go 1.21\nuse (\n\t./app\n\t./lib // ours\n)\n"},
    ],
)
def test_a_local_go_module(box, joined):
    need("go")
    box.config("[validators.go-vet]\ntimeout = 200")
    box.write({f"{name}/go.mod": f"module {name}\ngo 1.21\n" for name in ("app", "lib")} | joined)
    box.write({"app/a.go": 'package app\n\nimport "lib"\n\nvar Y = lib.X\n'})
    box.write({"lib/a.go": "package lib\n\nvar X int\n"})
    changed = changing(box, {"lib/a.go": "package lib\n"})
    assert changed == {"app/a.go": "finding", "lib/a.go": "clean"}


@pytest.mark.catalogue
def test_a_config_that_gitleaks_s_own_extends(box):
    need("gitleaks")
    box.config("[validators.gitleaks]\nmatch = '*.txt'").write({"a.txt": "hush\n"})
    rule = "[[rules]]\nid = 'word'\nregex = '{}'\n"
    box.write({".gitleaks.toml": "[extend]\npath = 'b.toml'", "b.toml": rule.format("loud")})
    assert changing(box, {"b.toml": rule.format("hush")}) == {"a.txt": "finding"}
