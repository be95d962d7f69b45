"""The adapter interface."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_defence.config.settings import Scope
from pytest_defence.model import Verdict

if TYPE_CHECKING:
    from pytest_defence.adapters.batch import Batch


class Adapter(ABC):
    """Turns one tool's output into verdicts.

    A subclass sets ``name`` and ``match`` and implements ``check``. All else is optional.
    One instance serves concurrent batches, so it must keep no state.
    """

    name: str
    """What a config calls it."""
    match: str | Sequence[str]
    """The files that it checks unless the config says otherwise."""
    shebangs: Sequence[str] = ()
    """Interpreters whose scripts it also checks, when they have no extension."""
    summary: str = ""
    """What it requires of a file, in one line."""
    clean_means: str | None = None
    """A limit of a pass that users could overlook."""

    tool: str | None = None
    """The program that ``Batch.run`` starts."""
    tool_variable: str | None = None
    """An environment variable that names another copy of that program."""
    install: str | None = None
    """The command that installs it."""
    batch_size: int | None = None
    """The most files that one run takes."""
    parallel: bool = False
    """The tool uses every core itself, so splitting its batch gains nothing."""

    syntax: bool = False
    """It only parses: ``@syntax`` selects it, and its regressions undo a guarded edit."""
    scope: Scope = "file"
    """``program`` if a file's verdict depends on other files: one run per program, no cache."""
    markers: Sequence[str] = ()
    """File names that mark the top directory of a program."""
    finds_secrets: bool = False
    """No validator's report quotes a file in which this one has a finding."""

    cacheable: bool = False
    """Set it only when the declarations below cover all that a verdict depends on."""
    config_files: Sequence[str] = ()
    """Config and ignore files that the tool looks for, from a file's directory upwards."""
    landmarks: Sequence[str] = ()
    """As ``config_files``, for files whose presence matters but whose content does not."""
    env_prefixes: Sequence[str] = ()
    """How the names start of the environment variables that the tool reads."""
    libraries: Sequence[str] = ()
    """Top-level Python modules that do the checking."""
    version_args: Sequence[str] = ("--version",)
    """Makes the tool print its version, for when it is started through a wrapper."""

    suppressions: Sequence[str] = ()
    """Regular expressions for the comments that silence the tool, such as ``#\\s*noqa``."""
    baselines: Sequence[str] = ()
    """Globs for the files in which the tool itself records findings to ignore."""

    @abstractmethod
    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        """Return a verdict for each of ``batch.files``. One that is left out gets no verdict.

        Raise ``ToolFault`` when the run as a whole is unusable. The engine then calls again
        with smaller batches, to find the file that is to blame.
        """

    def inputs(self, batch: Batch, config: Path | None) -> Iterable[Path | str]:
        """More for the cache key: a path stands for its content, and a string for itself.

        It is called once with ``None``, and once with each config file found or returned,
        so that it can follow one that extends another.
        """
        return ()

    def explain(self, code: str, batch: Batch) -> str | None:
        """The tool's own offline documentation for an identifier, if it has any."""
        return None
