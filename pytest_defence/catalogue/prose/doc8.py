"""Runs doc8's recipe, and tracks the files that a document includes."""

from __future__ import annotations

from pytest_defence.catalogue.prose._docutils import DocutilsTool


class Doc8(DocutilsTool):
    name = "doc8"
