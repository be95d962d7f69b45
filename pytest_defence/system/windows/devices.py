"""Files in place of ``/dev/stdout`` and its like, which a command may name and Windows lacks."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

_DEVICE = re.compile(r"(?:^|(?<==))/dev/(null|stdin|stdout)$")


@contextlib.contextmanager
def stood_in_for(
    argv: Sequence[str], env: Mapping[str, str], stdin: bytes | None, stdout: bytearray
) -> Iterator[tuple[Sequence[str], Mapping[str, str]]]:
    """The command to run instead. What it writes to ``/dev/stdout`` is added to ``stdout``."""
    if not any(map(_DEVICE.search, (*argv, *env.values()))):
        yield argv, env
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        read, written = Path(directory, "stdin"), Path(directory, "stdout")
        read.write_bytes(stdin or b"")
        written.touch()
        places = {"null": os.devnull, "stdin": str(read), "stdout": str(written)}

        def placed(word: str) -> str:
            return _DEVICE.sub(lambda device: places[device[1]], word)

        yield [*map(placed, argv)], {name: placed(value) for name, value in env.items()}
        stdout += written.read_bytes()
