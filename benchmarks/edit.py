"""Time a guarded edit and the agent hook beside prek: ``python benchmarks/edit.py [ROUNDS]``."""

from __future__ import annotations

import json
import sys
from dataclasses import replace

from harness import ONE_FILE, PEER_CONFIG, Case, django, install, machine, measure, table

OLD, NEW = "class Deferred:", "class Deferred:  # edited"
# The hook runs ruff after a write, unless ruff can block one. Then it runs it before, on a copy.
CONFIGS = ("[validators.ruff]\n", "[validators.ruff]\nrollback_on_fail = true\n")


def main(rounds: int) -> None:
    install()
    root = django()
    path = root / ONE_FILE

    def touch(old: str = NEW, new: str = OLD) -> None:
        """Content that no run has seen, so that not even a baseline comes from the cache."""
        path.write_text(path.read_text().replace(old, new) + "# touched\n")

    def write() -> None:
        path.write_text(path.read_text().replace(OLD, NEW))

    def payload(event: str) -> bytes:
        edit = {"file_path": str(path), "old_string": OLD, "new_string": NEW}
        call = {"hook_event_name": event, "tool_name": "Edit", "tool_input": edit}
        return json.dumps(call).encode()

    prek = ["prek", "run", "--config", str(PEER_CONFIG), "--files", ONE_FILE]
    append = ["sh", "-c", f"echo '# guarded' >> {ONE_FILE}"]
    hook = ["defence", "hook"]
    cases = {
        "prek": Case(prek, touch, [0]),
        "`defence apply edit`, cold": Case(
            ["defence", "apply", "edit", ONE_FILE, OLD, NEW], touch, [0]
        ),
        "`defence apply append`, after another edit": Case(
            ["defence", "apply", "append", ONE_FILE], exit_codes=[0], stdin=b"# appended\n"
        ),
        "`defence guard`, cold": Case(["defence", "guard", ONE_FILE, "--", *append], touch, [0]),
        "`defence hook`, before a write": Case(hook, touch, [0], payload("PreToolUse")),
        "`defence hook`, after that write": Case(hook, write, [0], payload("PostToolUse")),
        "`defence hook`, at a prompt": Case(hook, touch, [0], payload("UserPromptSubmit")),
        "`defence hook`, at the end of a turn": Case(hook, touch, [0], payload("Stop")),
    }
    print(machine())
    for config in CONFIGS:
        (root / "defence.toml").write_text(config)
        fresh = {name: replace(case, seconds=[], megabytes=0) for name, case in cases.items()}
        measure(fresh, root, rounds)
        print(config, table(fresh, "prek"), sep="\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 21)
