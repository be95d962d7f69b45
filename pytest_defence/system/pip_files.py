"""Where pip looks for its settings."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def pip_config_files() -> list[Path]:
    """List the machine's, the user's and the environment's config files. Later ones win."""
    explicit, home = os.environ.get("PIP_CONFIG_FILE"), os.path.expanduser("~")
    if explicit == os.devnull:
        return []
    if sys.platform == "win32":
        name = "pip.ini"
        machine = [os.environ.get("PROGRAMDATA", "C:/ProgramData") + "/pip"]
        user = [f"{home}/pip", os.environ.get("APPDATA", home) + "/pip"]
    else:
        name = "pip.conf"
        shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
        machine = [*(f"{directory}/pip" for directory in shared), "/etc"]
        user = [f"{home}/.pip", (os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config") + "/pip"]
    if sys.platform == "darwin":
        machine.append("/Library/Application Support/pip")
        user.append(f"{home}/Library/Application Support/pip")
    if explicit and os.path.exists(explicit):
        user = []
    files = [Path(directory, name) for directory in (*machine, *user, sys.prefix)]
    return [*files, Path(explicit)] if explicit else files
