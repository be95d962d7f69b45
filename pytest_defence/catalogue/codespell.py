"""codespell: the recipe in ``_codespell.toml``, less the files that it passes over in silence."""

from __future__ import annotations

import configparser
import contextlib
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.model import Skipped, Verdict

_BYTES_SEARCHED_FOR_NUL = 1024


class Codespell(Recipe):
    name = "codespell"

    def __init__(self) -> None:
        data = Path(__file__).with_name("_codespell.toml")
        super().__init__(data.with_stem(self.name), data.read_text("utf-8"))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        skips = [*_given(batch, "-S", "--skip"), _configured_skip(batch)]
        globs = [glob.strip() for each in skips for glob in each.split(",") if glob.strip()]
        verdicts: dict[str, Verdict] = {}
        for file in batch.files:
            if any(fnmatch(name, glob) for name in _spellings(batch.arg(file)) for glob in globs):
                verdicts[file] = Skipped("codespell's skip setting names it", ignored=True)
            elif b"\0" in batch.read(file)[:_BYTES_SEARCHED_FOR_NUL]:
                verdicts[file] = Skipped("codespell takes it for a binary file, as it does UTF-16")
        rest = batch.only(file for file in batch.files if file not in verdicts)
        return {**verdicts, **(super().check(rest) if rest.files else {})}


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


def _configured_skip(batch: Batch) -> str:
    """The last config to set it wins. codespell itself reports one that is broken."""
    import tomli

    skip = ""
    for name in ("pyproject.toml", *_given(batch, "--toml")[-1:]):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            value = tomli.loads((batch.cwd / name).read_text("utf-8"))["tool"]["codespell"]["skip"]
            skip = value if isinstance(value, str) else ",".join(value)
    for name in ("setup.cfg", ".codespellrc", *_given(batch, "--config")[-1:]):
        with contextlib.suppress(ValueError, configparser.Error):
            config = configparser.ConfigParser(interpolation=None)
            config.read(batch.cwd / name, "utf-8")
            skip = config.get("codespell", "skip", fallback=skip)
    return skip
