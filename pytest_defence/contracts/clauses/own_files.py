"""Compares the files that an adapter fails with those that its tool fails when it is run bare."""

from __future__ import annotations

import re
import shlex
import tempfile
from pathlib import Path

from pytest_defence.contracts.clauses.base import Clauses, when
from pytest_defence.contracts.runner import (
    AdapterRunner,
    Files,
    as_bytes,
    changed_among,
    validator_for,
)
from pytest_defence.contracts.trials import Declarations, errors, status
from pytest_defence.payload import Payload

# Many tools stop their search for a config, or obey an ignore file, only in a repository.
_EMPTY_REPOSITORY = {
    ".git/HEAD": "ref: refs/heads/main\n",
    ".git/objects/info/packs": "",
    ".git/refs/heads/.keep": "",
}


class OwnFilesClauses(Clauses):
    """Checks that the adapter chooses files as its tool does."""

    @when(lambda contract, _: contract.layouts)
    def test_fails_where_the_bare_tool_does(self, run_adapter: AdapterRunner) -> None:
        for layout in self.layouts:
            assert_same_failures(self, run_adapter, layout)


def assert_same_failures(contract: Declarations, run: AdapterRunner, layout: Files) -> None:
    """Require a finding for each file of a project that the bare tool fails, and for no other."""
    __tracebackhide__ = True
    contract._need_tool(run.root)
    project = {**_EMPTY_REPOSITORY, **layout}
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory).resolve()
        _write(project, root)
        validator = validator_for(contract.adapter, root, contract.settings)
        chosen = validator.select(sorted(validator.tree.files().files))
        expected, output = _failed_by_the_bare_tool(contract, root, layout)
    if not expected:
        raise AssertionError(
            "The bare tool failed no file, so this layout proves nothing. Plant a bad file that it "
            f"finds, or correct bare_failure.\n{output:.2000}"
        )
    payloads = {}
    if chosen:
        files = {file: layout[file] for file in chosen}
        payloads = run(
            contract.adapter, files, support=project, inner_s=contract.inner_s, **contract.settings
        )
    differences = []
    for file in sorted(layout):
        outcome = status(payloads[file]) if file in payloads else "not matched"
        if file in expected and outcome != "finding":
            differences.append(f"{file}: the bare tool fails it, but here it is {outcome}")
        elif file not in expected and outcome in ("finding", "no_verdict"):
            why = _first_message(payloads[file])
            differences.append(f"{file}: the bare tool does not fail it, but here: {why:.200}")
    if differences:
        raise AssertionError(
            "\n".join(differences) + "\nAdd files by match or also_checks, and skip those that "
            f"the tool leaves out. It printed:\n{output:.2000}"
        )


def _failed_by_the_bare_tool(
    contract: Declarations, root: Path, layout: Files
) -> tuple[set[str], str]:
    """Run the bare tool. Return the files that it named or rewrote, and all that it printed."""
    batch = validator_for(contract.adapter, root, {}, contract.inner_s).batch()
    commands = [contract.bare] if isinstance(contract.bare, str) else contract.bare
    output = ""
    for program, *arguments in map(shlex.split, commands):
        done = batch.run(*arguments, tool=program, ok=None)
        output += f"{done.stdout}\n{done.stderr}\n"
    failed = set(changed_among(layout, root))
    if contract.bare_failure:
        matches = re.finditer(contract.bare_failure, output, re.MULTILINE)
        failed.update(batch.locate(match[1]) for match in matches)
    return failed, output


def _write(files: Files, root: Path) -> None:
    for name, content in files.items():
        if content is not None:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(as_bytes(content))


def _first_message(payload: Payload) -> str:
    return next((str(error["msg"]) for error in errors(payload)), status(payload))
