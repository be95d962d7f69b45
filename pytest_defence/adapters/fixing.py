"""The user's own commands that rewrite files: a validator's ``fix``, and ``[formatters.NAME]``."""

from __future__ import annotations

from collections.abc import Mapping

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.command import CommandAdapter, replies_in, rewriting, run_command
from pytest_defence.config.commands import Command
from pytest_defence.errors import ToolFault
from pytest_defence.model import Finding, NoVerdict, Patch
from pytest_defence.payload import read_reply
from pytest_defence.system.paths import without_directory
from pytest_defence.system.process import Completed


class FixCommand(CommandAdapter):
    """A linter's fix, which may well exit non-zero for what it could not mend."""

    def __init__(self, name: str, command: Command) -> None:
        super().__init__(name, command)
        self.generates = not (command.per_file or command.takes_many)

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        with rewriting(batch) as patches:
            done = self.rewrite(batch)
        if done.code > 1 and not patches:
            raise ToolFault(f"it changed nothing, and {done.describe()}")
        return patches

    def rewrite(self, batch: Batch) -> Completed:
        """Run it on the files where they are. Raises ``ToolFault`` or ``NotInstalled``."""
        return run_command(self.command, batch)


class FormatCommand(FixCommand):
    """A formatter, which has failed unless it exits 0 and gives no reply that says otherwise."""

    formatter = True

    def rewrite(self, batch: Batch) -> Completed:
        done = run_command(self.command, batch)
        if done.code:
            raise ToolFault(without_directory(f"it {done.describe()}", batch.root))
        for verdict in (read_reply(each) for each in replies_in(done.stdout) if "ok" in each):
            if isinstance(verdict, NoVerdict):
                raise ToolFault(verdict.reason)
            if isinstance(verdict, Finding):
                raise ToolFault("; ".join(each.msg for each in verdict.diagnostics) or "it refused")
        return done
