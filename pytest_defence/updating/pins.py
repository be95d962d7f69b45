"""Finding the exact versions in a config, and rewriting them without touching anything else."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import String

from pytest_defence.adapters.indexes import package_name
from pytest_defence.adapters.registries import split_entry
from pytest_defence.config.settings import at_version
from pytest_defence.errors import UsageError
from pytest_defence.text import byte_order_mark, decode

# A pin with an environment marker is left out: it is usually there to hold an old version.
_PINS = {
    "pypi": r"(?P<name>[\w.-]+)\s*(?:\[[^]]*\])?\s*==\s*(?P<version>\d[\w.!+-]*)",
    "npm": r"(?P<name>(?:@[\w.-]+/)?[\w.-]+)@(?P<version>\d+\.\d+\.\d+(?:-[\w.-]+)?)",
    "conda": r"(?P<name>[\w.-]+) *==? *(?P<version>\d[\w.!+]*)",
}


class Pin(NamedTuple):
    registry: str
    name: str
    version: str

    @classmethod
    def of(cls, entry: str) -> Pin | None:
        """Read an entry of ``packages``, if it names one exact version."""
        registry, requirement = split_entry(entry)
        match = re.fullmatch(_PINS[registry], requirement)
        if not match:
            return None
        name = package_name(match["name"]) if registry == "pypi" else match["name"]
        return cls(registry, name, match["version"])

    @property
    def package(self) -> str:
        """The package's name, as an entry of ``packages`` would give it."""
        return self.name if self.registry == "pypi" else f"{self.registry}:{self.name}"


class ConfigFile:
    """A ``defence.toml`` or a ``pyproject.toml``, with its layout and comments."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self.content = name, content

    def pins(self) -> set[Pin]:
        """Return the pins that are written in this file, and so not those of a base."""
        return {pin for _, _, pin in self._places(self._parse())}

    def moved(self, moves: Mapping[Pin, str]) -> bytes:
        """Return the file's content with these pins at their new versions."""
        document = self._parse()
        text = decode(self.content)
        if document.as_string() != text:
            raise UsageError(f"{self.name} cannot be edited without changing its layout")
        for holder, key, pin in list(self._places(document)):
            if pin in moves:
                old: String = holder[key]
                before, _, after = old.rpartition(pin.version)
                new = before + moves[pin] + after
                holder[key] = tomlkit.string(new, literal=old.as_string().startswith("'"))
        mark, encoding = byte_order_mark(self.content)
        return mark + document.as_string().encode(encoding)

    def _parse(self) -> tomlkit.TOMLDocument:
        try:
            return tomlkit.parse(decode(self.content))
        except TOMLKitError as error:
            raise UsageError(f"{self.name} cannot be edited: {error}") from None

    def _places(self, document: Any) -> Iterator[tuple[Any, str | int, Pin]]:
        """Yield each pin, after the table or array that holds it and its key there."""
        config = document["tool"]["defence"] if self.name.endswith("pyproject.toml") else document
        shared = config.get("pins", {})
        for package, version in shared.items():
            if isinstance(version, str) and (pin := Pin.of(at_version(package, version))):
                yield shared, package, pin
        for validator in config.get("validators", {}).values():
            packages = validator.get("packages", ())
            if not isinstance(packages, str):
                for index, entry in enumerate(packages):
                    if pin := Pin.of(entry):
                        yield packages, index, pin
            elif pin := Pin.of(packages):
                yield validator, "packages", pin
