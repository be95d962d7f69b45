import json
import os
import subprocess

import pytest

from pytest_defence.contracts import AdapterContract
from tests.adapters.payloads import places, statuses, tree
from tests.support import need
from tests.trees import check_unsaved

pytestmark = pytest.mark.catalogue

GOOD, BAD = "export const a: number = 1;\n", 'export {};\nconst a: number = "s";\n'


def config(options=(), **keys):
    quick = {"lib": ["es5"], "types": [], "skipLibCheck": True}
    return json.dumps({"compilerOptions": quick | dict(options), **keys})


class TestTscCheck(AdapterContract):
    adapter, filename = "tsc-check", "a.ts"
    good, bad, line, code, comment = GOOD, BAD, 2, "TS2322", "/* {} */"
    support = {"tsconfig.json": config()}
    ignored = {"tsconfig.json": config(exclude=["a.ts"]), "b.ts": GOOD}
    broken_config = {"tsconfig.json": config({"bogus": True})}


@pytest.fixture(params=["tsc", "tsc5"])
def tsc(request, run_adapter):
    need(request.param)
    env = {"TSC_BIN": request.param}
    return lambda files, support, **keys: run_adapter(
        "tsc-check", files, support=support, env=env, inner_s=120, **keys
    )


def test_only_files_whose_types_were_checked_pass(tsc, run_adapter):
    files = {
        "good.ts": GOOD,
        "(g)/bad.ts": 'export {};\n/* \u2028😀 */ const a: number = "s";\n',
        "excluded.ts": BAD,
        "off.ts": f"// @ts-nocheck\n{BAD}",
        "types.d.ts": "declare const x: Missing;\n",
        "plain.js": "export const a = 1;\n",
        "opted.js": "// @ts-check\nexport const a = 1;\n",
    }
    options = {"allowJs": True, "incremental": True, "outDir": "out", "explainFiles": True}
    said = tsc(files, {"tsconfig.json": config(options, exclude=["excluded.ts"])})
    assert statuses(said) == dict.fromkeys(files, "skipped") | {
        "good.ts": "clean",
        "opted.js": "clean",
        "(g)/bad.ts": "finding",
    }
    assert places(said["(g)/bad.ts"]) == [(2, 16)]
    assert tree(run_adapter.root) == {*files, "tsconfig.json"}


@pytest.mark.parametrize("composite", [False, True])
def test_a_syntax_error_leaves_the_rest_unchecked(tsc, composite):
    support = {"tsconfig.json": config({"composite": composite})}
    said = tsc({"a.ts": "let x = ;\n", "b.ts": BAD}, support)
    assert statuses(said) == {"a.ts": "finding", "b.ts": "no_verdict"}
    assert "a.ts does not parse" in said["b.ts"]["errors"][0]["msg"]


def test_a_config_of_references_alone_is_followed(tsc):
    support = {
        "tsconfig.json": config(files=[], references=[{"path": "tsconfig.app.json"}]),
        "tsconfig.app.json": config(include=["src"]),
    }
    said = tsc({"src/a.ts": BAD, "src/b.ts": GOOD, "stray.ts": BAD}, support)
    assert statuses(said) == {"src/a.ts": "finding", "src/b.ts": "clean", "stray.ts": "skipped"}


@pytest.mark.parametrize("tsc", ["tsc"], indirect=True)
class TestPrograms:
    def test_each_has_its_own_config(self, tsc):
        source = "export function f(x) { return x; }\n"
        support = {f"{s}/tsconfig.json": config({"strict": s == "on"}) for s in ("on", "off")}
        said = tsc(dict.fromkeys(["on/a.ts", "off/a.ts", "a.ts"], source), support)
        assert statuses(said) == {"on/a.ts": "finding", "off/a.ts": "clean", "a.ts": "skipped"}

    def test_args_choose_the_config(self, tsc):
        said = tsc({"a.ts": BAD}, {"other.json": config()}, args=["-p", "other.json"])
        assert statuses(said) == {"a.ts": "finding"}

    def test_an_error_elsewhere_is_not_this_files(self, tsc):
        said = tsc({"a.ts": GOOD}, {"tsconfig.json": config(), "b.ts": BAD})
        assert (said["a.ts"]["ok"], said["a.ts"]["errors"]) == (True, [])

    @pytest.mark.skipif("DEFENCE_OLDEST_TOOLS" in os.environ, reason="noCheck came with 5.6")
    def test_no_check_is_a_skip(self, tsc):
        said = tsc({"a.ts": BAD}, {"tsconfig.json": config({"noCheck": True})})
        assert statuses(said) == {"a.ts": "skipped"}

    def test_a_file_that_tsc_could_not_read_has_no_verdict(self, tsc):
        said = tsc({"a.ts": None}, {"tsconfig.json": config(files=["a.ts"])})
        assert statuses(said) == {"a.ts": "no_verdict"}


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def workspace(box, program="tsc", references=True):
    """``app`` imports ``lib`` by its package's name, and ``lib`` imports ``core`` by a path."""
    need(program)
    box.config(f"[validators.tsc-check]\nenv.TSC_BIN = '{program}'\ntimeout = 120")
    options = {"composite": references, "strict": True, "module": "node16", "target": "es2020"}
    box.write({"tsconfig.base.json": config(options), ".gitignore": "dist\nnode_modules\n"})
    for name, needed in [("core", []), ("lib", ["core"]), ("app", ["lib"]), ("other", [])]:
        own = {"extends": "../tsconfig.base.json", "include": ["src"]}
        if references:
            own["compilerOptions"] = {"rootDir": "src", "outDir": "dist"}
            own["references"] = [{"path": f"../{each}"} for each in needed]
        manifest = {
            "types": "dist/index.d.ts" if references else "src/index.ts",
            "dependencies": {f"@our/{each}": "*" for each in needed},
        }
        box.write({f"{name}/tsconfig.json": json.dumps(own)})
        box.write({f"{name}/package.json": json.dumps(manifest)})
        (box.root / "node_modules/@our").mkdir(parents=True, exist_ok=True)
        (box.root / "node_modules/@our" / name).symlink_to(f"../../{name}")
    box.write({"core/src/index.ts": GOOD, "other/src/index.ts": GOOD})
    box.write({"lib/src/index.ts": 'export * from "../../core/src/index";\n'})
    box.write({"app/src/index.ts": 'import { a } from "@our/lib";\nexport const b = a + 1;\n'})


