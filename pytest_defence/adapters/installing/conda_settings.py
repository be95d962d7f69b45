"""Where the user's conda or mamba finds conda-forge. py-rattler reads only pixi's settings."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pytest_defence.errors import ToolFault
from pytest_defence.system.paths import abspath

CHANNEL = "conda-forge"
_FILE_NAMES = (".condarc", "condarc", "condarc.d", ".mambarc")


class CondaSettings(NamedTuple):
    channel: str
    """The channel's name, or the address of a mirror, which may hold credentials."""
    variables: dict[str, str]
    """The variables that give py-rattler the user's proxies and certificates."""


def conda_settings() -> CondaSettings:
    settings: dict[str, Any] = {}
    for path in _files():
        for key, value in _read(path).items():
            earlier = settings.get(key)
            if isinstance(value, dict) and isinstance(earlier, dict):
                settings[key] = earlier | value
            elif isinstance(value, list) and isinstance(earlier, list):
                settings[key] = value + earlier
            elif value is not None:
                settings[key] = value
    for key in ("channel_alias", "ssl_verify"):
        for program in ("CONDA", "MAMBA"):
            if value := os.environ.get(f"{program}_{key.upper()}"):
                settings[key] = value
    try:
        return CondaSettings(os.path.expandvars(_channel(settings)), _variables(settings))
    except (AttributeError, LookupError, TypeError):
        raise ToolFault("a channel or proxy setting in your condarc has the wrong type") from None


def _channel(settings: dict[str, Any]) -> str:
    """Return the most specific address that the settings give for conda-forge."""
    for key in ("mirrored_channels", "custom_multichannels"):
        for address in settings.get(key, {}).get(CHANNEL, ()):
            if "://" in address:
                return str(address)
    if base := settings.get("custom_channels", {}).get(CHANNEL):
        return f"{base.rstrip('/').removesuffix(f'/{CHANNEL}')}/{CHANNEL}"
    for address in settings.get("channels", ()):
        if "://" in address and address.rstrip("/").endswith(f"/{CHANNEL}"):
            return str(address)
    if alias := settings.get("channel_alias"):
        return f"{alias.rstrip('/')}/{CHANNEL}"
    return CHANNEL


def _variables(settings: dict[str, Any]) -> dict[str, str]:
    variables = {}
    for scheme in ("http", "https"):
        if proxy := settings.get("proxy_servers", {}).get(scheme):
            variables[f"{scheme.upper()}_PROXY"] = os.path.expandvars(proxy)
    certificates = settings.get("ssl_verify")
    if isinstance(certificates, str) and os.path.isfile(os.path.expanduser(certificates)):
        variables["SSL_CERT_FILE"] = abspath(os.path.expanduser(certificates))
    return variables


def _files() -> list[Path]:
    """List the machine's, the installation's and the user's settings. Later ones win."""
    machine = (
        ["C:/ProgramData/conda"] if sys.platform == "win32" else ["/etc/conda", "/var/lib/conda"]
    )
    directories = [Path(directory) for directory in machine]
    if program := os.environ.get("CONDA_EXE"):
        directories.append(Path(program).parent.parent)
    directories += _named_by("CONDA_ROOT", "MAMBA_ROOT_PREFIX")
    home = Path(os.path.expanduser("~"))
    directories += [directory / "conda" for directory in _named_by("XDG_CONFIG_HOME")]
    directories += [home / ".config/conda", home / ".conda"]
    paths = [directory / name for directory in directories for name in _FILE_NAMES]
    paths += [home / ".condarc", home / ".mambarc"]
    paths += [prefix / name for prefix in _named_by("CONDA_PREFIX") for name in _FILE_NAMES]
    files = []
    for path in (*paths, *_named_by("CONDARC", "MAMBARC")):
        if os.path.isdir(path):
            files += sorted([*path.glob("*.yml"), *path.glob("*.yaml")])
        elif os.path.isfile(path):
            files.append(path)
    return files


def _named_by(*variables: str) -> list[Path]:
    return [Path(os.environ[name]) for name in variables if os.environ.get(name)]


def _read(path: Path) -> dict[str, Any]:
    """Read one file. Installing without a file that is broken could pass over its mirror."""
    try:
        settings = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError:  # Its message quotes the line, which may hold a password.
        settings = None
    if not isinstance(settings, dict):
        raise ToolFault(f"{path} is not a YAML mapping, so your mirror of {CHANNEL} is not known")
    return settings
