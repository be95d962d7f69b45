import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.tree.globs import Globs


@pytest.mark.parametrize(
    ("patterns", "dialect", "hits", "misses"),
    [
        ("*.{ts,tsx}", "match", "a.ts x/y/.b.tsx", "a.tsv chart.ts/README"),
        ("web/**/*.ts", "match", "web/a.ts web/x/y/a.ts", "x/web/a.ts"),
        ("src/*.py", "match", "src/a.py", "src/x/a.py"),
        ("src", "match", "src/a x/src/a src", "srcs/a"),
        ("vendor/", "exclude", "vendor/a x/vendor/y/a", "vendor"),
        ("/a.py", "exclude", "a.py", "x/a.py"),
        ("gen*", "exclude", "gen1/a x/gen2", "regen/a"),
        (["*.py", "!test_*"], "match", "a.py", "x/test_a.py"),
        (r"\[id\]/[a-c]?", "match", "[id]/b1", "i/b1 [id]/d1"),
        ("*tests/*", "fnmatch", "a/b/tests/c/d.py", "test/a"),
    ],
)
def test_meaning(patterns, dialect, hits, misses):
    assert Globs(patterns, dialect).filter(hits.split() + misses.split()) == hits.split()


@given(st.lists(st.text("ab./*?[]!{},\\-^", max_size=8)), st.lists(st.text("ab./", max_size=6)))
def test_any_pattern_compiles_and_the_fast_path_agrees(patterns, paths):
    globs = Globs(patterns)
    assert globs.filter(paths) == [path for path in paths if globs.matches(path)]
