"""A script: ``SITE FILE...`` prints, as a JSON list, which of the files are valid YAML 1.2."""

from __future__ import annotations

import contextlib
import resource
import sys

_MEMORY_BYTES = 2**30  # An alias bomb must end this process, and not the machine.


def is_valid(path: str) -> bool:
    import yaml12

    with open(path, "rb") as file:
        data = file.read()
    wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
        # This parser reads a null as the end of the file, and lets other controls by.
        if any(chr(code) in text for code in range(32) if chr(code) not in "\t\n\r"):
            return False
        yaml12.parse_yaml(text, multi=True)
    except ValueError:
        return False
    return True


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    print([int(is_valid(path)) for path in sys.argv[2:]])
