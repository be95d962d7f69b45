"""Finds what has changed in a pre-commit config that is kept for a bridge, since its import."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_defence.config.commands import parse_command
from pytest_defence.config.precommit import Hook, called, config_name, read_hooks
from pytest_defence.config.settings import PARSERS, Config, Settings
from pytest_defence.onboarding.filters import Keys
from pytest_defence.onboarding.importer import Files, import_hook
from pytest_defence.tree import Tree


def drift(config: Config, tree: Tree) -> Iterator[str]:
    """Yield a sentence for each hook that no validator stands for, or whose pin has moved."""
    bridges = [settings for settings in config.validators if settings.hook and settings.enabled]
    source = config_name(tree) if bridges else None
    if source is None:
        return
    hooks = read_hooks(source, tree).hooks
    bridged = [
        hook.written
        for settings in config.validators
        for hook in called(settings.hook or "", hooks)
    ]
    validators = [*config.validators, *map(Settings, PARSERS)]
    for hook in hooks:
        if hook.written in bridged:
            continue
        fate, keys, *_ = import_hook(hook, hooks, Files(tree, (), ()))
        if fate == "dropped":
            continue
        heirs = [settings for settings in validators if _stands_for(settings, hook, keys)]
        if not heirs:
            yield f"{source} has the hook {hook.label}, which no validator runs."
            continue
        pin = next(iter(keys.get("packages", ())), None)
        pinned = [settings for settings in heirs if settings.packages]
        if fate != "bridge" and pin and pinned and all(pin not in heir.packages for heir in pinned):
            ours = ", ".join(pinned[0].packages)
            yield f"{source} has {hook.label} at {pin}, but {pinned[0].name} has {ours}."


def _stands_for(settings: Settings, hook: Hook, keys: Keys) -> bool:
    """Tell whether a validator is what a hook was imported as, though it may have been edited."""
    if settings.name == hook.label:
        return True
    if "cmd" in keys:
        return settings.cmd == parse_command(keys["cmd"])
    if "forbid" in keys:
        return settings.forbid == str(keys["forbid"])
    has_checks = settings.checks is None or set(keys.get("checks", ())) <= set(settings.checks)
    return (settings.adapter or settings.name) == keys.get("adapter") and has_checks
