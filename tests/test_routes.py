"""The same bytes get the same verdict, whichever way they come in."""

import json

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.agents.client import serving
from tests.rules.support import rule
from tests.support import examples, need

HELM = "chart/templates/s.yaml"
ALL_BLOCK = "".join(
    f"[validators.{name}]\nrollback_on_fail = true\n" for name in ("ruff", "rules", "bash-check")
)
PROJECT = {
    "defence.toml": f"exclude = ['vendor/']\n{ALL_BLOCK}",
    "chart/Chart.yaml": "name: c\n",
    "src/ruff.toml": "lint.select = ['T201']\n",
    **rule(),
}
NAMES = [HELM, "other/templates/s.yaml", "a.json", "tsconfig.json", "a.toml", "a.ini", "a.xml"]
NAMES += ["src/a.py", "a.py", "bin/run", "vendor/a.json", "a.txt"]
PARTS = ['{{- include "x" . }}', "{}", "{", "// c\n", "a = 1", "a: 1", "[a]", "<a/>", "print(1)"]
PARTS += ["float(1)", "import os", "#!/bin/sh\n", "if", "\n", "\r\n", "\ufeff", "é", "\0"]


def write_payload(box, name, text):
    given = {"file_path": str(box.root / name), "content": text}
    return json.dumps({"cwd": str(box.root), "tool_name": "Write", "tool_input": given})


@pytest.fixture
def session(box):
    need("ruff", "bash")
    box.write(PROJECT).commit()
    with serving(box) as served:
        yield served


@settings(max_examples=examples(20), suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(NAMES), st.lists(st.sampled_from(PARTS), max_size=3).map("".join))
@example(HELM, '{{- include "x" . }}')
@example("other/templates/s.yaml", '{{- include "x" . }}')
@example("src/a.py", "import os\nprint(1)\n")
@example("bin/run", "#!/bin/sh\nif")
def test_every_route_reaches_the_same_verdict(box, session, monkeypatch, name, text):
    def said(results):
        return {r["tool"]: (r["status"], r.get("errors"), r.get("skipped")) for r in results}

    monkeypatch.setenv("SUPERTOOL_NO_VALIDATOR_CACHE", "1")  # Or one route would answer for all.
    path = box.root / name
    unsaved = box.check("--stdin-path", name, stdin=text)
    hook = box.defence("hook", stdin=write_payload(box, name, text))
    validated = session.validate(name, text)
    batch = json.dumps([{"op": "paste", "path": name, "text": text}])
    (applied,) = json.loads(box.defence("apply", "--format=json", "batch", stdin=batch).stdout)[
        "files"
    ]
    swept = box.write({name: text}).check(name)
    box.git("add", name)
    path.write_text("something else")
    staged = box.check("--staged")
    box.git("rm", "-qf", name)

    verdicts = said(swept.results.values())
    assert said(unsaved.results.values()) == verdicts
    assert said(staged.results.values()) == verdicts
    assert said(each["result"] for each in applied["validators"]) == verdicts
    statuses = {status for status, *_ in verdicts.values()}
    assert hook.returncode == (2 if "finding" in statuses else 0)
    expected = (
        "error" if "finding" in statuses else "ok" if "clean" in statuses else "not_applicable"
    )
    assert validated["status"] == expected
    failing = {tool for tool, (status, *_) in verdicts.items() if status == "finding"}
    assert {each["validator"] for each in validated["errors"]} == failing


def test_a_helm_template_is_skipped_before_it_is_written(box):
    box.write({"chart/Chart.yaml": "name: c\n"})
    text = '{{- include "x" . }}'
    assert box.check("--stdin-path", HELM, stdin=text).statuses() == {
        f"{HELM}::yaml-check": "skipped"
    }
    assert box.defence("hook", stdin=write_payload(box, HELM, text)).returncode == 0


def test_our_own_bookkeeping_does_not_make_a_file_checked(box):
    box.config("suppressions = 'forbid'\n[validators.shellcheck]\nenv.PATH = '/nowhere'")
    with serving(box) as session:
        assert session.validate("a.sh", "echo\n")["status"] == "not_applicable"
        assert session.validate("a.sh", "# shellcheck disable=SC1\n")["status"] == "error"
