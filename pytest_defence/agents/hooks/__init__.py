"""Answers coding agents' hooks.

Each agent has a module that reads its payload as a ``call`` and answers in the agent's own form.
``patch`` reads the edits of Codex and Copilot. ``writes`` judges one use of a tool, and ``turn``
judges all that a turn changed since its ``snapshot``, with ``weakening`` and ``switches`` for the
checks' settings. ``projects`` finds the configs for a file, and ``notes`` carries data from one
hook to the next. ``answers`` is the entry point, ``wording`` and ``findings`` write its messages,
and ``settings`` installs the hooks.
"""

from __future__ import annotations

from pytest_defence.agents.hooks import claude, codex, copilot, gemini, vscode
from pytest_defence.agents.hooks.call import Agent, Payload

AGENTS = {
    "claude": claude.AGENT,
    "copilot": copilot.AGENT,
    "codex": codex.AGENT,
    "gemini": gemini.AGENT,
}


def sender_of(payload: Payload) -> Agent:
    """Identify the agent by its payload, since Copilot also runs Claude Code's hooks."""
    senders = (gemini.AGENT, vscode.AGENT, codex.AGENT, copilot.AGENT, claude.AGENT)
    return next(agent for agent in senders if agent.sent(payload))
