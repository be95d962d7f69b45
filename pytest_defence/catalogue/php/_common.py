"""Recognises a PHP tool's config, and its refusal to look at files."""

from __future__ import annotations

from pytest_defence.adapters.base import Batch
from pytest_defence.model import Skipped
from pytest_defence.text import split_lines

_REFUSALS = ("--paths allowlist", "no files found to analyse")


def refusal(batch: Batch, variable: str, words: str, report: str = "") -> Skipped | None:
    """Return a skip if the tool said in ``words`` or ``report`` that it declines the files.

    ``variable`` names a comma-separated list of more phrases that mean so. ``report`` is the
    stream that findings come on: if it holds anything else, the tool did look.
    """
    extra = (phrase.strip().lower() for phrase in (batch.getenv(variable) or "").split(","))
    phrases = (*_REFUSALS, *filter(None, extra))

    def refuses(line: str) -> bool:
        return any(phrase in line.lower() for phrase in phrases)

    if not all(refuses(line) for line in split_lines(report) if line.strip()):
        return None
    line = next(filter(refuses, split_lines(f"{words}\n{report}")), None)
    return Skipped(line.strip()) if line else None


def configured(batch: Batch) -> bool:
    """Tell whether the tool runs beside one of its configs, which are its adapter's markers."""
    return any((batch.cwd / name).is_file() for name in batch.adapter.markers)
