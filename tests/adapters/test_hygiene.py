"""The checks of a file's content, and their fixes."""

import codecs
import json
import re
import time
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.catalogue.hygiene._checks import CHECKS
from pytest_defence.model import Patch, diagnostics_of
from pytest_defence.workspace import Workspace

# In parts, so that no scanner takes this file for a key.
HEADER = "-----BEGIN RSA PRIVATE" + " KEY-----"
MATERIAL = "TWFkZSB1cCBmb3IgYSB0ZXN0LCBhbmQgbm8ga2V5IGF0IGFsbC4gMDEyMzQ1Njc4"
KEY = f"{HEADER}\n{MATERIAL}\n-----END RSA PRIVATE KEY-----\n"
SECRET = "made/up+secret0for0a0test0only0abcdefghi"
CONFLICT = "<" * 7 + " HEAD\na\n=======\nb\n" + ">" * 7 + " other\n"
LINK = "https://github.com/a/b/blob"
ANY = 'match = "*"'

# The check, its options, the file's extension and content, where the findings are, and the fix.
CASES = [
    ("trailing-whitespace", "", "txt", "é \nb\t\r\nc\n \nd ", "1:2 2:2 4:1 5:2", "é\nb\r\nc\n\nd"),
    ("trailing-whitespace", "", "txt", "a\u00a0\nb\u2028\n", "", None),
    ("trailing-whitespace", "", "txt", b"\xe9 \n\xa0\n", "1:2", b"\xe9\n\xa0\n"),
    ("trailing-whitespace", "", "txt", "\ufeffa \n", "1:2", "\ufeffa\n"),
    (
        "trailing-whitespace",
        'markdown = "*.md"',
        "md",
        "a  \nb   \nc \n  \n",
        "3:2 4:1",
        "a  \nb   \nc\n\n",
    ),
    ("trailing-whitespace", 'chars = " "', "txt", "a\t\nb\t \n", "2:3", "a\t\nb\t\n"),
    ("end-of-file", "", "txt", "a\r\nb", "2:2", "a\r\nb\r\n"),
    ("end-of-file", "", "txt", "a\r\n\r\n\n", "2:1", "a\r\n"),
    ("end-of-file", "", "txt", "\n", "1:1", ""),
    ("end-of-file", "", "txt", "", "", None),
    ("line-endings", "", "txt", "a\r\nb\nc\r\nd", "2:2", "a\r\nb\r\nc\r\nd"),
    ("line-endings", "", "txt", "a\r\nb\n", "1:2", "a\nb\n"),
    ("line-endings", "", "txt", "a\r\nb\r\n", "", None),
    ("line-endings", 'ending = "lf"', "txt", "a\r\nb\rc\n", "1:2", "a\nb\rc\n"),
    ("line-endings", 'ending = "crlf"', "txt", "a\n", "1:2", "a\r\n"),
    ("merge-conflict", "", "txt", f"x\n{CONFLICT}{CONFLICT[13:]}", "2:1 10:1", None),
    ("merge-conflict", "", "rst", "Install\n=======\n\nSubhead\n<<<<<<<\n", "", None),
    ("private-key", "", "pem", f"\n{KEY}", "2:6", None),
    ("private-key", "", "json", json.dumps({"k": KEY}), "1:13", None),
    ("private-key", "", "py", f"if line == {HEADER!r}:\n    pass\n", "", None),
    ("byte-order-mark", "", "txt", "\ufeff\ufeffa\r\n", "1:1", "a\r\n"),
    ("byte-order-mark", "", "txt", "a\n".encode("utf-16"), "", None),
    ("tabs", "width = 2", "txt", "\ta\tb\nc\n", "1:1", "  a b\nc\n"),
    ("replacement-character", "", "txt", b"\xe9 \xef\xbf\xbd\n", "1:3", None),
    (
        "permalink",
        "",
        "md",
        f"{LINK}/main/x#L1\n{LINK}/4f2a9c1/x#L1 {LINK}/v1.0/x#L1 {LINK}/main/x",
        "1:29",
        None,
    ),
    (
        "permalink",
        'domains = "git.example"',
        "md",
        "https://git.example/a/b/blob/dev/x#L1",
        "1:30",
        None,
    ),
    (
        "debug-statement",
        "",
        "py",
        "import os, pdb\n'é'; breakpoint()\n# import pdb\nfrom . import q\n",
        "1:1 2:6",
        None,
    ),
    ("debug-statement", "", "py", b"# coding: latin-1\r\n'\xe9'; breakpoint()\r\n", "2:6", None),
    ("docstring-first", "", "py", "import os\n'Doc.'\n", "2:1", None),
    (
        "docstring-first",
        "",
        "py",
        "# c\n'Doc.'\nx = 1\n'About x.'\nimport os\n'More.'\n",
        "6:1",
        None,
    ),
    (
        "builtin-literal",
        "",
        "py",
        "'é', list(), dict(a=1), str(1), x.int()\n",
        "1:6",
        "'é', [], dict(a=1), str(1), x.int()\n",
    ),
    (
        "builtin-literal",
        'ignore = "list"\ndict_keywords = false',
        "py",
        "list(), dict(a=1)\n",
        "1:9",
        None,
    ),
    ("eval", "", "py", "eval(x)\nmodel.eval()\n'eval(x)'\n", "1:1", None),
    (
        "log-warn",
        "",
        "py",
        "self.log.warn(1)\nwarnings.warn(1)\n",
        "1:10",
        "self.log.warning(1)\nwarnings.warn(1)\n",
    ),
    (
        "type-comment",
        "",
        "py",
        "a = 1  # type: int\nb = '# type: int'  # type: " + "ignore[x]\n",
        "1:8",
        None,
    ),
    (
        "rst-backticks",
        "",
        "rst",
        "`a` ``b`` :c:`d` `e\nf`_ `g`:h:\n",
        "1:1",
        "``a`` ``b`` :c:`d` `e\nf`_ `g`:h:\n",
    ),
    (
        "rst-backticks",
        "",
        "rst",
        "Run::\n\n  echo `a`\n\n.. code:: sh\n\n  `b`\n\n.. `c`\n\n.. _`d`: e\n",
        "",
        None,
    ),
    (
        "rst-directive-colons",
        "",
        "rst",
        ".. note:\n\n.. image: a\n\n.. todo: b\n",
        "1:8 3:9",
        ".. note::\n\n.. image:: a\n\n.. todo: b\n",
    ),
    (
        "rst-inline-touching",
        "",
        "rst",
        "``a``s, b``c`` (``d``)\n",
        "1:6 1:10",
        "``a``\\ s, b\\ ``c`` (``d``)\n",
    ),
    ("sorted-lines", ANY, "txt", "A\r\nb\r\n\r\nB\r\nb", "2:1", "A\r\nB\r\nb\r\nb\r\n"),
    (
        "sorted-lines",
        f"{ANY}\nignore_case = true\nunique = true",
        "txt",
        "B\na\nB\n",
        "1:1",
        "a\nB\n",
    ),
    (
        "sorted-requirements",
        "",
        "requirements.txt",
        "# top\n\nB \\\n --hash=1\n  # via\n# c\na-b\na>1\na>1\npkg-resources==0.0.0\n-r x\n",
        "3:1",
        "# top\n\n-r x\na>1\n# c\na-b\nB \\\n --hash=1\n  # via\n",
    ),
    (
        "sorted-yaml",
        ANY,
        "yaml",
        "# top\n\nb: |\n  1\n\n  2\n\n\n# c\n'a': 1\n",
        "3:1",
        "# top\n\n# c\n'a': 1\n\nb: |\n  1\n\n  2\n",
    ),
    (
        "json-format",
        "",
        "json",
        '{\r\n"é":1.10,"a":[],"b":[{}]}',
        "2:1",
        '{\r\n  "a": [],\r\n  "b": [\r\n    {}\r\n  ],\r\n  "\\u00e9": 1.10\r\n}\r\n',
    ),
    (
        "json-format",
        'indent = "\\t"\nsort_keys = false\nensure_ascii = false\ntop_keys = "k"',
        "json",
        '{"é":"\\ud800","a":1,"k":null}',
        "1:1",
        '{\n\t"k": null,\n\t"é": "\\ud800",\n\t"a": 1\n}\n',
    ),
]


