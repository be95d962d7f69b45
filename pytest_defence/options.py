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
        "help": "fail if one of these cannot run, as a commit or CI does by default; '*' means all",
    },
    "since": {
        "metavar": "REF",
        "help": "only what the changes since the merge base with REF affect, committed or not",
    },
    "new-since": {
        "metavar": "REF",
        "help": "as since, but only the findings that the merge base lacks fail",
    },
    "staged": {
        "action": "store_true",
        "help": "what the next commit changes, as it is in the index",
    },
    "affected": {
        "action": "store_true",
        "help": "the named paths, and every pair that a change to them can affect",
    },
    "skip": {
        "action": "append",
        "metavar": "A,B",
        "help": "skip these validators, as DEFENCE_SKIP does; a required one gives no verdict",
    },
    "shard": {"metavar": "I/N", "help": "only the I-th of N stable slices, counting from 1"},
    "no-cache": {"action": "store_true", "help": "neither read nor write the verdict cache"},
    "offline": {
        "action": "store_true",
        "help": "install no pinned tool that is missing, as with DEFENCE_OFFLINE=1",
    },
    "report": {
        "action": "append",
        "metavar": "FORMAT:PATH",
        "help": "also write a report: html, markdown, json, sarif, sarif-github, github or gitlab; "
        "may be repeated",
    },
}
