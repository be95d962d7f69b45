"""No report, reply or stored file holds a secret, and ordinary code is shown as it is."""

import base64
import hashlib
import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence import redaction
from pytest_defence.engine.comparison.identity import identities, literal_identities
from pytest_defence.model import Diagnostic
from pytest_defence.redaction import Secrets
from tests.agents.client import serving
from tests.rules.support import ADOPT

PASSWORD = "hunter2hunter2"
TOKEN = "ghp_" + "Zq8x" * 9
HEADER, FOOTER = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))
FORMATS = ("json", "sarif", "html", "markdown", "github", "gitlab")
# A tool that repeats every line in each place that a payload has for words.
ECHO = """
for file in files:
    lines = text(file).splitlines()
    errors = [
        error(f"bad {line.split()[-1]!r}", line=n, source_context=[line] * (n % 2), fix=dict(
            description=line,
            edits=[dict(line=n, col=1, end_line=n, end_col=2, new_text=line.split()[-1])],
        ))
        for n, line in enumerate(lines, 1)
    ]
    reply(file, *errors, diff="\\n".join("-" + line for line in lines[2:]), metrics={"a": lines})
"""


def key_lines(seed="a"):
    parts = (hashlib.sha384(f"{seed}{n}".encode()).digest() for n in range(4))
    return [*(base64.b64encode(part).decode() for part in parts), "Qx7Zk9w="]


def pem(seed="a"):
    return "\n".join([HEADER, *key_lines(seed), FOOTER, ""])


def everything_shown(box):
    reports = [f"--report={name}:{box.outside}/report.{name}" for name in FORMATS]
    done = box.defence("check", *reports)
    assert done.returncode == 1, done.stderr
    shown = [done.stdout, done.stderr, box.pytest("--defence-only").output]
    stored = [*box.outside.glob("report.*"), box.outside / "junit.xml"]
    stored += filter(Path.is_file, Path(os.environ["DEFENCE_CACHE_DIR"]).rglob("*"))
    return "\n".join([*shown, *(path.read_bytes().decode("latin-1") for path in stored)])


def leaked(secrets, text):
    return [secret for secret in secrets if secret[:12] in text or secret[-12:] in text]


def test_the_parsers_quote_no_secret(box):
    account = f'{{\n"private_key": {json.dumps(pem())}\n"client_email": "a@example.invalid"\n}}\n'
    box.write(
        {
            "account.json": account,
            "alembic.ini": f"[db]\npassword = {PASSWORD}\npassword = {PASSWORD}\n",
            "a.yaml": "password: correct horse battery\npassword: correct horse battery\n",
            "b.yaml": "key: |\n" + "".join(f"  {s}\n" for s in pem().split("\n")[:-2]) + "key: 1\n",
            "wrapped.json": f'{{"password":\n "{PASSWORD}" "x": 1}}',
            "settings.py": f'SECRET_KEY = (\n    "{PASSWORD}" ]\n)\n',
            "a.toml": f'password = "#{PASSWORD}!\n',
        }
    )
    shown = everything_shown(box)
    assert "password = [redacted]" in shown
    assert "client_email" in shown
    assert leaked([PASSWORD, "correct horse battery", *key_lines()], shown) == []


def test_a_tool_that_repeats_its_input_shows_no_secret(box):
    box.config(
        f"[validators.t]\ncmd = '{box.script(ECHO)} {{files}}'\nmatch = ['*.pem', '.env']\n"
        "cache = true"
    )
    box.write({"a.pem": pem(), ".env": f"A = 1\nB = 2\nDB_PASS = {PASSWORD}\nKEPT = plain\n"})
    shown = everything_shown(box)
    assert '"new_text": "plain"' in json.dumps(box.check().document)
    assert leaked([PASSWORD, *key_lines()], shown) == []


def test_a_tool_that_crashes_on_a_secret_does_not_show_it(box):
    box.tool("sys.exit('cannot read ' + text(files[0]).split()[-1])")
    box.write({"a.txt": f"password = {PASSWORD}\n"})
    assert "cannot read [redacted]" in box.check().reason("a.txt::t")


def test_a_fix_that_holds_a_secret_has_no_edits_and_is_still_made(box):
    box.config("[validators.ruff-format]").write({"a.py": f"x  =  '{TOKEN}'\n", "b.py": "x  = 1\n"})
    assert leaked([TOKEN], everything_shown(box)) == []
    results = box.check().results
    assert results["a.py::ruff-format"]["errors"][0]["fix"]["edits"] == []
    assert results["b.py::ruff-format"]["errors"][0]["fix"]["edits"]
    with serving(box) as session:
        proposed = session.call("propose_fixes").structured_content
        validated = session.validate("a.py", f"y  =  '{TOKEN}'\n")
    assert (proposed["files"], proposed["left_out"]) == (["b.py"], ["a.py"])
    assert leaked([TOKEN], json.dumps([proposed, validated])) == []
    assert box.defence("fix").returncode == 0
    assert (box.root / "a.py").read_text() == f'x = "{TOKEN}"\n'


def test_the_cache_holds_no_text_of_a_file_in_which_a_scanner_found_a_secret(box):
    box.config("[validators.ruff-format]\n[validators.hygiene]\nchecks = ['aws-credentials']")
    secret = "Wn5" * 10
    box.write({"a.py": f"x  =  '{secret}'\n", "../.aws/config": f"aws_secret_access_key={secret}"})
    assert leaked([secret], everything_shown(box)) == []
    box.defence("fix")
    assert (box.root / "a.py").read_text() == f'x = "{secret}"\n'


