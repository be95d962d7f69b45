"""The options that ``pytest`` and ``defence check`` share. pytest's start with ``--defence-``."""

from __future__ import annotations

from typing import Any

SWEEP_OPTIONS: dict[str, dict[str, Any]] = {
    "select": {
        "action": "append",
        "metavar": "A,B",
        "help": "run only these validators, opt-in ones too; @syntax means the parsers",
    },
    "require": {
        "action": "append",
        "metavar": "A,B",
        "help": "fail, rather than skip, if one of these is not installed; '*' means all",
    },
    "since": {
        "metavar": "REF",
        "help": "only files changed since the merge base with REF, committed or not",
    },
    "staged": {
        "action": "store_true",
        "help": "what the next commit changes, as it is in the index",
    },
    "shard": {"metavar": "I/N", "help": "only the I-th of N stable slices, counting from 1"},
    "no-cache": {"action": "store_true", "help": "neither read nor write the verdict cache"},
    "report": {
        "action": "append",
        "metavar": "FORMAT:PATH",
        "help": "also write a json, sarif or github report; may be repeated",
    },
}
