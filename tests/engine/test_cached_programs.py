"""A whole program's cached verdicts are those that its tool would give now."""

import json
import shutil
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.support import need, rechecked

SITE = f".venv/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
INT, STR = "x: int = 1\n", "x: str = ''\n"
NUMBER, STRING = "export declare const x: number;\n", "export declare const x: string;\n"
IGNORED = {".gitignore": ".venv/\nnode_modules/\nignored/\ndist/\n"}


def make_environment(root):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)


def python_user(*modules):
    return "".join(
        f"from {name} import x as x{n}\ny{n}: int = x{n}\n" for n, name in enumerate(modules)
    )


def typescript_user(*modules):
    return "".join(
        f'import {{ x as x{n} }} from "{name}";\nexport const y{n}: number = x{n};\n'
        for n, name in enumerate(modules)
    )


def tsconfig(options=(), **keys):
    quick = {"lib": ["es5"], "skipLibCheck": True, "module": "es2020"}
    options = quick | {"moduleResolution": "bundler"} | dict(options)
    return json.dumps({"compilerOptions": options, **keys})


def start(box, validator, files, table=""):
    box.config(f"[validators.{validator}]\n{table}").write(IGNORED | files).commit()


def assert_a_clone_hits(box):
    """It is deeper too, and each of its files is new to the file system."""
    clone = box.root.parent / "elsewhere/clone"
    shutil.copytree(box.root, clone, symlinks=True, copy_function=shutil.copy)
    assert {each["cached"] for each in box.check(cwd=clone).results.values()} == {True}


# Each file, and the texts that it may have. The first is where it starts, and None is absence.
PYTHON = {
    "main.py": [python_user("excluded", "ignored.lib", "dependency", "missing")],
    "excluded.py": [INT, STR],
    "ignored/lib.py": [INT, STR, None],
    "ignored/lib.pyi": [None, STR],
    "ignored/lib/__init__.py": [None, STR],
    "dependency.py": [None, STR],
    f"{SITE}/dependency/py.typed": [""],
    f"{SITE}/dependency/__init__.py": [INT, STR],
    f"{SITE}/dependency-stubs/__init__.pyi": [None, STR],
    "missing.py": [None, INT],
}
TYPESCRIPT = {
    "main.ts": [typescript_user("./excluded", "./ignored/lib", "dependency", "./new/missing")],
    "excluded.ts": [NUMBER, STRING],
    "ignored/lib/index.ts": [NUMBER, STRING, None],
    "ignored/lib.d.ts": [None, STRING],
    "node_modules/dependency/package.json": ["{}", '{"types": "other.d.ts"}'],
    "node_modules/dependency/index.d.ts": [NUMBER, STRING],
    "node_modules/dependency/other.d.ts": [STRING],
    "new/missing.ts": [None, NUMBER],
    "tsconfig.json": [
        tsconfig(each, files=["main.ts"]) for each in ({}, {"rootDirs": ["new", "ignored"]})
    ],
}
PROGRAMS = {
    "mypy": PYTHON | {"mypy.ini": ["[mypy]\n", "[mypy]\nignore_missing_imports = True\n"]},
    "pyright": PYTHON | {"pyrightconfig.json": ["{}", '{"reportMissingImports": false}']},
    "pylint": PYTHON
    | {"pylintrc": [f"[MAIN]\ndisable=C{more}\n" for more in ("", ",import-error")]},
    "pyrefly": PYTHON | {"pyrefly.toml": ["", "errors.missing-import = false\n"]},
    "ty": PYTHON | {"ty.toml": ["", "rules.unresolved-import = 'ignore'\n"]},
    "tsc-check": TYPESCRIPT,
}


@pytest.mark.catalogue
@pytest.mark.parametrize("validator", PROGRAMS)
def test_a_cached_sweep_equals_an_uncached_one(box, validator):
    need(validator.removesuffix("-check"))
    texts = PROGRAMS[validator]
    first = {name: each[0] for name, each in texts.items()}
    changes = [(name, text) for name, each in texts.items() for text in each[1:]]
    if validator != "tsc-check":
        make_environment(box.root)
    start(box, validator, first, "match = '/main.*'")
    box.check()
    assert_a_clone_hits(box)

    def said(*args):
        results = box.check(*args).results.values()
        verdicts = [(each["file"], each["status"], each["errors"]) for each in results]
        return any(each["cached"] for each in results), verdicts

    @settings(max_examples=3, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.lists(st.sampled_from(changes), min_size=2, max_size=2, unique=True))
    def holds(edits):
        for change in (first, *({name: text} for name, text in edits)):
            box.write(change)
            was_cached, verdicts = said()
            if was_cached:  # A miss is an uncached sweep.
                assert verdicts == said("--no-cache")[1]

    holds()


