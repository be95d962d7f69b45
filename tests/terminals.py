"""Running a command on a real pseudo-terminal, and reading it as a screen would show it."""

import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import termios

import pyte


class Terminal:
    """Use it in a ``with`` block. ``raw`` is all that the command has sent so far."""

    def __init__(self, *argv, rows=60, columns=160, env=None, **options):
        self._reader, writer = pty.openpty()
        fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        unset = ("NO_COLOR", "COLUMNS", "LINES")
        variables = {k: v for k, v in os.environ.items() if k not in unset} | {"TERM": "xterm"}
        streams = {"stdin": writer, "stdout": writer, "stderr": writer} | options
        self.process = subprocess.Popen(argv, env=variables | (env or {}), **streams)
        os.close(writer)
        self.screen, self.raw = pyte.Screen(columns, rows), b""
        self._stream = pyte.ByteStream(self.screen)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        os.close(self._reader)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def wait_for(self, *words):
        """The screen, once it shows them all."""
        while not all(each in self.text for each in words):
            assert self._read(), f"it ended without showing {words}:\n{self.text}"
        return self.text

    def finish(self):
        while self._read():
            pass
        self.process.wait()
        assert b"Traceback" not in self.raw, self.text
        return self

    def _read(self):
        with contextlib.suppress(OSError):  # On Linux, that is how the end comes.
            data = os.read(self._reader, 2**16)
            self.raw += data
            self._stream.feed(data)
            return bool(data)
        return False


def on_terminal(*argv, **options):
    with Terminal(*argv, **options) as terminal:
        return terminal.finish()
