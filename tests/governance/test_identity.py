from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.governance.identity import identities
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
