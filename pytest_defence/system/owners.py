"""Who owns a file."""

from __future__ import annotations

import os
import sys
from pathlib import Path

if sys.platform == "win32":

    def is_another_users(path: Path) -> bool:
        """Tell whether a file's owner is neither this user nor the system's administrators."""
        import pywintypes
        import win32api
        import win32security as security

        try:
            descriptor = security.GetFileSecurity(str(path), security.OWNER_SECURITY_INFORMATION)
        except pywintypes.error:  # It is absent, or its file system records no owners.
            return False
        token = security.OpenProcessToken(win32api.GetCurrentProcess(), security.TOKEN_QUERY)
        user, _ = security.GetTokenInformation(token, security.TokenUser)
        owner = descriptor.GetSecurityDescriptorOwner()
        if owner is None or owner == user:
            return False
        system, administrators, everyone = "S-1-5-18", "S-1-5-32-544", "S-1-1-0"
        return security.ConvertSidToStringSid(owner) not in (system, administrators, everyone)

else:

    def is_another_users(path: Path) -> bool:
        """Tell whether a file's owner is neither this user, nor root, nor whoever ran ``sudo``."""
        try:
            owner = path.lstat().st_uid
        except OSError:
            return False
        ran_sudo = os.geteuid() == 0 and os.environ.get("SUDO_UID") == str(owner)
        return owner not in (0, os.geteuid()) and not ran_sudo


def credentials() -> tuple[int, ...]:
    """Return the user and the groups whose rights this process has. Windows numbers none."""
    if sys.platform == "win32":
        return ()
    return os.geteuid(), os.getegid(), *os.getgroups()
