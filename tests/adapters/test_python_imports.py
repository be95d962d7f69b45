"""The modules that a file imports, which go into cache keys, so that none may be missed."""

import ast

from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.catalogue.python._imports import imported_by

LINES = [
    "import a",
    "import b.c as d, e",
    "import \\\n    f",
    "import g, \\\n    h",
    "from i.j import (\n    k,\n)",
    "from \\\n    l \\\n    import m",
    "x = 1; import n",
    "def f():\n    import o",
    "from . import p",
    "# an important comment \\",
    "y = 'import'",
    "z = 2",
]


@given(st.lists(st.sampled_from(LINES)), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_every_module_that_python_would_import_is_found(lines, newline, is_ended):
    source = ("\n".join(lines) + "\n" * is_ended).replace("\n", newline)
    nodes = list(ast.walk(ast.parse(source)))
    named = {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    named |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert named <= {each.decode() for each in imported_by(source.encode())}
