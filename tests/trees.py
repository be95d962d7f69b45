"""Comparing a directory with its earlier self, and checking text that is not in it."""

import os
from pathlib import Path

from pytest_defence.tree.names import writable_name
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace


def contents(root):
    """Every entry below ``root``: a link's target, a file's bytes, or None for a directory."""
    found = {}
    for directory, directories, files in os.walk(root):
        for path in (Path(directory, name) for name in directories + files):
            if path.is_symlink():
                found[path] = os.readlink(path)
            else:
                found[path] = path.read_bytes() if path.is_file() else None
    return found


def check_unsaved(root, texts, files=None, **request):
    """The results for ``files``, by default those of ``texts``, were all of the texts written."""
    workspace = Workspace.load(root)
    named = [(writable_name(workspace.root, root, name), data) for name, data in texts.items()]
    tree = Overlay.of_texts(workspace.tree, named)
    return workspace.run(workspace.plan_edit(tree, files or dict(named), **request)).results


def everything(box):
    """The project's files with their modes, and all that git keeps but its objects."""
    return {
        path: (content, path.lstat().st_mode)
        for path, content in contents(box.root).items()
        if not path.is_relative_to(box.root / ".git/objects")
    }
