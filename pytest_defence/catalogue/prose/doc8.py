"""Runs doc8's recipe on each extension that it takes, and tracks what a document includes."""

from __future__ import annotations

import re

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import text_in_tree
from pytest_defence.adapters.exclusions import walks
from pytest_defence.catalogue.prose._docutils import DocutilsTool

_SECTION = re.compile(r"(?ms)^\[(?:tool\.)?doc8\](.*?)(?:^\[|\Z)")
_EXTENSIONS = re.compile(r"(?m)^extensions?\s*[=:](\s*\[[^]]*|.*(?:\n[ \t].*)*)")


class Doc8(DocutilsTool):
    name = "doc8"

    def also_checks(self, batch: Batch) -> list[str]:
        if not walks(batch):
            return []
        configs = (text_in_tree(batch, batch.cwd / name) for name in self._reads)
        section = next(filter(None, map(_SECTION.search, configs)), None)
        listed = _EXTENSIONS.findall(section[1]) if section else []
        extensions = (".txt", *re.findall(r"\.\w+", " ".join(listed)))
        return [file for file in batch.files if file.endswith(extensions)]
