"""gitleaks itself. Its other releases are played in test_scripted_tools.py."""

import hashlib

import pytest

from pytest_defence.contracts import AdapterContract
from tests.support import need

pytestmark = pytest.mark.catalogue

LEAK = f"token = ghp_{hashlib.sha256(b'made up').hexdigest()[:36]}\n"
ALLOW = "[extend]\nuseDefault = true\n[allowlist]\npaths = ['{}']\n"


class TestGitleaks(AdapterContract):
    adapter, filename = "gitleaks", "a.txt"
    good, bad, line, code, comment = "fine\n", f"fine\n{LEAK}", 2, "github-pat", "# {}"
    ignored = {".gitleaks.toml": ALLOW.format("a.txt")}
    broken_config = {".gitleaks.toml": "[rules"}


@pytest.fixture
def crowded(box):
    """Enough files in ``sub`` to be scanned together."""
    need("gitleaks")
    return box.config("[validators.gitleaks]").write({f"sub/{n}.txt": "a\n" for n in range(9)})


@pytest.mark.parametrize(
    "silencer",
    [
        {"sub/.gitleaks.toml": ALLOW.format("key")},
        {"sub/.gitleaksignore": "sub/key:github-pat:1\n"},
    ],
)
def test_a_verdict_does_not_depend_on_the_batch(crowded, silencer):
    crowded.write({"sub/key": LEAK, **silencer})
    seen = [crowded.check(at).statuses()["sub/key::gitleaks"] for at in (".", "sub", "sub/key")]
    assert seen == ["finding"] * 3


def test_a_file_that_it_does_not_search_is_never_clean(crowded):
    odd = {"sub/pdf.txt": f"%PDF-1.4\n{LEAK}", "sub/zip": b"PK\3\4" + bytes(99), "sub/empty": ""}
    crowded.write(odd)
    alone, together = crowded.check(*odd).statuses(), crowded.check("sub").statuses()
    assert alone == {f"{name}::gitleaks": "skipped" for name in odd}
    assert together == alone | {f"sub/{n}.txt::gitleaks": "clean" for n in range(9)}


def test_a_template_is_still_searched(crowded):
    crowded.write({"{{name}}/a.py": "{% if a %}\n" + LEAK})
    assert list(crowded.check("{{name}}").statuses().values()) == ["skipped", "finding"]