def choose(box, *checks, options=""):
    keys = f"checks = {json.dumps(checks)}" if checks else ""
    return box.config(f'exclude = "defence.toml"\n[validators.hygiene]\n{keys}\n{options}')


def check(box, *args, **kwargs):
    return box.check("--select", "hygiene", *args, **kwargs)


def batch_of(box, *files, name="hygiene"):
    return Workspace.load(box.root).main.validators[name].batch(files)


def fixed(batch, unsafe=False):
    patches = batch.adapter.fix(batch, unsafe=unsafe)
    assert all(patch.fits(batch.read(file)) for file, patch in patches.items())
    return {file: patch.data for file, patch in patches.items()}


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


def test_each_check_finds_and_fixes_what_it_should(box):
    tables = []
    for n, (name, options, extension, content, _, _) in enumerate(CASES):
        box.write({f"{n}/a.{extension}": content})
        tables.append(f'[validators.v{n}]\nadapter = "hygiene"\nmatch = "/{n}/"')
        tables.append(f'checks = ["{name}"]\n[validators.v{n}.options.{name}]\n{options}')
    results = box.config("\n".join(tables)).check().results
    validators = Workspace.load(box.root).main.validators
    for n, (name, _, extension, content, places, mended) in enumerate(CASES):
        file, case = f"{n}/a.{extension}", (name, content)
        errors = results[f"{file}::v{n}"]["errors"]
        assert " ".join(f"{each['line']}:{each['col']}" for each in errors) == places, case
        assert all(each["code"] == f"defence.{name}" for each in errors), case
        batch = validators[f"v{n}"].batch([file])
        assert bool(fixed(batch)) == any("fix" in each for each in errors), case
        assert all(("fix" in e or "suggestions" in e) == (mended is not None) for e in errors), case
        assert fixed(batch, unsafe=True).get(file) == as_bytes(mended), case
        if mended is not None:
            box.write({file: mended})
            assert batch.adapter.check(batch)[file].status == "clean", case