@pytest.mark.catalogue
@pytest.mark.parametrize("validator", ["pylint", "pyrefly", "ty"])
def test_a_coarse_key_sees_ignored_modules_and_installed_packages(box, validator):
    need(validator)
    make_environment(box.root)
    files = {"main.py": "from lib import x\n\nprint(x)\n", "pylintrc": "[MAIN]\ndisable=C\n"}
    start(box, validator, files | {"pyrefly.toml": "", ".gitignore": ".venv\n/lib.py\n"})
    assert rechecked(box) == ["main.py"]
    assert rechecked(box, {"lib.py": INT}) == []
    assert rechecked(box, {"lib.py": ""}) == ["main.py"]
    installed = {f"{SITE}/lib.py": INT, f"{SITE}/lib-1.dist-info/RECORD": "lib.py,sha256=1,1\n"}
    assert rechecked(box, {"lib.py": None, **installed}) == []
    upgraded = {f"{SITE}/lib.py": "", f"{SITE}/lib-1.dist-info/RECORD": "lib.py,sha256=2,0\n"}
    assert rechecked(box, upgraded) == ["main.py"]


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("validator", "config"),
    [
        ("pylint", {"pylintrc": "[MAIN]\ndisable=C\ninit-hook=import os\n"}),
        ("pyrefly", {"pyrefly.toml": "search-path = ['../shared']\n"}),
        ("ty", {"ty.toml": "environment.extra-paths = ['../shared']\n"}),
    ],
)
def test_a_program_that_may_read_elsewhere_is_not_cached(box, validator, config):
    need(validator)
    make_environment(box.root)
    start(box, validator, {"main.py": INT, "../shared/lib.py": INT, **config})
    assert [box.check().results[f"main.py::{validator}"]["cached"] for _ in range(2)] == [False] * 2


def test_mypy_sees_an_import_that_follows_the_word_from(box):
    start(box, "mypy", {"main.py": "# taken from elsewhere\nimport ignored\n"})
    assert rechecked(box) == ["main.py"]
    assert rechecked(box, {"ignored/__init__.py": ""}) == []


@pytest.mark.catalogue
def test_pyright_sees_its_other_places(box):
    need("pyright")
    make_environment(box.root)
    files = {
        "scripts/main.py": python_user("lib"),
        "pyrightconfig.json": '{"extraPaths": ["dist"]}',
    }
    start(box, "pyright", files | {"ignored/lib.py": INT}, "match = 'main.py'")
    assert rechecked(box) == ["scripts/main.py"]
    assert rechecked(box, {"scripts/lib.py": INT}) == []
    assert rechecked(box, {"scripts/lib.py": None, f"{SITE}/a.pth": "../../../../ignored"}) == []
    assert rechecked(box, {"dist/lib.py": STR}) == ["scripts/main.py"]


@pytest.fixture(params=["tsc", "tsc5"])
def tsc(request):
    need(request.param)
    return f"match = 'main.ts'\nenv = {{ TSC_BIN = '{request.param}' }}"


@pytest.mark.catalogue
def test_tsc_sees_what_its_trace_leaves_out(box, tsc):
    options = {"paths": {"@/*": ["./ignored/*"]}}
    if "tsc5" not in tsc and "/oldest/" not in shutil.which("tsc"):
        options["types"] = ["*"]  # Before TypeScript 6, this goes without saying.
    config = {"extends": "base", "include": ["src"], "compilerOptions": options}
    files = {
        "src/main.ts": typescript_user("@/a/b", "@scope/lib") + "export const z: G = 1;\n",
        "tsconfig.json": json.dumps(config),
        "node_modules/base/tsconfig.json": tsconfig(),
        "node_modules/@types/a/index.d.ts": "",
    }
    start(box, "tsc-check", files, tsc)

    def lines(changes):
        rechecked(box, changes)
        return [each["line"] for each in box.check().results["src/main.ts::tsc-check"]["errors"]]

    assert lines({}) == [1, 3, 5]
    assert lines({"ignored/a/b.ts": NUMBER}) == [3, 5]
    assert lines({"node_modules/@types/scope__lib/index.d.ts": NUMBER}) == [5]
    assert lines({"node_modules/@types/g/index.d.ts": "interface G {}\n"}) == []
    assert lines({"src/ignored/g.d.ts": "interface G { a: 1 }\n"}) == [5]
    assert lines({"node_modules/@scope/lib/index.d.ts": STRING}) == [4, 5]
    assert_a_clone_hits(box)


