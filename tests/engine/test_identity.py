import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.engine.comparison.identity import identities, new_findings
from pytest_defence.model import Diagnostic


def at(line, msg="unused", code="F401"):
    return Diagnostic(msg, line, 1, code)


@given(st.lists(st.sampled_from(["import os", "import sys", "x"]), min_size=1), st.integers(0, 99))
def test_identities_are_distinct_and_survive_a_shift(lines, shift):
    def found(offset, indent):
        said = [at(n + offset, f"see line {n + offset}") for n in range(1, len(lines) + 1)]
        return identities(said, "\n" * offset + "".join(f"{indent}{each}\r\n" for each in lines))

    assert found(0, "") == found(shift, "  ")
    assert len(set(found(0, ""))) == len(lines)


def test_another_line_message_or_identifier_is_another_finding():
    found = [
        identities([at(1)], "import os"),
        identities([at(1)], "import sys"),
        identities([at(1, msg="other")], "import os"),
        identities([at(1, code="F811")], "import os"),
        identities([at(None)], "import os"),
    ]
    assert len({each for (each,) in found}) == len(found)


def test_the_recipe_that_baselines_store_does_not_change():
    assert identities([at(1)], "import os") == ["c13bdefc6fac362f"]


def test_formatting_and_a_later_comment_leave_a_finding_as_it_was():
    assert identities([at(1)], "f( 'a',b )") == identities([at(1)], 'f("a", b)  # Why.')
    in_comment = [Diagnostic("hushed", 1, 4)]
    assert identities(in_comment, "x  # hush: A") != identities(in_comment, "x  # hush: A, B")


@pytest.mark.parametrize(
    ("text", "lines", "new"),
    [
        ("top\ntotal = float(price) + 2\nend\n", [2], []),
        ("top\nmore\ntotal = float(price) + 2\nend\n", [3], []),
        ("top\ntotal = float(price) + 2\ntotal = float(price) + 3\nend\n", [2, 3], [3]),
        ("top\ntotal = (\n    float(\n        price,\n    )\n    + 1\n)\nend\n", [3], []),
        ("top\ntotal = (\n    float(\n        price,\n    )\n    + float(\nend\n", [3, 6], [6]),
        ("top\ntotal = (\n    float(tax),\n)\nend\n", [3], [3]),
        ("top\nreturn [float(x) for x in row]\nend\n", [2], [2]),
        ("top\ntotal = Decimal(price) + 1\nend\ntotal = float(price) + 2\n", [4], [4]),
    ],
)
def test_a_finding_is_followed_through_an_edit_of_its_line_only(text, lines, new):
    old = "top\ntotal = float(price) + 1\nend\n"
    assert new_findings([at(2)], old, list(map(at, lines)), text) == list(map(at, new))
