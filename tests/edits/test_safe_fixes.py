"""A safe fix keeps the meaning, can be withheld from a commit, and can be undone."""

import ast
import csv
import io
import os
import subprocess

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.edits.test_fix import fix
from tests.support import examples, need, posix_only

HYGIENE = "[validators.hygiene]\n"
DATA = {
    "rows.tsv": "1\tant\t\n2\t\t\n",
    "rows.dat": "a\tb\t\n1\t2\t\n3\t\t\nc\td\te\n",
    "rows.csv": 'a,"b \nc"\n',
    "string.py": 'x = """a \nb"""\n',
    "block.yaml": "a: |\n  b \n  c\n",
    "escaped.sh": "echo a\\ \necho b\n",
    "here.sh": "cat <<EOF\na \nEOF\n",
    "break.md": "a  \nb\n\n1. a\n2. \n\nc:  \n- d\n",
    "a.patch": "@@ -1 +1 @@\n \n-a \n+b\r\n",
    "figure.ai": "%PDF-1.4\n0000000000 65535 f \n",
    "set.bat": "set NAME=foo \r\ndir ^ \r\n",
    "Makefile": "A := x \n",
    "fragment": "# -*- makefile -*-\nA := x \n",
    "progress.log": "10%\r20%\n",
    "edited/a.txt": "a \n",
    "raw/a.txt": "a \r\nb\n\n",
    "loose/a.txt": "a \n",
    ".editorconfig": "[edited/*]\ntrim_trailing_whitespace = false\n",
    ".gitattributes": "raw/* -text\nloose/* -whitespace\n",
}


def test_whitespace_that_is_data_is_no_finding(box):
    checked = box.config(HYGIENE).write(DATA).commit().check()
    assert [pair for pair, status in checked.statuses().items() if status != "clean"] == []


def test_whitespace_beside_data_is_still_fixed(box):
    files = {
        "a.py": ('x = """a \nb""" \n', 'x = """a \nb"""\n'),
        "a.yaml": ("a: | \n  b \nc: 1 \n", "a: |\n  b \nc: 1\n"),
        "a.md": ("# a  \nb  \nc  \n\nd \ne\n", "# a\nb  \nc\n\nd\ne\n"),
        "a.c": ("\tint a; \n\tint b;\t\n", "\tint a;\n\tint b;\n"),
    }
    box.config(HYGIENE).write({name: old for name, (old, _) in files.items()})
    assert fix(box)[0] == 0
    assert {name: box.read(name).decode() for name in files} == {n: f[1] for n, f in files.items()}


@posix_only
@pytest.mark.parametrize(
    "command",
    ["diff -u", "diff -c", "diff", "git diff --no-index", "git diff --no-index --binary"],
)
def test_a_patch_is_left_alone_whatever_its_name(box, tmp_path, command):
    binary = b"\0" * ("--binary" in command)
    (tmp_path / "old one").write_bytes(binary + b"\n\ta \r\nb\t\n\n")
    (tmp_path / "new one").write_bytes(binary + b"\n\tc \r\nb\t\n\n")
    words = [*command.split(), "old one", "new one"]
    patch = subprocess.run(words, cwd=tmp_path, capture_output=True, check=False).stdout
    names = ["patch-main_c", "patch-main.c", "patch-README.md", "fix.patch.in", "fix.txt"]
    checks = "checks = ['trailing-whitespace', 'end-of-file', 'line-endings', 'tabs']\n"
    box.config(HYGIENE + checks).write({**dict.fromkeys(names, patch), "plain.txt": "a \n"})
    assert fix(box, "--unsafe")[:2] == (0, {"plain.txt": ["hygiene"]})


def test_whitespace_around_a_patch_is_still_fixed(box):
    patch = "--- a\n+++ b\n@@ -1,2 +1,2 @@\n-a \n+b\n \n"
    box.config(HYGIENE).write({"notes.txt": f"Try: \n{patch}Thanks. \n\n"})
    assert (fix(box)[0], box.read("notes.txt").decode()) == (0, f"Try:\n{patch}Thanks.\n")