def test_every_check_of_text_has_a_case():
    tested = {case[0] for case in CASES} | {"aws-credentials"}
    assert tested == {name for name, each in CHECKS.items() if each.in_text}


def test_the_manual_has_a_row_for_each_check():
    manual = (Path(__file__).parents[2] / "docs/tools.md").read_text("utf-8")
    for name, each in CHECKS.items():
        row = re.search(rf"(?m)^\| `{name}` \| `{each.hook}` \|.*", manual)
        assert row, name
        assert all(f"`{option}`" in row[0] for option in each.options), name


def test_a_check_is_explained_with_no_config(box):
    done = box.defence("explain", "defence.trailing-whitespace")
    assert done.returncode == 0
    assert "`defence fix` will remove the whitespace" in done.stdout


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('checks = ["end-of-files"]', "checks: unknown value 'end-of-files'. Did you mean"),
        ("checks = []", "checks: must name a check"),
        ('checks = ["sorted-lines"]', "options.sorted-lines.match: is required"),
        ("options.tabs.width = 2", "options.tabs: this check is not among"),
        ("options.line-endings.endng = 'lf'", "line-endings.endng: unknown key. Did you mean"),
        ('checks = ["large-file"]\noptions.large-file.max_kb = "1"', "max_kb: must be a whole"),
    ],
)
def test_a_mistake_is_refused_by_its_key(box, keys, words):
    done = box.config(f"[validators.hygiene]\n{keys}").defence("check")
    assert done.returncode == 2
    assert words in done.stderr


