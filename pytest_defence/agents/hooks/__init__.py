"""Coding agents' hooks.

A module for each agent reads its payload as a ``call``, and answers in its own form. Two of them
send a ``patch``. ``writes`` judges one use of a tool and ``turn`` all that a turn changed since its
``snapshot``, by the files' ``projects`` and with ``notes`` left from one hook to the next.
``answers`` calls those and their ``wording``, and ``settings`` installs the hooks.
"""

from __future__ import annotations

from pytest_defence.agents.hooks import claude, codex, copilot, gemini
from pytest_defence.agents.hooks.call import Agent, Payload

AGENTS = {
    "claude": claude.AGENT,
    "copilot": copilot.AGENT,
    "codex": codex.AGENT,
    "gemini": gemini.AGENT,
}


def sender_of(payload: Payload) -> Agent:
    """The payload must tell, since Copilot also runs the hooks in Claude Code's settings."""
    senders = (AGENTS[name] for name in ("gemini", "codex", "copilot", "claude"))
    return next(each for each in senders if each.sent(payload))