SPELLINGS = [
    ("a.py", 'NAME = "VALUE"'),
    ("a.py", "NAME: str = 'VALUE'"),
    ("a.py", 'config["NAME"] = b"VALUE"'),
    ("a.py", 'NAME = """\nVALUE\n"""'),
    ("a.php", "['NAME' => 'VALUE']"),
    ("a.json", '{"NAME": "VALUE" "next": 1}'),
    ("a.toml", 'NAME = "VALUE'),
    ("a.ini", "NAME = VALUE ; why"),
    ("a.ini", "NAME =\n    VALUE"),
    ("a.yml", "  - NAME: VALUE  # why"),
    ("a.yml", "NAME: |-\n  VALUE\nnext: 1"),
    ("a.yml", "- name: NAME\n  value: VALUE"),
    ("a.xml", "<NAME>VALUE</NAME>"),
    ("config/.env.local", "export NAME=VALUE"),
    ("a.txt", "postgres://NAME:VALUE@db/shop"),
]


@given(
    st.sampled_from(SPELLINGS),
    st.sampled_from(["password", "DB_PASSWORD", "a.pass", "clientSecret", "A_TOKEN", "SECRET_KEY"]),
    st.from_regex(r"Q[A-Za-z0-9]{4}[A-Za-z0-9_+!^-]{0,40}Z", fullmatch=True),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(0, 60),
)
def test_a_secret_is_hidden_however_it_is_spelled_and_cut(spelling, name, value, newline, cut):
    file, template = spelling
    source = f"first\n{template}\n".replace("NAME", name).replace("VALUE", value)
    secrets = Secrets(source := source.replace("\n", newline), file)
    masked = secrets.masked_source()
    assert (len(masked), masked.count("\n")) == (len(source), source.count("\n"))
    shown = [secrets.redact_excerpt(line, cut, cut + 40) for line in masked.split("\n")]
    shown += map(secrets.redact, (source, f"bad value {value!r}", f"near {value[: 12 + cut]}..."))
    assert leaked([value], "\n".join(shown)) == []


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("a.py", "password = get_password()"),
        ("a.py", "password = password1"),
        ("a.py", "password = args.password"),
        ("a.py", "token = sha256_digest"),
        ("a.py", "def log_in(password: SecretStr, token: Optional[str] = None):"),
        ("a.py", 'name, password = input("password: "), os.environ["PASSWORD"]'),
        ("a.py", 'FIELD_PASSWORD = "password"'),
        ("a.py", f'start, end = "{HEADER}", "{FOOTER}"'),
        ("a.yml", "token: ${{ secrets.TOKEN }}\nid-token: write\npassword: !vault |"),
        ("a.yml", "secret:\n  secretName: certificates\npassword:\nnext: something"),
        (".env", "PASSWORD=$OTHER\nTOKEN=\nNEXT=something"),
    ],
)
def test_ordinary_code_is_not_redacted(file, line):
    secrets = Secrets(line, file)
    assert secrets.redact(line) == secrets.masked_source() == line


def test_a_baseline_accepts_one_key_and_not_another_in_its_place(box):
    box.config("[validators.hygiene]\nchecks = ['private-key']").write({"test.pem": pem()})
    box.defence(*ADOPT)
    assert box.write({"test.pem": "A note.\n" + pem().replace("\n", "\r\n")}).check().code == 0
    assert box.write({"test.pem": pem("b")}).check().statuses()["test.pem::hygiene"] == "finding"


@pytest.mark.parametrize(
    ("file", "text", "other", "stored"),
    [
        ("test.pem", pem(), pem("b"), ("hygiene", "defence.private-key", "f8d2963e4eaf51bd")),
        (
            "a.txt",
            f"password = {PASSWORD}\n",
            "password = 0ther0ther\n",
            ("t", "T1", "3b08a30d894ef722"),
        ),
    ],
    ids=["a key", "a message that quotes a password"],
)
def test_the_releases_entry_applies_and_prune_ties_it_to_the_secret(box, file, text, other, stored):
    quoting = "for file in files: reply(file, error('bad ' + text(file).split()[-1]))"
    box.tool(quoting, top="validators.hygiene.checks = ['private-key']").write({file: text})
    box.defence(*ADOPT)
    entry = dict(zip(("path", "validator", "id", "identity"), (file, *stored), strict=True))
    box.write({"defence-baseline.jsonl": f'{{"version": 1}}\n{json.dumps(entry)}\n'})
    assert box.check().code == 0
    box.defence("record", "prune")
    assert (box.check().code, box.write({file: other}).check().code) == (0, 1)


def test_an_identity_confirms_no_guess_of_a_short_secret():
    finding = [Diagnostic("duplicate", 1, 1, "T1")]
    guesses = [f"password = hunter{number}\n" for number in range(2000)]
    assert len({identities(finding, guess, "a.ini")[0] for guess in guesses}) <= 256
    assert identities(finding, "a = 1\n", "a.ini") == literal_identities(finding, "a = 1\n")


_NAME_PARTS = ["pass", "word", "_", "pwd", "api", "key", "_base", "secret", "token", "\n", " ", "x"]


@given(st.lists(st.sampled_from(_NAME_PARTS)).map("".join))
def test_searching_only_some_lines_finds_every_name(text):
    everywhere = re.finditer(f"{redaction._PASSWORDS}|{redaction._OTHER_NAMES}", text)
    assert redaction._starts_of_names(text) == [name.start() for name in everywhere]
