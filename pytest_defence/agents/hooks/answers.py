"""From a hook's payload to its answer. Nothing is said unless there is news."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, takewhile
from pathlib import Path

from pytest_defence.agents.hooks import AGENTS, sender_of, writes
from pytest_defence.agents.hooks.call import Agent, Answer, Call, Payload, event_of
from pytest_defence.edits.receipt import FileReceipt, Receipt
from pytest_defence.engine.compare import Change
from pytest_defence.errors import UsageError
from pytest_defence.reports import impact as impact_report
from pytest_defence.reports.receipt import details, shown_from
from pytest_defence.reports.text import plain
from pytest_defence.text import flatten, plural, tidy

MOST_CHARACTERS = 8000
"""Claude Code puts a text of over 10,000 in a file, where the model may not look."""
_SENT_BACK = "defence checked all that this turn changed."


def answer(read: Callable[[], bytes], extra: Sequence[str] = ()) -> Answer:
    """``extra`` is whatever followed the command's name, which takes no arguments."""
    agent = AGENTS["claude"]
    payload: Payload = {}
    try:
        agent = sender_of(payload := _parsed(read()))
        if extra:
            raise UsageError(f"hook takes no arguments, not {extra[0]!r}")
        call = agent.read(payload)
        if call is None:
            return Answer()
        if call.event in ("before", "after"):
            return _at_a_write(agent, call)
        return _at_a_prompt(call, payload) if call.event == "prompt" else _at_a_stop(call, payload)
    except Exception as error:  # Even a bug of ours must not block the agent, or pass for a check.
        event = event_of(payload, agent.events)
        subject = "edit" if event in ("before", "after") else "turn"
        text = f"defence: error: the {subject} was NOT CHECKED: {_cause(error)}"
        told = agent.tell(agent.events[event], text) if event and event != "stop" else {}
        return Answer(agent.error_status, told if payload else {}, text)


def _parsed(document: bytes) -> Payload:
    try:
        payload = json.loads(document)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the payload is not JSON: {error}") from None
    if not isinstance(payload, dict):
        raise UsageError("the payload is not a JSON object")
    return payload


def _cause(error: Exception) -> str:
    return tidy(str(error) if isinstance(error, UsageError | OSError) else f"a bug: {error!r}")


def _at_a_write(agent: Agent, call: Call) -> Answer:
    shares = writes.shares_of(call, outside := list[str]())
    aside = [f"defence: not checked: {flatten(path)} is outside the project" for path in outside]
    if call.event == "after":
        receipts = filter(None, (writes.after_write(call, each) for each in shares))
        text = _bounded([line for each in receipts for line in _news(each, call.cwd)])
    else:
        writes.remember(call, shares)
        proposals = [writes.before_write(each) for each in shares]
        if lines := [line for each in proposals for line in _objections(each, call.cwd)]:
            return agent.deny(_bounded(lines))
        text = _bounded([line for each in proposals for line in _doubts(each, call.cwd)])
        aside += [text] if text else []
    told = agent.tell(agent.events[call.event], text) if text else {}
    return Answer(document=told, complaint="\n".join(aside))


def _objections(receipt: Receipt, cwd: Path) -> Iterator[str]:
    shown = shown_from(receipt.root, cwd)
    for file in receipt.files:
        if any(each.rolls_back for each in file.comparisons):
            name = shown(file.path)
            yield f"defence blocked this edit, which would break {name}. Nothing was written."
            yield from details(file, shown)


def _doubts(receipt: Receipt, cwd: Path) -> Iterator[str]:
    shown = shown_from(receipt.root, cwd)
    for file in receipt.files:
        if any(each.not_checked for each in file.comparisons):
            yield f"defence allows this edit of {shown(file.path)}:"
            yield from details(file, shown)


def _is_news(change: Change) -> bool:
    return bool(change.new or change.regressed or change.not_checked)


def _news(receipt: Receipt, cwd: Path) -> Iterator[str]:
    """The files that it broke are named first, so that no cut can lose them."""
    shown, impact = shown_from(receipt.root, cwd), receipt.impact
    if impact and impact.breaks:
        yield f"defence: other files have gained findings: {_some(map(shown, impact.files))}"
    for file in receipt.files:
        if (news := tuple(filter(_is_news, file.comparisons))) or file.advice:
            yield f"defence checked the edit of {shown(file.path)}:"
            yield from details(replace(file, comparisons=news), shown, impact=impact)
    if impact and (impact.breaks or impact.is_faulty):
        yield from impact_report.lines(impact, shown, plain)


def _at_a_prompt(call: Call, payload: Payload) -> Answer:
    from pytest_defence.agents.hooks import turn

    if _SENT_BACK not in str(payload.get("prompt")):  # Some agents take our words for a prompt.
        turn.begin(call)
    return Answer()


def _at_a_stop(call: Call, payload: Payload) -> Answer:
    """The model hears of a turn's end only by being sent back. After that, the user is told."""
    from pytest_defence.agents.hooks import turn

    is_first = turn.may_send_back(call, was_sent_back := payload.get("stop_hook_active"))
    try:
        if (start := turn.start_of(call)) is None:
            why = "there is no snapshot from its prompt, and no git repository"
            return Answer(document={"systemMessage": f"defence: the turn was NOT CHECKED: {why}"})
        lines = _left_broken(turn.judge(start), call.cwd)
    except Exception as error:
        lines = [f"It was NOT CHECKED: {_cause(error)}. Mend that, or tell the user."]
    if not lines:
        return Answer()
    if is_first and (turn.send_back(call) or was_sent_back is False):
        return Answer(document={"decision": "block", "reason": _bounded([_SENT_BACK, *lines])})
    return Answer(document={"systemMessage": f"{_SENT_BACK} {lines[0]}"})


def _left_broken(changes: Iterable[tuple[Path, Change]], cwd: Path) -> list[str]:
    """A line that names the files, and then their findings."""
    by_file: dict[tuple[Path, str], list[Change]] = {}
    for root, each in changes:
        if each.regressed or each.not_checked:
            by_file.setdefault((root, each.after.pair.path), []).append(each)
    names, lines = [], []
    for (root, path), some in by_file.items():
        shown = shown_from(root, cwd)
        names.append(shown(path))
        lines += [f"{shown(path)}:", *details(FileReceipt(path, "edited", tuple(some)), shown)]
    heading = f"It leaves {plural(len(names), 'file')} with new findings or NOT CHECKED"
    return [f"{heading}: {_some(names)}", *lines] if names else []


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    kept = _within(listed, MOST_CHARACTERS // 3)
    return ", ".join(kept) + (f" and {len(listed) - len(kept):,} more" if kept != listed else "")


def _bounded(lines: Sequence[str]) -> str:
    kept = _within(lines, MOST_CHARACTERS)
    rest = f"[{plural(len(lines) - len(kept), 'more line')}. For all of it, run: defence check]"
    return "\n".join(kept if len(kept) == len(lines) else [*kept, rest])


def _within(texts: Sequence[str], room: int) -> list[str]:
    totals = takewhile(room.__ge__, accumulate(len(each) + 2 for each in texts))
    return list(texts[: len(list(totals))])
