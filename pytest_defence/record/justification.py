"""Tells a justification from words that could be pasted onto any exception.

It cannot tell whether one is true. That is for whoever reviews the record.
"""

from __future__ import annotations

import re

_WORD = r"[^\W\d_]{2,}"
# A script without spaces counts a word for each character. This pattern is slow to compile.
_ANY_WORD = rf"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|{_WORD}"
_MIN_WORDS = {"hazard": 3, "scope": 2}
_FILLER = """
    about after again all already also always an and any anyway anything are aren as at be because
    been before being both but by can cannot could did didn do does doesn don due each else etc
    even ever every everything everywhere far few for from get gets got had has have here how if in
    into is isn it its just like ll lot may maybe me might more most much must my no none not
    nothing of off on one only or other our out over per please probably quite rather re really see
    shall should since so some something soon still such than that the their them then there these
    they this those though to too until up us ve very was way we were what when where whether which
    while why will with won would yet you
    above accept acceptable accepted allow allowed alright apply applies bad baseline below blah
    bar baz case cases clean cleanup code codebase current currently day debt defer deferred design
    done error errors eventually exception exceptions existing expected false file files fine fix
    fixed fixes fixing fixme foo future good grandfathered hack harmless hazard historic historical
    ignore ignored important intended intentional ipsum issue issues justification keep kept known
    later leave left legacy lint linter lorem low make matter minor moment necessary need needed
    needs noise noisy now ok okay old pass placeholder positive positives pre preexisting priority
    problem problems purpose quick reason reasons refactor require required revisit right risk safe
    same scope someday sometime stuff suppress suppressed tbc tbd tech technical temp temporarily
    temporary text thing things time todo trust unknown various warning warnings whatever wip
    wontfix work workaround working works
"""
_GENERIC = frozenset(_FILLER.split())
_WANTED = {
    "hazard": "what could go wrong because this finding is accepted",
    "scope": "which code it covers, and where it stops",
}


def objection(hazard: str, scope: str) -> tuple[str, str] | None:
    """Return the field that is missing or generic, and what to do about it."""
    for field, text in (("hazard", hazard), ("scope", scope)):
        if not text.strip():
            return field, f"is required. Say {_WANTED[field]}."
        if len(specific_words(text)) < _MIN_WORDS[field]:
            return field, f"{text!r} is generic: it could justify anything. Say {_WANTED[field]}."
    if specific_words(hazard) == specific_words(scope):
        return "scope", f"only repeats the hazard. Say {_WANTED['scope']}."
    return None


def specific_words(text: str) -> set[str]:
    """Return the words of a text that are not filler."""
    words = set(re.findall(_WORD if text.isascii() else _ANY_WORD, text.casefold())) - _GENERIC
    return {word for word in words if len(word) == 1 or len(set(word)) > 1}