def failing(box, *args):
    said = box.check("--select", "tsc-check", *args).statuses()
    return {pair.partition("/")[0]: status for pair, status in said.items() if status != "clean"}


@pytest.mark.parametrize("program", ["tsc", "tsc5"])
def test_references_are_checked_from_source(box, program):
    workspace(box, program)
    fresh = contents(box.root)
    assert set(box.check("--select", "tsc-check").statuses().values()) == {"clean"}
    assert contents(box.root) == fresh
    subprocess.run([program, "-b", "app"], cwd=box.root, check=True)
    box.write({"core/src/index.ts": GOOD.replace("a:", "renamed:")})
    stale = contents(box.root)
    (error,) = box.check("app/src").results["app/src/index.ts::tsc-check"]["errors"]
    assert contents(box.root) == stale
    rebuild = [program, "-b", "app", "--force"]
    built = subprocess.run(rebuild, cwd=box.root, capture_output=True, text=True)
    place = f"app/src/index.ts({error['line']},{error['col']})"
    assert built.stdout == f"{place}: error {error['code']}: {error['msg']}\n"


def test_unsaved_text_in_a_reference_reaches_its_users(box):
    workspace(box)
    args = ("check", "--stdin-path", "core/src/index.ts", "--select", "tsc-check")
    done = box.defence(*args, stdin=GOOD)
    assert done.returncode == 0, done.stdout
    buffers = {"core/src/index.ts": b"export {};"}
    (result,) = check_unsaved(box.root, buffers, ["app/src/index.ts"], select=("tsc-check",))
    assert result.verdict.status == "finding"


@pytest.mark.parametrize("program", ["tsc", "tsc5"])
def test_a_type_from_a_dependency_of_a_dependency_has_a_name(box, program):
    workspace(box, program)
    near = 'import { Far } from "far";\nexport declare function make(): Far;\n'
    box.write({"node_modules/near/index.d.ts": near})
    box.write({"node_modules/far/index.d.ts": "export interface Far { a: number }\n"})
    box.write({"lib/src/made.ts": 'import { make } from "near";\nexport const made = make();\n'})
    assert failing(box, "app", "lib") == {}


def test_a_member_that_is_imported_with_no_reference(box):
    workspace(box)
    box.write({"app/tsconfig.json": '{"extends": "../tsconfig.base.json"}'})
    assert failing(box, "app") == {}
    subprocess.run(["tsc", "-b", "lib"], cwd=box.root, check=True)
    box.write({"core/src/index.ts": "export {};\n"})
    assert failing(box, "app") == {"app": "finding"}


def test_a_member_that_something_else_has_yet_to_build(box):
    workspace(box)
    (box.root / "other/tsconfig.json").unlink()
    box.write({"core/src/index.ts": 'export { a } from "@our/other";\n'})
    assert "@our/other, a workspace member" in box.check("core").reason(
        "core/src/index.ts::tsc-check"
    )
    box.write({"other/dist/index.d.ts": "export declare const a: number;\n"})
    assert failing(box, "core") == {}
    box.write({"core/src/index.ts": 'export { a } from "@our/other/mistyped";\n'})
    assert failing(box, "core") == {"core": "finding"}


@pytest.mark.parametrize("references", [True, False])
def test_since_fails_the_member_that_a_library_broke(box, references):
    workspace(box, references=references)
    box.commit().write({"core/src/index.ts": "export {};\n"})
    said = box.check("--select", "tsc-check", "--since", "HEAD").statuses()
    assert said == {
        "app/src/index.ts::tsc-check": "finding",
        "core/src/index.ts::tsc-check": "clean",
        "lib/src/index.ts::tsc-check": "clean",
    }


def test_since_follows_a_shared_config_and_the_lock_file(box):
    workspace(box)
    box.write({"other/src/index.ts": "const unused = 1;\nexport {};\n"}).commit()
    base = json.loads((box.root / "tsconfig.base.json").read_text())
    base["compilerOptions"]["noUnusedLocals"] = True
    box.write({"tsconfig.base.json": json.dumps(base)})
    assert failing(box, "other", "--since", "HEAD") == {"other": "finding"}
    box.commit().write({"pnpm-lock.yaml": "{}"})
    assert failing(box, "other", "--since", "HEAD") == {"other": "finding"}
