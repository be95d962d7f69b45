"""Applies a git hook's ``SKIP``, which may name validators or the hooks that they replace."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from pytest_defence.catalogue.hygiene._checks import DEFAULT
from pytest_defence.catalogue.hygiene._hooks import check_for
from pytest_defence.catalogue.hygiene.hygiene import Hygiene
from pytest_defence.config.settings import Config
from pytest_defence.engine.validators import Validator, configured


def apply_skip(
    words: Collection[str], wanted: Sequence[Validator], required: Collection[str], config: Config
) -> tuple[list[Validator], set[str]]:
    """Return the validators to plan, and the names of those among them that are left out.

    The skipped checks of ``hygiene`` become a validator of their own, so that the others still
    run and the report shows the skip.
    """
    planned: list[Validator] = []
    left_out = set()
    names = {validator.name for validator in wanted}
    named_checks = set(map(check_for, words))
    for validator in wanted:
        checks: Sequence[str] = ()
        if isinstance(validator.adapter, Hygiene):
            checks = validator.settings.checks or DEFAULT
        skipped = [check for check in checks if check in named_checks]
        kept = [check for check in checks if check not in named_checks]
        is_whole = not kept or validator.name in required  # A required one then gives no verdict.
        if _is_named(validator, words, names) or (skipped and is_whole):
            planned.append(validator)
            left_out.add(validator.name)
        elif skipped:
            name = f"{validator.name}/{'+'.join(skipped)}"
            planned.append(_with_checks(validator, validator.name, kept, config))
            planned.append(_with_checks(validator, name, skipped, config))
            left_out.add(name)
        else:
            planned.append(validator)
    return planned, left_out


def _is_named(validator: Validator, words: Collection[str], names: Collection[str]) -> bool:
    """Tell whether one of the words is the validator's name, or the id of a hook of its tool.

    A tool may have several hooks, as check-jsonschema has. An id that is the name of a validator
    then stands for that one alone, and that one answers to no other id.
    """
    adapter = validator.adapter
    if validator.name in words:
        return True
    if validator.name != adapter.name and validator.name in adapter.hooks:
        return False
    return any(word == adapter.name or word not in names for word in words if word in adapter.hooks)


def _with_checks(
    validator: Validator, name: str, checks: Sequence[str], config: Config
) -> Validator:
    """Return a copy of a ``hygiene`` validator that has only these checks."""
    options = validator.settings.options or {}
    settings = validator.settings._replace(
        name=name,
        checks=tuple(checks),
        options={check: options[check] for check in checks if check in options},
    )
    adapter = configured(validator.adapter, settings, config.source or config.root)
    return replace(validator, settings=settings, adapter=adapter)