def test_a_file_that_no_check_applies_to_is_never_clean(box):
    options = 'options.end-of-file.exclude = "*.snap"'
    choose(box, "end-of-file", "debug-statement", options=options).write(
        {
            "a.png": b"\x89PNG \n\n",
            "a.pdf": "%PDF ",
            "blob": b"\x01\x02 ",
            "a.snap": "a",
            "wide.txt": "a".encode("utf-16-le"),
            "cut.txt": codecs.BOM_UTF16_LE + b"a",
            "old.py": "print 'pdb'\n",
            "old2.py": "print 'pdb'",
            "script": "#!/usr/bin/env python3\nbreakpoint()\n",
        }
    )
    checked = check(box)
    assert checked.statuses() == {
        **{f"{file}::hygiene": "skipped" for file in ("wide.txt", "cut.txt", "old.py")},
        **{f"{file}::hygiene": "finding" for file in ("old2.py", "script")},
    }
    assert "NUL bytes" in checked.reason("wide.txt::hygiene")
    assert "cannot parse" in checked.reason("old.py::hygiene")
    assert "cannot parse" in checked.results["old2.py::hygiene"]["errors"][1]["msg"]
    assert fixed(batch_of(box, "a.png", "a.pdf", "blob", "a.snap", "wide.txt", "cut.txt")) == {}


def test_a_file_is_not_sorted_if_that_would_break_it(box):
    options = 'options.sorted-yaml.match = "*.yaml"\noptions.sorted-lines.match = "a.txt"'
    files = {"a.yaml": "b: &x 1\n\na: *x\n", "a.txt": CONFLICT, "a.json": "{"}
    files["constraints.txt"] = "Table constraints\n=================\n"
    checks = ("sorted-yaml", "sorted-lines", "sorted-requirements", "json-format")
    choose(box, *checks, options=options).write(files)
    assert list(check(box).statuses().values()) == ["skipped"] * 4
    assert fixed(batch_of(box, *files)) == {}


@pytest.mark.parametrize("checks", [(), ("trailing-whitespace",)])
def test_no_other_check_quotes_or_fixes_a_key(box, checks):
    choose(box, *checks).write({"id": KEY.replace("\n", " \n")})
    done = box.defence("check")
    assert "defence.trailing-whitespace" in done.stdout
    assert MATERIAL[:20] not in done.stdout
    assert not any("fix" in each for each in check(box).results["id::hygiene"]["errors"])
    assert fixed(batch_of(box, "id")) == {}


def test_no_other_validator_quotes_a_key(box):
    choose(box).write({"a.json": f'{{"k": "{HEADER}\\n{MATERIAL}" x}}\n', "b.json": "{oops}\n"})
    for output in (box.defence("check").stdout, box.pytest("--defence-only", "--maxfail=9").output):
        assert "defence.syntax" in output
        assert MATERIAL[:20] not in output
    assert MATERIAL[:20] not in box.pytest("--defence-only", "-x").output
    assert "{oops}" in box.defence("check").stdout


def test_aws_secrets_are_those_that_the_user_has_now(box, monkeypatch):
    for name in ("SECRET_ACCESS_KEY", "SESSION_TOKEN", "SECURITY_TOKEN", "CREDENTIAL_FILE"):
        monkeypatch.delenv(f"AWS_{name}", raising=False)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(box.outside))
    choose(box, "aws-credentials", "end-of-file").write({"a.txt": f"x {SECRET}\n"})
    assert check(box).statuses() == {"a.txt::hygiene": "no_verdict"}
    choose(box, "aws-credentials", options="options.aws-credentials.allow_missing = true")
    assert check(box).statuses() == {"a.txt::hygiene": "clean"}
    with monkeypatch.context() as temporary:
        temporary.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        assert check(box).statuses() == {"a.txt::hygiene": "finding"}
    (box.outside / ".aws").mkdir()
    (box.outside / ".aws/credentials").write_text(f"[a]\naws_secret_access_key = {SECRET}\n")
    checked = check(box)
    assert checked.statuses() == {"a.txt::hygiene": "finding"}
    assert SECRET[:8] not in json.dumps(checked.document)


