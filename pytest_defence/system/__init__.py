"""The only code that knows the operating system.

``process`` runs tools, ``foreground`` runs a user's own command, and ``git`` runs git. ``programs``
finds programs and ``spawning`` starts them. ``pipes`` and ``sockets`` talk to servers and daemons.
``paths``, ``files``, ``links``, ``locks``, ``owners``, ``directories`` and ``pip_files`` deal with
the disk, the ``store`` keeps the cache's entries, and ``observing`` notes what a run looks at.
``signals`` handles the signals that this process gets. Where two systems share no code, each has a
module in ``posix`` and ``windows``.
"""

import os
import sys

OUTPUT_ENCODING = "utf-8" if sys.platform == "win32" and not os.getenv("PYTHONIOENCODING") else None
"""The encoding to force on our streams, since on Windows a pipe would get a legacy code page."""
