import json

import pytest

from pytest_defence.contracts import AdapterContract
from tests.adapters.payloads import places, statuses, tree
from tests.support import need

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


def test_a_syntax_error_leaves_the_rest_unchecked(tsc):
    said = tsc({"a.ts": "let x = ;\n", "b.ts": BAD}, {"tsconfig.json": config()})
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

    def test_an_unbuilt_reference_is_no_finding(self, tsc):
        support = {
            "lib/tsconfig.json": config({"composite": True}),
            "lib/a.ts": GOOD,
            "app/tsconfig.json": config(references=[{"path": "../lib"}]),
        }
        said = tsc({"app/b.ts": 'export { a } from "../lib/a";\n'}, support)
        assert statuses(said) == {"app/b.ts": "no_verdict"}

    def test_no_check_is_a_skip(self, tsc):
        said = tsc({"a.ts": BAD}, {"tsconfig.json": config({"noCheck": True})})
        assert statuses(said) == {"a.ts": "skipped"}

    def test_a_file_that_tsc_could_not_read_has_no_verdict(self, tsc):
        said = tsc({"a.ts": None}, {"tsconfig.json": config(files=["a.ts"])})
        assert statuses(said) == {"a.ts": "no_verdict"}