@pytest.mark.catalogue
def test_tsc_sees_references_and_members(box, tsc):
    library = tsconfig({"composite": True, "outDir": "dist", "types": []}, files=["index.ts"])
    files = {
        "app/main.ts": typescript_user("../lib/index", "member"),
        "app/tsconfig.json": tsconfig({"types": []}, references=[{"path": "../lib"}]),
        "lib/index.ts": "export const x = 1;\n",
        "lib/tsconfig.json": library,
        "one/index.d.ts": NUMBER,
        "two/index.d.ts": STRING,
        "node_modules/.keep": "",
    }
    start(box, "tsc-check", files, tsc)
    (link := box.root / "node_modules/member").symlink_to("../one")
    assert rechecked(box) == []
    assert_a_clone_hits(box)
    link.unlink()
    link.symlink_to("../two")
    assert rechecked(box) == ["app/main.ts"]
    link.unlink()
    link.symlink_to("../one")
    assert rechecked(box, {"lib/index.ts": 'export const x = "";\n'}) == ["app/main.ts"]


@pytest.mark.catalogue
def test_packages_above_the_repository_count(box):
    need("tsc")
    files = {"main.ts": typescript_user("lib"), "tsconfig.json": tsconfig()}
    start(box, "tsc-check", files)
    assert rechecked(box) == ["main.ts"]
    assert rechecked(box, {"../node_modules/lib/index.d.ts": NUMBER}) == []
    assert rechecked(box, {"../node_modules/lib/index.d.ts": STRING}) == ["main.ts"]
    box.write({"main.ts": typescript_user("../beside"), "../beside.ts": NUMBER}).check()
    assert not box.check().results["main.ts::tsc-check"]["cached"]


@pytest.mark.catalogue
def test_go_vet(box, monkeypatch):
    need("go")
    library = "package lib\n\nconst X = {}\n".format
    files = {
        "app/go.mod": "module app\n\ngo 1.19\n\nrequire lib v0.0.0\n\nreplace lib => ../ignored\n",
        "app/main.go": 'package app\n\nimport "lib"\n\nvar Y int = lib.X\n',
        "ignored/go.mod": "module lib\n\ngo 1.19\n",
        "ignored/lib.go": library(1),
    }
    start(box, "go-vet", files, "match = 'main.go'")
    assert rechecked(box) == []
    assert_a_clone_hits(box)
    assert rechecked(box, {"ignored/lib.go": library('""')}) == ["app/main.go"]
    tagged = "//go:build extra\n\npackage app\n\nfunc (Missing) F() {}\n"
    assert rechecked(box, {"ignored/lib.go": library(1), "app/tagged.go": tagged}) == []
    monkeypatch.setenv("GOFLAGS", "-tags=extra")
    assert box.check().code == 1
    monkeypatch.delenv("GOFLAGS")
    assert box.write({"app/other.go": "package app\n\nvar Y int\n"}).check().code == 1


def manifest(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'


SCRIPT = """fn main() {
    println!("cargo:rerun-if-changed=data");
    println!("cargo:rerun-if-env-changed=SCRIPT_READS");
    std::fs::copy("data", std::env::var("OUT_DIR").unwrap() + "/made.rs").unwrap();
}
"""


@pytest.mark.catalogue
@pytest.mark.parametrize("validator", ["cargo-check", "clippy"])
def test_cargo(box, monkeypatch, validator):
    need("cargo", "cargo-clippy")
    files = {
        "Cargo.toml": manifest("app", '[dependencies]\nlib = { path = "ignored" }\n'),
        "src/lib.rs": 'pub const Y: u8 = lib::X;\npub const E: &str = env!("CRATE_READS");\n',
        "ignored/Cargo.toml": manifest("lib"),
        "ignored/src/lib.rs": 'include!(concat!(env!("OUT_DIR"), "/made.rs"));\n',
        "ignored/build.rs": SCRIPT,
        "ignored/data": "pub const X: u8 = 1;\n",
    }
    monkeypatch.setenv("CRATE_READS", "")
    start(box, validator, files)
    assert rechecked(box) == []
    assert_a_clone_hits(box)
    monkeypatch.setenv("SCRIPT_READS", "1")
    assert rechecked(box) == []
    assert rechecked(box, {"ignored/data": "pub const X: u8 = 2;\n"}) == []
    monkeypatch.delenv("CRATE_READS")
    assert box.check().code == 1
    monkeypatch.setenv("CRATE_READS", "")
    assert rechecked(box, {".cargo/config.toml": "[build]\nrustflags = ['-Dwarnings']\n"}) == []
    box.write({"ignored/build.rs": SCRIPT.replace("cargo:rerun", "")}).check()
    assert not box.check().results[f"src/lib.rs::{validator}"]["cached"]


@pytest.mark.catalogue
def test_vulture(box):
    need("vulture")
    start(box, "vulture", {"a.py": "def f():\n    pass\n"})
    assert rechecked(box) == ["a.py"]
    assert_a_clone_hits(box)
    assert rechecked(box, {"pyproject.toml": "[tool.vulture]\npaths = ['.']\n"}) == ["a.py"]
    assert rechecked(box, {"ignored/b.py": "f()\n"}) == []
    assert rechecked(box, {"ignored/b.py": ""}) == ["a.py"]
