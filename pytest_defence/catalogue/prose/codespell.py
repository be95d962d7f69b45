"""Runs codespell's recipe, and skips the files that the tool would pass over in silence."""

from __future__ import annotations

import configparser
import contextlib
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import PurePosixPath

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.exclusions import hidden
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.config.table import parse_toml_cached

_BYTES_SEARCHED_FOR_NUL = 1024
_MAY_CHECK_HIDDEN = re.compile(r"--check-h|-\w*H|@")
# The last kind of option names a config that is not read here.
_MAY_WRITE = re.compile(r"--w|-\w*w|@|--(?:conf|confi|to|tom|t)(?:=|$)")


class Codespell(Recipe):
    name = "codespell"

    def reasons_to_skip(self, batch: Batch) -> Mapping[str, str]:
        configs = list(_configs(batch))
        # The last config to set it wins.
        configured = [config["skip"] for config in configs if "skip" in config][-1:]
        skips = ",".join([*_option_values(batch, "-S", "--skip"), *configured])
        globs = [glob.strip() for glob in skips.split(",") if glob.strip()]
        reasons = {}
        for file in batch.files:
            names = _spellings(batch.arg(file)) if globs else ()
            if any(fnmatch(name, glob) for name in names for glob in globs):
                reasons[file] = "codespell's skip setting names it"
            elif b"\0" in batch.tree.head(file, _BYTES_SEARCHED_FOR_NUL):
                reasons[file] = "codespell takes it for a binary file, as it does UTF-16"
        is_asked = any(config.get("check-hidden", "False") != "False" for config in configs)
        if not (is_asked or any(map(_MAY_CHECK_HIDDEN.match, batch.settings.args))):
            dotted = (file for file in batch.files if file.rpartition("/")[2].startswith("."))
            reasons |= dict.fromkeys(
                [*dotted, *hidden(batch)], "codespell passes over hidden files"
            )
        return reasons

    def would_write(self, batch: Batch) -> bool:
        """Look for an option that writes, even in a config or a file, abbreviated or joined."""
        words = list(batch.settings.args)
        for config in _configs(batch):
            for key, value in config.items():
                words += [f"--{key}", value]
        return any(map(_MAY_WRITE.match, words))


def _spellings(argument: str) -> Iterator[str]:
    """Yield the names that ``skip`` is compared with, whether a file is named or walked to.

    It takes a named file only as it is spelled, so no one spelling honours every config.
    """
    path = PurePosixPath(argument)
    yield str(path)
    for step in (path, *path.parents[:-1]):
        yield from (f"./{step}", step.name)


def _option_values(batch: Batch, *flags: str) -> list[str]:
    """Return every value that ``args`` give an option."""
    attached = "|".join(flag + "=" if flag.startswith("--") else flag for flag in flags)
    option = rf"(?:^|\0)(?:(?:{'|'.join(flags)})\0|{attached})([^\0]*)"
    return re.findall(option, "\0".join(batch.settings.args))


def _configs(batch: Batch) -> Iterator[dict[str, str]]:
    """Yield codespell's section of each config, in its order. It reports a broken one itself."""
    for name in ("pyproject.toml", *_option_values(batch, "--toml")[-1:]):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            table = parse_toml_cached((batch.cwd / name).read_text("utf-8"))["tool"]["codespell"]
            yield {
                key: ",".join(value) if isinstance(value, list) else str(value)
                for key, value in table.items()
            }
    for name in ("setup.cfg", ".codespellrc", *_option_values(batch, "--config")[-1:]):
        with contextlib.suppress(ValueError, LookupError, configparser.Error):
            config = configparser.ConfigParser(interpolation=None)
            config.read(batch.cwd / name, "utf-8")
            yield dict(config["codespell"])
