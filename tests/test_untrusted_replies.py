"""No reply can crash the engine, forge a line of output, or be clean without ``ok: true``."""

import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from pytest_defence import payload, reports
from pytest_defence.adapters.command import CommandAdapter
from pytest_defence.config.commands import parse_command
from pytest_defence.config.settings import Settings
from pytest_defence.contracts.strategies import (
    awkward_names,
    awkward_text,
    malformed_payloads,
    valid_payloads,
)
from pytest_defence.engine.execution.attempt import attempt, check_batch
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import Request
from pytest_defence.engine.run import Run
from pytest_defence.engine.settle import quote
from pytest_defence.engine.validators import Validator
from pytest_defence.model import Pair, Result
from pytest_defence.reports import summary, text
from pytest_defence.system.files import Version
from pytest_defence.system.process import Completed
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.overlay import Overlay

ROOT = Path("/project")
REPLIES = valid_payloads() | malformed_payloads()


class Canned(CommandAdapter):
    def __init__(self, output):
        super().__init__("t", parse_command("t {file}"))
        self.output = output

    def check(self, batch):
        return self.read(batch, Completed(0, self.output, ""))


def run_of(output, name="a", source=""):
    tree = Overlay(Disk(ROOT), {name: Version("file", source.encode())})
    validator = Validator(tree, Settings("t"), Canned(output))
    pair = Pair(name, "t")
    verdict = check_batch(attempt, validator, validator.batch([name]))[name]
    result = quote(Result(pair, verdict), tree)
    return Run(Plan(tree, Request(ROOT), {"t": validator}, [pair]), [result])


@given(REPLIES, awkward_names(), awkward_text())
def test_a_reply_is_read_and_rendered_safely(reply, name, source):
    run = run_of(json.dumps(reply | {"file": name}), name, source)
    (result,) = run.results
    assert "adapter raised" not in getattr(result.verdict, "reason", "")
    assert result.verdict.status != "clean" or (reply["ok"] is True and "skipped" not in reply)
    lines = [
        *text.describe(result, run.shown),
        *summary.not_checked(run),
        *text.warnings(run),
        *summary.summary(run),
    ]
    assert all(len(line.splitlines()) == 1 and "\x1b" not in line for line in lines)
    for format in reports.FORMATS:
        reports.render(format, run).encode()


@given(awkward_text().filter(lambda output: '"ok": true' not in output) | st.text())
def test_noise_is_no_verdict(output):
    assert run_of(output).results[0].verdict.status == "no_verdict"


@given(REPLIES)
def test_a_verdict_survives_being_stored(reply):
    verdict = payload.read_reply(reply)
    assert payload.loads(payload.dumps(verdict)) == verdict
