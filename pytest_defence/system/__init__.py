"""The only code that knows the operating system.

``process`` runs tools, ``foreground`` a user's own command, and ``git`` git; ``programs`` finds
them and ``spawning`` starts them. ``pipes`` and ``sockets`` talk to what stays running. ``paths``,
``files``, ``links``, ``locks``, ``owners``, ``directories`` and ``pip_files`` are the disk, and
``signals`` is this process's own. Where two systems share no code, each has a module in ``posix``
and ``windows``.
"""

import os
import sys

OUTPUT_ENCODING = "utf-8" if sys.platform == "win32" and not os.getenv("PYTHONIOENCODING") else None
"""For our own streams, if not Python's choice: on Windows, a pipe would get an old code page."""
