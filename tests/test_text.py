import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.redaction import redact
from pytest_defence.text import code_points, flatten, split_lines, tidy


@given(st.text(st.characters() | st.sampled_from("\x0b\x0c\x1c\x85\u2028\x1b\udcff")))
def test_untrusted_text_becomes_one_encodable_line(text):
    for line in (flatten(text), tidy(text)):
        assert len(f"<{line}>".splitlines()) == 1
        assert b"\x1b" not in line.encode()


def test_only_lf_cr_and_crlf_end_a_line():
    assert split_lines("a\u2028b\x0c\r\nc\rd\n") == ["a\u2028b\x0c", "c", "d"]


@given(st.text(), st.text())
def test_columns_convert_to_code_points(before, after):
    line = before + after
    assert code_points(line, len(before.encode()), "utf-8") == len(before)
    assert code_points(line, len(before.encode("utf-16-le")) // 2, "utf-16") == len(before)


@pytest.mark.parametrize(
    "text",
    [
        "https://me:{}@host/x",
        "Authorization: Bearer {}",
        "password = '{}'",
        "API_KEY={}",
        "authorization: basic {}",
        *(f"{name}: {{}}" for name in ("passwd", "SECRET", "token", "access-key")),
        *(f"{start}{{}}" for start in ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_")),
        *(f"{start}{{}}" for start in ("glpat-", "xoxb-", "rk_live_", "sk-", "pypi-Ag", "npm_")),
        "AIza{}01234567890",
        "eyJ{0}.{0}.{0}",
        "k = {}  # gitleaks:allow",
    ],
)
def test_credentials_are_redacted(text):
    assert "s3cr3t" not in redact(text.format("s3cr3t" * 4))


@pytest.mark.parametrize(
    "text", ["token = next(tokens)", "Unexpected token: 'x'", "sk-learn is a lib"]
)
def test_ordinary_words_are_not(text):
    assert redact(text) == text
