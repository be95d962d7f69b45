"""Turns a hook's payload into its answer."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence

from pytest_defence.agents.hooks import AGENTS, notes, sender_of, wording, writes
from pytest_defence.agents.hooks.call import Agent, Answer, Call, Payload, event_of
from pytest_defence.errors import UsageError
from pytest_defence.system.git import common_directory
from pytest_defence.text import flatten, tidy


def answer(read: Callable[[], bytes], extra: Sequence[str] = ()) -> Answer:
    """Answer one hook. ``extra`` holds any arguments of the command, which takes none."""
    agent = AGENTS["claude"]
    payload: Payload = {}
    try:
        payload = _parse_payload(read())
        agent = sender_of(payload)
        if extra:
            raise UsageError(f"hook takes no arguments, not {extra[0]!r}")
        call = agent.read(payload)
        if call is None:
            return Answer()
        if call.event in ("before", "after"):
            return _answer_write(agent, call)
        if call.event == "prompt":
            return _answer_prompt(agent, call, payload)
        return _answer_stop(agent, call, payload)
    except (Exception, SystemExit) as error:  # No bug may block the agent, or pass for a check.
        event = event_of(payload, agent.events)
        subject = "edit" if event in ("before", "after") else "turn"
        text = f"defence: error: the {subject} was NOT CHECKED: {_cause(error)}"
        document: Payload = {}
        if event == "stop":
            return Answer(document={"systemMessage": text}, complaint=text)
        if payload and event:
            document = agent.tell(agent.events[event], text)
        return Answer(agent.error_status, document, text)


def _parse_payload(document: bytes) -> Payload:
    try:
        payload = json.loads(document)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the payload is not JSON: {error}") from None
    if not isinstance(payload, dict):
        raise UsageError("the payload is not a JSON object")
    return payload


def _cause(error: BaseException) -> str:
    return tidy(str(error) if isinstance(error, UsageError | OSError) else f"a bug: {error!r}")


def _answer_write(agent: Agent, call: Call) -> Answer:
    shares, outside = writes.shares_of(call)
    warnings = [f"defence: not checked: {flatten(path)} is outside the project" for path in outside]
    if call.event == "after":
        receipts = list(filter(None, (writes.after_write(call, share) for share in shares)))
        _tells_of_new_tools(call, wording.unavailable_in(receipts))
        # In another repository, the agent would take silence for a pass.
        rows = zip(outside, warnings, strict=True)
        unchecked = [warning for path, warning in rows if common_directory(call.cwd / path)]
        text = "\n".join(filter(None, [wording.news(receipts, call.cwd), *unchecked]))
    else:
        writes.remember(call, shares)
        proposals = [writes.before_write(share) for share in shares]
        if reason := wording.objections(proposals, call.cwd):
            return agent.deny(reason)
        text = wording.doubts(proposals, call.cwd)
        if text:
            warnings.append(text)
    document = agent.tell(agent.events[call.event], text) if text else {}
    return Answer(document=document, complaint="\n".join(warnings))


def _tells_of_new_tools(call: Call, validators: Iterable[str]) -> bool:
    """Note that the agent hears of these missing tools, and return whether any is news to it."""
    return notes.are_news(f"missing tools in {call.session}", validators)


def _answer_prompt(agent: Agent, call: Call, payload: Payload) -> Answer:
    from pytest_defence.agents.hooks import turn

    # Copilot and Gemini take the words that sent them back for a new prompt.
    if wording.SENT_BACK in str(payload.get("prompt")):
        return Answer()
    unjudged = turn.begin(call)
    if not unjudged:
        return Answer()
    text = wording.interruption(unjudged, call.cwd)
    return Answer(document={**agent.tell(agent.events["prompt"], text), "systemMessage": text})


def _answer_stop(agent: Agent, call: Call, payload: Payload) -> Answer:
    """Judge a turn. Only sending it back reaches the model, so after that the user is told."""
    from pytest_defence.agents.hooks import turn

    try:
        start = turn.start_of(call)
        if start is None:
            cause = "there is no snapshot from its prompt, and no git repository"
            return Answer(document={"systemMessage": f"defence: the turn was NOT CHECKED: {cause}"})
        outcome = turn.judge(start, call.cwd)
    except Exception as error:
        outcome = turn.Outcome(errors=[_cause(error)])
    has_work = outcome.broken or outcome.hidden or outcome.uncompared or outcome.errors
    must_relay = outcome.weakened and not agent.shows_messages
    if _tells_of_new_tools(call, outcome.unavailable) or has_work or must_relay:
        reason = wording.send_back_reason(outcome, call.cwd)
        if turn.may_send_back(call, payload.get("stop_hook_active"), reason):
            return Answer(document=agent.send_back(reason))
    turn.end(call)
    text = "\n".join(wording.summary(outcome, call.cwd))
    if not text:
        return Answer()
    return Answer(document={"systemMessage": f"defence: the turn has ended. {text}"})
