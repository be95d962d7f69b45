"""The alignment of long texts is a true one, and its patches are those that git takes."""

import difflib

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_defence import differences
from pytest_defence.differences import LineMatcher, hunks

LINES = st.lists(st.sampled_from("abcde"), max_size=12)
REPETITIVE = [f"line {number % 150}" for number in range(20_000)]


@settings(derandomize=True, deadline=None)
@given(LINES, LINES)
def test_a_short_text_gets_the_hunks_of_difflib(old, new):
    assert list(hunks(old, new, 1)) == list(difflib.unified_diff(old, new, n=1, lineterm=""))[2:]


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 2500), st.integers(0, 300), LINES), max_size=4))
def test_the_opcodes_of_a_long_text_rebuild_the_new_one(edits):
    old = REPETITIVE[:2500]
    new = [*old, "the end"]
    for start, length, lines in edits:
        new[start : start + length] = lines
    rebuilt = []
    for tag, old_start, old_stop, new_start, new_stop in LineMatcher(old, new).get_opcodes():
        rebuilt += old[old_start:old_stop] if tag == "equal" else new[new_start:new_stop]
    assert rebuilt == new


def test_a_few_edits_to_a_repetitive_text_compare_only_the_lines_near_them(monkeypatch):
    compared = []

    def counting(junk, old, new):
        compared.append(len(old))
        return difflib.SequenceMatcher(junk, old, new)

    monkeypatch.setattr(differences, "SequenceMatcher", counting)
    new = [*REPETITIVE[:3], "added", *REPETITIVE[3:9000], *REPETITIVE[9001:]]
    changed = [line for line in hunks(REPETITIVE, new, 0) if not line.startswith("@@")]
    assert changed == ["+added", f"-{REPETITIVE[9000]}"]
    assert sum(compared) < 300