def test_no_check_is_slow_on_a_long_line(box):
    names = [name for name, each in CHECKS.items() if each.in_text and name != "aws-credentials"]
    choose(box, *names, options="\n".join(f"options.{name}.{ANY}" for name in names))
    pieces = (" ", "\t", "` ", "``a", "#", ":a", "BEGIN ", f"{LINK}/a/", "\\", "list ", "|")
    files = {
        f"{n}.txt": f".. {each * (200_000 // len(each))}x#L\n \n" for n, each in enumerate(pieces)
    }
    batch = batch_of(box.write(files), *files)
    started = time.process_time()
    batch.adapter.check(batch)
    assert time.process_time() - started < 10


def texts(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=20).map("".join)


def test_the_default_fixes_change_only_whitespace(box):
    batch = batch_of(choose(box), "a.txt")

    @given(
        texts("a", "é", "\u00a0", " ", "\t", "\f", "\n", "\r\n", "\r"),
        st.sampled_from(["utf-8", "utf-8-sig", "latin-1", "utf-16", "utf-32"]),
    )
    def holds(text, encoding):
        box.write({"a.txt": (old := text.encode(encoding))})
        before = batch.adapter.check(batch)["a.txt"]
        new = fixed(batch).get("a.txt", old)
        assert before.status == ("clean" if new == old else "finding")
        assert before.status == "clean" or before.patch == Patch.between(old, new)
        assert new.decode(encoding).encode(encoding) == new
        assert re.findall(r"(?a)\S+", new.decode(encoding)) == re.findall(r"(?a)\S+", text)
        box.write({"a.txt": new})
        assert batch.adapter.check(batch)["a.txt"].status == "clean"
        assert fixed(batch) == {}

    holds()


@pytest.mark.parametrize("sorter", ["sorted-lines", "sorted-requirements", "sorted-yaml"])
def test_sorting_settles_and_loses_no_line(box, sorter):
    checks = (sorter, "trailing-whitespace", "end-of-file", "line-endings")
    batch = batch_of(choose(box, *checks, options=f"options.{sorter}.{ANY}"), "a.txt")

    @given(texts("a: 1\n", "b: 2\n", "C: 3 \r\n", "# c\n", "  # d\n", "\n", " \n", "e: \\\n"))
    def holds(text):
        box.write({"a.txt": text})
        new = fixed(batch).get("a.txt", text.encode())
        assert {*map(str.strip, new.decode().split("\n"))} == {*map(str.strip, text.split("\n"))}
        box.write({"a.txt": new})
        assert not any(each.fix for each in diagnostics_of(batch.adapter.check(batch)["a.txt"]))

    holds()


def test_sorted_yaml_means_what_it_did(box):
    batch = batch_of(choose(box, "sorted-yaml", options=f"options.sorted-yaml.{ANY}"), "a.yaml")

    @given(st.permutations(["a: |+\n  1\n", "b:\n- 2\n", "# c\nc: 3\n", "d:\n\n  e: 4\n"]))
    def holds(blocks):
        box.write({"a.yaml": (text := "\n".join(blocks))})
        assert yaml.safe_load(fixed(batch).get("a.yaml", text)) == yaml.safe_load(text)

    holds()


def test_json_is_laid_out_as_python_does_it(box):
    batch = batch_of(choose(box, "json-format"), "a.json")
    leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()

    @given(
        st.recursive(leaves, lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=8)
    )
    def holds(value):
        box.write({"a.json": json.dumps(value, ensure_ascii=False)})
        wanted = json.dumps(value, indent=2, sort_keys=True) + "\n"
        assert fixed(batch) == {"a.json": wanted.encode()}

    holds()
