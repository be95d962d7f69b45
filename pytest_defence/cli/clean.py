"""Remove the sandboxes, pinned tools' environments and tools' caches, for every project.

They are made again when they are needed: a sandbox by the next run, and an
environment by defence sync. One that has not been used for 30 days goes anyway.
"""

from __future__ import annotations

import argparse

from pytest_defence.system.directories import cache_directory
from pytest_defence.system.expiry import remove_unused
from pytest_defence.text import plural


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A sandbox that another run is using stays. So do cached verdicts."


def run(args: argparse.Namespace) -> int:
    cache = cache_directory()
    sandboxes = remove_unused(cache / "sandboxes", days=0)
    environments = sum(remove_unused(cache / name, days=0) for name in ("environments", "hooks"))
    remove_unused(cache / "tools", days=0)
    noun = "sandbox" if sandboxes == 1 else "sandboxes"
    print(f"Removed {sandboxes:,} {noun} and {plural(environments, 'environment')}.")
    return 0
