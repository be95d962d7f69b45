import shutil
import subprocess

import pytest

from pytest_defence.contracts import AdapterContract
from pytest_defence.contracts.runner import validator_for
from tests.adapters.payloads import mended, places, statuses, tree
from tests.support import need, posix_only

pytestmark = pytest.mark.catalogue

MODULE = "module m\n\ngo 1.21\n"


class TestGoVet(AdapterContract):
    adapter, filename = "go-vet", "a.go"
    good = "package p\n\nfunc F__N__() {}\n"
    bad = "package p\n\nfunc F__N__(x int) { x = x }\n"
    line, code, comment = 3, "assign", "// {}"
    support = {"go.mod": MODULE}
    broken_config = {"go.mod": "bogus\n"}

    def name_for(self, stem):
        return f"x{stem}.go"  # Go refuses a name that starts with punctuation.

    def test_a_broken_package_costs_only_itself_and_its_importers(self, run_adapter):
        files = {
            "lib/a.go": 'package lib\n\nvar X int = "s"\n',
            "lib/b.go": "package lib\n",
            "user/a.go": 'package user\n\nimport "m/lib"\n\nvar Y = lib.X\n',
            "syntax/a.go": "package syntax\n\nfunc {\n",
            "header/a.go": "pakage header\n",
            "lost/a.go": 'package lost\n\nimport _ "m/nowhere"\n',
            "dash/-x.go": "package dash\n",
            "fine/a.go": "package fine\n",
            "vetted/a.go": self.bad,
        }
        said = self.check(run_adapter, files)
        unchecked = dict.fromkeys(["lib/b.go", "user/a.go", "dash/-x.go"], "no_verdict")
        assert statuses(said) == dict.fromkeys(files, "finding") | unchecked | {
            "fine/a.go": "clean"
        }
        assert places(said["lib/a.go"]) == [(3, 13)]
        assert "lib/a.go does not compile" in said["user/a.go"]["errors"][0]["msg"]

    def test_a_broken_test_does_not_stop_importers(self, run_adapter):
        files = {
            "lib/a.go": "package lib\n",
            "lib/a_test.go": 'package lib\n\nvar X int = "s"\n',
            "ext/a_test.go": 'package ext_test\n\nvar X int = "s"\n',
            "user/a.go": 'package user\n\nimport _ "m/lib"\n',
        }
        assert list(statuses(self.check(run_adapter, files)).values()) == [
            "no_verdict",
            "finding",
            "finding",
            "clean",
        ]

    def test_files_that_go_leaves_out_are_skipped(self, run_adapter):
        tagged = f"//go:build extra\n\n{self.bad}"
        files = {"_x.go": self.bad, "testdata/a.go": self.bad, "tagged.go": tagged}
        said = self.check(run_adapter, {"a.go": self.good, **files})
        assert statuses(said) == {"a.go": "clean"} | dict.fromkeys(files, "skipped")
        files = {"a.go": tagged}
        said = run_adapter("go-vet", files, support=self.support, args=["-tags", "extra"])
        assert statuses(said) == {"a.go": "finding"}

    def test_part_of_a_package_is_vetted_with_the_rest(self, run_adapter):
        said = self.check(
            run_adapter,
            {"a.go": "package p\n\nvar _ = F\n"},
            {"b.go": "package p\n\nfunc F(x int) { x = x }\n"},
        )
        assert (said["a.go"]["ok"], said["a.go"]["errors"]) == (True, [])

    def test_columns_and_fixes_count_code_points(self, run_adapter):
        source = 'package p\n\nfunc F(x int) { _ = "😀"; x = x }\n'
        payload = self.check(run_adapter, {"a.go": source})["a.go"]
        assert places(payload) == [(3, 26)]
        assert mended(source, payload["errors"][0]["suggestions"][0]) == source.replace("x = x", "")

    def test_no_module_is_a_skip(self, run_adapter):
        said = self.check(run_adapter, {"a.go": self.bad}, {"go.mod": None})
        assert "go.mod" in said["a.go"]["skipped"]

    def test_a_missing_dependency_is_not_fetched(self, run_adapter):
        need("go")
        module = f"{MODULE}\nrequire example.invalid/x v1.0.0\n"
        files = {"a.go": 'package p\n\nimport _ "example.invalid/x"\n'}
        env = {"GOFLAGS": "-mod=mod"}
        said = run_adapter("go-vet", files, support={"go.mod": module}, env=env)
        assert statuses(said) == {"a.go": "no_verdict"}
        assert tree(run_adapter.root) == {"a.go", "go.mod"}

    def test_explain(self, tmp_path):
        need("go")
        batch = validator_for("go-vet", tmp_path, {}).batch()
        assert "Printf" in batch.adapter.explain("printf", batch)
        assert batch.adapter.explain("bogus", batch) is None