def test_a_patch_ends_where_its_counts_say(box):
    source = 'def f():\n    a = """\n@@ -1 +1 @@\n-a \n+b\n    """\n    return a'
    blank_context = "@@ -1,2 +1,2 @@\n-a\n+b\n\n\n"
    mailed = "@@ -1 +1 @@\n-a\n+b\n-- \n2.39.5\n"
    box.config(HYGIENE).write({"a.py": f"{source} \n\n", "patch-a": blank_context, "b": mailed})
    assert fix(box)[:2] == (0, {"a.py": ["hygiene"]})
    assert box.read("a.py").decode() == f"{source}\n"


def test_in_a_source_too_long_to_lex_the_finding_stands_and_its_fix_is_unsafe(box):
    box.config(HYGIENE).write({"a.sql": "SELECT 1;\n" * 60_000 + "SELECT 2; \n"})
    assert fix(box)[:2] == (1, {})
    assert fix(box, "--unsafe")[:2] == (0, {"a.sql": ["hygiene"]})


READERS = {
    "py": (lambda text: ast.dump(ast.parse(text)), ['x = """a', 'b"""', "# c", "y = 1", ""]),
    "yaml": (yaml.safe_load, ["a: |+", "b: >", "  text", "c: 1", "d: 'e", "  f'", ""]),
    "csv": (lambda text: list(csv.reader(io.StringIO(text, newline=""))), ['a,"b', 'c"', "d,", ""]),
    "md": (
        lambda text: MarkdownIt().render(f"{text}\n".rstrip("\n")),
        ["a", "# b", "- c", "    d", ""],
    ),
}


@st.composite
def documents(draw):
    kind = draw(st.sampled_from(sorted(READERS)))
    ends = st.sampled_from(["\n", " \n", "  \n", "\t\n", " \r\n"])
    lines = draw(st.lists(st.tuples(st.sampled_from(READERS[kind][1]), ends), max_size=6))
    return kind, "".join(line + end for line, end in lines)


@settings(max_examples=examples(10), suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(documents(), min_size=40, max_size=40))
def test_a_parser_reads_the_same_after_any_safe_fix(box, texts):
    files, meanings = {}, {}
    for number, (kind, text) in enumerate(texts):
        try:
            meanings[f"{number}.{kind}"] = READERS[kind][0](text)
        except (SyntaxError, yaml.YAMLError):
            continue
        files[f"{number}.{kind}"] = text
    box.config(HYGIENE).write(files).defence("fix", "defence.toml", *files)
    for name, meaning in meanings.items():
        assert READERS[name.partition(".")[2]][0](box.read(name).decode()) == meaning, files[name]


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("tool", "table"),
    [
        ("codespell", "[validators.codespell]\nargs = ['-w']"),
        ("typos", "[validators.typos]"),
        ("codespell", "[validators.t]\ncmd = 'codespell -w {files}'\noutput = 'rewrite'"),
    ],
)
def test_a_guess_is_made_only_with_unsafe_and_never_in_a_pdf(box, tool, table):
    need(tool)
    source, pdf = b'let s = "we recieve";\n', b"%PDF-1.4\nstream\n we recieve it \nendstream\n"
    box.config(f"{table}\nmatch = ['*.rs', '*.pdf']").write({"a.rs": source, "a.pdf": pdf})
    assert (fix(box)[:2], box.read("a.rs")) == ((1, {}), source)
    fix(box, "--unsafe")
    assert (box.read("a.rs"), box.read("a.pdf")) == (source.replace(b"cie", b"cei"), pdf)


