"""``perl -c``. It runs a script's BEGIN blocks, so turn it on only for code that you trust."""

import re

from pytest_defence import Adapter, Batch, Clean, Diagnostic, Finding, ToolFault, Verdict


class PerlCheck(Adapter):
    name = "perl-check"
    match = "*.{pl,pm}"
    tool = "perl"
    install = "apt install perl"
    batch_size = 1  # Further names would be the script's arguments.

    def check(self, batch: Batch) -> dict[str, Verdict]:
        (file,) = batch.files
        name = batch.arg(file)
        done = batch.run("-c", name, ok=None)
        if done.code == 0 and f"{name} syntax OK" in done.stderr:  # The proof that it was read.
            return {file: Clean()}
        errors = re.findall(rf"(?m)^(.+?) at {re.escape(name)} line (\d+)", done.stderr)
        if not errors:
            raise ToolFault(f"perl {done.describe()}")
        return {file: Finding(tuple(Diagnostic(msg, int(line)) for msg, line in errors))}


def pytest_defence_adapters() -> list[Adapter]:
    return [PerlCheck()]