TIDY, UNTIDY = "package p\n\nvar x = 1\n", "package p\n\nvar x  = 1\n"


def test_gofmt_s_syntax_error_stops_no_other_file(run_adapter):
    need("gofmt")
    broken = 'package p\n\nvar x = "😀" + )\n'
    said = run_adapter("gofmt-check", {"a.go": broken, "_b.go": UNTIDY, "c.go": TIDY})
    assert list(statuses(said).values()) == ["finding", "finding", "clean"]
    assert (places(said["a.go"])[0], said["a.go"]["errors"][0]["code"]) == (
        (3, 15),
        "defence.syntax",
    )
    assert mended(UNTIDY, said["_b.go"]["errors"][0]["fix"]) == TIDY


def importing_a_bad_module(box, args=()):
    need("go")
    box.config(f"[validators.go-vet]\ntimeout = 200\nargs = {list(args)}")
    box.write({f"{name}/go.mod": f"module {name}\ngo 1.21\n" for name in ("app", "lib")})
    box.write({"go.work": "go 1.21\nuse (\n./app\n./lib\n)\n"})
    box.write({"app/a.go": 'package app\n\nimport _ "lib"\n'})
    box.write({"lib/a.go": "package lib\n\nfunc F(x int) { x = x }\n"})


@pytest.mark.parametrize(
    "args", [[], ["./..."], ["-gcflags=all=-N"], ["--gcflags", "all=-N", "./..."]], ids=" ".join
)
def test_what_go_has_seen_as_an_import_is_still_vetted_and_the_reverse(box, args):
    importing_a_bad_module(box, args)
    for module, status in [("app", "clean"), ("lib", "finding"), ("app", "clean")]:
        assert box.check("--no-cache", module).statuses()[f"{module}/a.go::go-vet"] == status


def test_a_package_is_still_vetted_once_its_tests_have_gone(box):
    need("go")
    box.config("[validators.go-vet]\ntimeout = 200")
    box.write({"go.mod": MODULE, "a.go": 'package p\n\nimport _ "m/lib"\n'})
    box.write({"lib/a.go": "package lib\n\nfunc F(x int) { x = x }\n"})
    box.write({"lib/a_test.go": "package lib\n"})
    assert box.check().statuses()["lib/a.go::go-vet"] == "finding"
    (box.root / "lib/a_test.go").unlink()
    assert box.check().statuses()["lib/a.go::go-vet"] == "finding"


def test_what_go_last_said_of_an_import_is_not_replayed(box):
    importing_a_bad_module(box)
    subprocess.run(["go", "vet", "-json", "./lib"], cwd=box.root, check=True, capture_output=True)
    result = box.check("app").results["app/a.go::go-vet"]
    assert (result["status"], result.get("notes")) == ("clean", None)


@posix_only
def test_a_package_that_vet_leaves_out_is_not_hidden_by_another_s_tests(box):
    need("go")
    wrapper = f"""#!/bin/sh
for word; do shift; [ "$word" = ./b ] || set -- "$@" "$word"; done
exec {shutil.which("go")} "$@"
"""
    box.config("[validators.go-vet]\ntimeout = 200").write({"go.mod": MODULE})
    box.write({"a/a.go": "package a\n", "a/x_test.go": "package a_test\n", "b/b.go": "package b\n"})
    assert set(box.check("--no-cache").statuses("go-vet").values()) == {"clean"}
    box.write({".venv/pyvenv.cfg": "", ".venv/bin/go": wrapper})
    (box.root / ".venv/bin/go").chmod(0o755)
    assert box.check("--no-cache").statuses()["b/b.go::go-vet"] == "no_verdict"


def test_cgo_that_go_turns_off_is_no_verdict_in_ci(box, monkeypatch):
    need("go")
    monkeypatch.setenv("CI", "true")
    monkeypatch.delenv("CGO_ENABLED", raising=False)
    if subprocess.check_output(["go", "env", "CGO_ENABLED"]).strip() == b"1":
        pytest.skip("this go has cgo")
    source = 'package p\n\nimport "C"\n'
    box.config("[validators.go-vet]")
    box.write({"go.mod": MODULE, "a.go": source, "b_plan9.go": source})
    assert list(box.check().statuses("go-vet").values()) == ["no_verdict", "skipped"]
    assert box.config("[validators.go-vet]\nenv = { CGO_ENABLED = '0' }").check().code == 0
