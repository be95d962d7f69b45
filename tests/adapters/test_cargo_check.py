import os

import pytest

from pytest_defence.contracts import AdapterContract
from pytest_defence.contracts.runner import validator_for
from tests.adapters.payloads import mended, places, statuses, tree
from tests.support import need

pytestmark = pytest.mark.catalogue

BAD = 'fn main() {\n    let _: u8 = "s";\n}\n'


def manifest(name="p"):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n'


class TestCargoCheck(AdapterContract):
    adapter, filename = "cargo-check", "src/a.rs"
    good, bad, line, code, comment = "fn main() {}\n", BAD, 2, "E0308", "// {}"
    ignored = {"Cargo.toml": manifest(), "src/lib.rs": ""}
    broken_config = {"Cargo.toml": "[package\n"}

    def support_for(self, names):
        bins = [f'[[bin]]\nname = "b{n}"\npath = "{name}"\n' for n, name in enumerate(names)]
        return {"Cargo.toml": manifest() + "".join(bins)}


@pytest.fixture
def cargo(run_adapter):
    need("cargo")
    return lambda files, support=(): run_adapter(
        "cargo-check", files, support={"Cargo.toml": manifest(), **dict(support)}, inner_s=120
    )


def test_only_files_that_rustc_read_pass_and_nothing_is_written(cargo, run_adapter):
    warns = "pub fn f() { /*😀*/ let x = 1; }\n"
    files = {"src/lib.rs": "pub mod a;\n", "src/a.rs": warns, "build.rs": "fn main() {}\n"}
    said = cargo(files | {"src/orphan.rs": BAD})
    assert statuses(said) == dict.fromkeys(files, "clean") | {"src/orphan.rs": "skipped"}
    assert places(said["src/a.rs"]) == [(1, 24)]
    assert mended(warns, said["src/a.rs"]["errors"][0]["fix"]) == warns.replace("x", "_x")
    assert tree(run_adapter.root) == {*files, "src/orphan.rs", "Cargo.toml"}


def test_a_crate_that_fails_leaves_its_other_files_unchecked(cargo):
    said = cargo({"src/lib.rs": "", "tests/t/main.rs": "mod a;\n", "tests/t/a.rs": BAD})
    assert list(statuses(said).values()) == ["clean", "no_verdict", "finding"]
    assert said["tests/t/a.rs"]["errors"][0]["see_also"].endswith("/E0308.html")


def test_an_error_in_a_library_macro_is_placed_at_the_call(cargo):
    said = cargo({"src/lib.rs": 'pub fn f() {\n    assert_eq!(1u8, "s");\n}\n'})
    assert places(said["src/lib.rs"])[0][0] == 2


def test_workspace_members_are_checked_apart(cargo, run_adapter):
    support = {
        "Cargo.toml": '[workspace]\nmembers = ["a", "b"]\nresolver = "2"\n',
        "a/Cargo.toml": manifest("a"),
        "b/Cargo.toml": manifest("b") + '[dependencies]\na = { path = "../a" }\n',
    }
    files = {"a/src/lib.rs": "pub fn f() {}\n", "b/src/lib.rs": "pub fn g() { a::f(1) }\n"}
    assert list(statuses(cargo(files, support)).values()) == ["clean", "finding"]
    assert tree(run_adapter.root) == {*files, *support}


def test_a_stale_lock_file_is_left_alone(cargo, run_adapter):
    said = cargo({"src/lib.rs": ""}, {"Cargo.lock": "version = 3\n"})
    assert statuses(said) == {"src/lib.rs": "no_verdict"}
    assert (run_adapter.root / "Cargo.lock").read_text() == "version = 3\n"


def test_a_file_with_an_old_timestamp_is_compiled_again(box):
    need("cargo")
    box.config("[validators.cargo-check]").write({"Cargo.toml": manifest()})
    for source, status in [("fn main() {}\n", "clean")] * 2 + [(BAD, "finding")]:
        box.write({"src/main.rs": source})
        os.utime(box.root / "src/main.rs", (1e9, 1e9))
        assert box.check().statuses("cargo-check") == {"src/main.rs::cargo-check": status}


def test_explain(tmp_path):
    need("cargo", "rustc")
    batch = validator_for("cargo-check", tmp_path, {}).batch()
    assert "Expected type" in batch.adapter.explain("E0308", batch)
    assert batch.adapter.explain("E9999", batch) is None
