"""Runs rstcheck's recipe, and tracks what the tool reads and starts for a document."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from os.path import dirname
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option
from pytest_defence.adapters.exclusions import hidden
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.catalogue.prose._docutils import READS_MORE, DocutilsTool
from pytest_defence.system import programs

# A compiler checks these blocks, with whatever headers they name.
_COMPILED = r"(?:code(?:-block)?\s?::|:(?:code|class):(?!\S)).*?(?:\n *)?\b(?:c|cpp)\b"


class Rstcheck(DocutilsTool):
    name = "rstcheck"
    unlisted = re.compile(f"{READS_MORE}|{_COMPILED}", re.IGNORECASE)

    def reasons_to_skip(self, batch: Batch) -> Mapping[str, str]:
        below_hidden = (file for file in hidden(batch) if "/." in dirname(batch.arg(file)))
        return dict.fromkeys(below_hidden, "rstcheck passes over hidden directories")

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from super().inputs(batch, config)
        if config is not None:
            return
        if (named := option(batch.settings.args, "--config")) and (batch.cwd / named).is_dir():
            yield UNKNOWN
        if bash := programs.find("bash", batch.getenv("PATH")):  # It parses the blocks of bash.
            yield batch.run("--version", tool=bash, ok=None, env={"LC_ALL": "C"}).stdout
