"""Exact names in JUnit XML.

pytest turns a path into a dotted class name, so ``a/b.json`` and ``a.b.json`` would share one.
It has no public way to choose another, so each pair is tagged and renamed once the file is written.
"""

from __future__ import annotations

import os

import pytest

from pytest_defence.items import GATE

_TAG = "defence-nodeid"


class JUnitNames:
    def __init__(self, config: pytest.Config) -> None:
        path = config.getoption("xmlpath", None)
        expanded = path and os.path.expanduser(os.path.expandvars(path))
        self._path = expanded and config.invocation_params.dir / expanded
        self._prefix = config.getoption("junitprefix", None)

    def properties(self, nodeid: str) -> list[tuple[str, object]]:
        return [(_TAG, nodeid)] if self._path and nodeid != GATE else []

    def rewrite(self) -> None:
        """Make each pair's ``name`` its node id, and its ``classname`` its path."""
        if not (self._path and os.path.isfile(self._path)):
            return
        from xml.etree import ElementTree

        try:
            tree = ElementTree.parse(self._path)
        except ElementTree.ParseError:  # A test's own name broke it, and that is not ours to mend.
            return
        for case in tree.iter("testcase"):
            properties = case.find("properties")
            if properties is None or not len(properties) or properties[0].get("name") != _TAG:
                continue
            nodeid = properties[0].attrib["value"]
            classname = ".".join(filter(None, (self._prefix, nodeid.rpartition("::")[0])))
            case.attrib.update(classname=classname, name=nodeid)
            del properties[0]
            if not len(properties):
                case.remove(properties)
        tree.write(self._path, encoding="utf-8", xml_declaration=True)
