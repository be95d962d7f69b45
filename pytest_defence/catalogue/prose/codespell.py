"""codespell: the recipe in ``_codespell.toml``, less the files that it passes over in silence."""

from __future__ import annotations

import configparser
import contextlib
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import PurePosixPath

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.config.table import toml_in
from pytest_defence.model import Skipped, Verdict

_BYTES_SEARCHED_FOR_NUL = 1024
_BINARY = Skipped("codespell takes it for a binary file, as it does UTF-16", ignored=True)
# The last kind of option names a config that is not read here.
_MAY_WRITE = re.compile(r"--w|-\w*w|@|--(?:conf|confi|to|tom|t)(?:=|$)")


class Codespell(Recipe):
    name = "codespell"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        # The last config to set it wins.
        configured = [each["skip"] for each in _configs(batch) if "skip" in each][-1:]
        skips = [*_given(batch, "-S", "--skip"), *configured]
        globs = [glob.strip() for each in skips for glob in each.split(",") if glob.strip()]
        verdicts: dict[str, Verdict] = {}
        for file in batch.files:
            names = _spellings(batch.arg(file)) if globs else ()
            if any(fnmatch(name, glob) for name in names for glob in globs):
                verdicts[file] = Skipped("codespell's skip setting names it", ignored=True)
            elif b"\0" in batch.tree.head(file, _BYTES_SEARCHED_FOR_NUL):
                verdicts[file] = _BINARY
        rest = batch.only(file for file in batch.files if file not in verdicts)
        return {**verdicts, **(super().check(rest) if rest.files else {})}

    def would_write(self, batch: Batch) -> bool:
        """A config is read as options, which may be cut short, joined, or kept in a file."""
        pairs = (pair for each in _configs(batch) for pair in each.items())
        words = (*batch.settings.args, *(word for k, value in pairs for word in (f"--{k}", value)))
        return any(map(_MAY_WRITE.match, words))


def _spellings(argument: str) -> Iterator[str]:
    """What ``skip`` is compared with, when a hook names the file or codespell walks to it.

    It takes a named file only as it is spelled, so no one spelling honours every config.
    """
    path = PurePosixPath(argument)
    yield str(path)
    for each in (path, *path.parents[:-1]):
        yield from (f"./{each}", each.name)


def _given(batch: Batch, *flags: str) -> list[str]:
    """The values of an option in ``args``."""
    attached = "|".join(each + "=" if each.startswith("--") else each for each in flags)
    option = rf"(?:^|\0)(?:(?:{'|'.join(flags)})\0|{attached})([^\0]*)"
    return re.findall(option, "\0".join(batch.settings.args))


def _configs(batch: Batch) -> Iterator[dict[str, str]]:
    """Its section of each, in the order of reading. codespell itself reports one that is broken."""
    for name in ("pyproject.toml", *_given(batch, "--toml")[-1:]):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            table = toml_in((batch.cwd / name).read_text("utf-8"))["tool"]["codespell"]
            yield {k: ",".join(v) if isinstance(v, list) else str(v) for k, v in table.items()}
    for name in ("setup.cfg", ".codespellrc", *_given(batch, "--config")[-1:]):
        with contextlib.suppress(ValueError, LookupError, configparser.Error):
            config = configparser.ConfigParser(interpolation=None)
            config.read(batch.cwd / name, "utf-8")
            yield dict(config["codespell"])
