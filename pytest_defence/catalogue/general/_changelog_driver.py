"""A program: ``SCRIPT FRAGMENT...`` prints, as JSON, what a release script says of each fragment.

It is a process of its own because the script is the project's code, which may print, exit or hang.
"""

from __future__ import annotations

import contextlib
import json
import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_MODULE = "assemble_changelog"


def complaints(script: Mapping[str, Any], fragment: Path) -> list[str]:
    messages = []
    try:
        script["parse_fragment_name"](fragment.name)
    except Exception as error:
        if not (isinstance(error, ValueError) or type(error).__module__ == _MODULE):
            raise  # A bug in the script, and no fault of the name.
        messages.append(str(error))
    text = fragment.read_text(encoding="utf-8")
    return [*messages, *map(str, script["scan_fragment_body"](fragment.name, text))]


def main(script: str, *fragments: str) -> None:
    sys.path[0] = str(Path(script).parent)
    with contextlib.redirect_stdout(sys.stderr):
        names = runpy.run_path(script, run_name=_MODULE)
        replies = [complaints(names, Path(fragment)) for fragment in fragments]
    print(json.dumps(replies))


if __name__ == "__main__":
    main(*sys.argv[1:])
