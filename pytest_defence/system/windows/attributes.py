"""Flushing files and copying their attributes, on Windows."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

assert sys.platform == "win32"

flush = os.fsync


def exchange(first: Path, second: Path) -> bool:
    """Return ``False``, since Windows cannot swap two files' names in one step."""
    return False


def inherit(draft: Path, original: Path) -> None:
    """Carry over the access control list, as far as allowed."""
    import pywintypes
    import win32security

    access = win32security.DACL_SECURITY_INFORMATION
    with contextlib.suppress(pywintypes.error):
        security = win32security.GetFileSecurity(str(original), access)
        win32security.SetFileSecurity(str(draft), access, security)
