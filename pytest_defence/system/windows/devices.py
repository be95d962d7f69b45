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
def with_device_files(
    argv: Sequence[str], env: Mapping[str, str], stdin: bytes | None, stdout: bytearray
) -> Iterator[tuple[Sequence[str], Mapping[str, str]]]:
    """Yield the command and its variables, with files in place of the devices that they name.

    What the command writes to ``/dev/stdout`` is then added to ``stdout``.
    """
    if not any(map(_DEVICE.search, (*argv, *env.values()))):
        yield argv, env
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        stdin_file, stdout_file = Path(directory, "stdin"), Path(directory, "stdout")
        stdin_file.write_bytes(stdin or b"")
        stdout_file.touch()
        replacements = {"null": os.devnull, "stdin": str(stdin_file), "stdout": str(stdout_file)}

        def substitute(word: str) -> str:
            return _DEVICE.sub(lambda device: replacements[device[1]], word)

        yield [*map(substitute, argv)], {name: substitute(value) for name, value in env.items()}
        stdout += stdout_file.read_bytes()
