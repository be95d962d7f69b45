"""The functions behind this directory's Python rules."""

import ast


def splitlines(source):
    if "splitlines" in source.text:
        for node in ast.walk(source.tree):
            if isinstance(node, ast.Attribute) and node.attr == "splitlines":
                yield node