@pytest.mark.parametrize("options", ["", "options.line-endings.ending = 'lf'"])
def test_a_new_lf_file_under_eol_crlf_is_fixed_once_and_without_a_conflict(box, options):
    box.config(HYGIENE + options + "\n").write({".gitattributes": "*.bat text eol=crlf\n"}).commit()
    box.write({"a.bat": "dir \ncd", "b.bat": "dir"}).git("add", "-A")
    assert fix(box, "--staged")[::2] == (0, {})
    assert box.git("show", ":a.bat", ":b.bat") == b"dir\ncd\ndir\n"
    assert (box.read("b.bat"), box.git("diff")) == (b"dir\r\n", b"")
    assert box.check("--staged").code == 0


def test_git_applies_the_patch_of_a_file_with_a_working_tree_encoding(box):
    attributes = "*.txt text working-tree-encoding=UTF-16LE-BOM\n"
    box.config(HYGIENE).write({".gitattributes": attributes, "a.txt": "é \n".encode("utf-16")})
    patch = box.commit().defence("fix", "--diff").stdout
    subprocess.run(["git", "apply"], input=patch.encode(), check=True)
    assert box.read("a.txt").decode("utf-16") == "é\n"


def test_utf_16_that_git_converts_as_bytes_is_not_made_worse(box):
    data = "a \nb".encode("utf-16")
    box.config(HYGIENE).write({".gitattributes": "*.txt text eol=crlf\n", "a.txt": data}).commit()
    assert (fix(box)[1], box.read("a.txt")) == ({}, data)


@posix_only
@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("tool", "validator", "name", "text"),
    [
        ("clang-format", "clang-format", "a.c", "int  a;\n"),
        ("shfmt", "shfmt", "a.sh", "echo  a\n"),
        ("prettier", "prettier-check", "a.css", "a{top:0}\n"),
    ],
)
def test_a_formatter_treats_a_named_link_as_its_target(box, tool, validator, name, text):
    need(tool)
    box.config(f"[validators.{validator}]").write({f"real/{name}": text, ".prettierrc": "{}"})
    os.symlink(f"real/{name}", box.root / name)
    assert box.check(name).statuses(validator) == {f"{name}::{validator}": "finding"}
    assert fix(box, name)[::2] == (0, {})
    assert (box.root / name).is_symlink()
    assert box.read(f"real/{name}") != text.encode()


def test_without_autofix_a_commit_reports_the_finding_and_fix_still_mends_it(box):
    box.config(HYGIENE + "autofix = false\n").commit().write({"a.txt": "a \n"}).git("add", "-A")
    assert (fix(box, "--staged"), box.git("show", ":a.txt")) == ((1, {}, {}), b"a \n")
    assert (fix(box)[0], box.read("a.txt")) == (0, b"a\n")


def test_the_hook_shows_the_diff_of_what_is_more_than_layout(box):
    need("ruff")
    box.config(HYGIENE + "[validators.ruff]\n").commit()
    box.write({"a.py": "import os\n\nx = 1\n", "a.txt": "layout \n"}).git("add", "-A")
    shown = box.defence("fix", "--staged").stdout
    assert ("-import os" in shown, "-layout" in shown) == (True, False)


def test_undo_puts_back_each_file_that_has_not_changed_since(box):
    box.config(HYGIENE).write({"a.txt": "a \n", "b.txt": "b \n"}).defence("fix")
    done = box.write({"b.txt": "later\n"}).defence("fix", "--undo")
    assert (done.returncode, box.read("a.txt"), box.read("b.txt")) == (1, b"a \n", b"later\n")
    assert "no fix" in box.defence("fix", "--undo").stdout


@posix_only
def test_undo_takes_back_what_the_commit_hook_fixed(box):
    box.config(HYGIENE).commit().defence("install", "--fix")
    box.write({"a.txt": "a \n"}).git("add", "-A")
    box.git("commit", "-qm", "fixed by the hook")
    assert box.defence("fix", "--undo").returncode == 0
    assert (box.git("show", "HEAD:a.txt"), box.read("a.txt")) == (b"a\n", b"a \n")
