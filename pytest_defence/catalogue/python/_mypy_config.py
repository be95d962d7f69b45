"""Reads mypy's config, since mypy checks any file that it is handed and may then say nothing."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option, upwards
from pytest_defence.adapters.exclusions import walks
from pytest_defence.config.table import parse_toml_cached
from pytest_defence.errors import ToolFault
from pytest_defence.system.paths import normpath, relpath, slashed

_NEVER_WALKED = re.compile(r"(?:^|/)(?:\.|(?:site-packages|node_modules|__pycache__)/)")
_ENDINGS = {
    "packages": ("", ".py", ".pyi"),
    "modules": (".py", ".pyi", "/__init__.py", "/__init__.pyi"),
}


class MypyConfig(NamedTuple):
    path: Path | None
    directory: Path
    options: Mapping[str, Any]
    overrides: Mapping[str, Mapping[str, Any]]
    """Options by module pattern, in the file's order."""

    def out_of_scope(self, batch: Batch) -> dict[str, str]:
        """Return the files that a plain ``mypy`` would leave out, each with the reason."""
        exclude = self.options.get("exclude") or []
        patterns = [exclude.strip()] if isinstance(exclude, str) else exclude
        # A config from above was written for runs in its own directory.
        start = self.directory if self.directory in batch.cwd.parents else batch.cwd
        roots = self.roots(start) if batch.settings.match is None else ()
        if walks(batch) and not roots:
            roots = self.packages(start)
        reasons = {}
        for file in batch.files:
            path, name = batch.path(file), relpath(batch.path(file), start)
            steps = [name, *(name[: slash.end()] for slash in re.finditer("/", name))]
            if roots and not f"{path}/".startswith(roots):
                reasons[file] = "not among the files or packages of mypy's configuration"
            elif walks(batch) and _is_never_walked(path, roots or (f"{slashed(start)}/",)):
                reasons[file] = "mypy does not look in hidden places, or among installed packages"
            elif f"{path}/" not in roots and any(
                re.search(pattern, step) for pattern in patterns for step in steps
            ):
                reasons[file] = "excluded by mypy's configuration"
            elif path.endswith(".py") and os.path.exists(f"{path}i"):
                reasons[file] = "mypy reads the stub beside it instead"
        return reasons

    def ignores_errors(self, module: str) -> bool:
        """Look up ``ignore_errors``, where ``a.b`` wins, then the last ``*.b``, then ``a.*``."""

        def rank(pattern: str) -> tuple[int, int]:
            if "*" in pattern[:-1]:
                return 1, 0
            return (0, len(pattern)) if pattern.endswith("*") else (2, 0)

        patterns = sorted(
            (pattern for pattern in self.overrides if _matches(pattern, module)), key=rank
        )
        sections = [self.options, *(self.overrides[pattern] for pattern in patterns)]
        values = [table["ignore_errors"] for table in sections if "ignore_errors" in table]
        return bool(values) and str(values[-1]).lower() in ("1", "yes", "true", "on")

    @property
    def plugins(self) -> list[str]:
        return [plugin.partition(":")[0] for plugin in _listed(self.options.get("plugins", []))]

    def named_paths(self, cwd: Path) -> Iterator[Path]:
        """Yield the plugin files and the directories of modules that the config names."""
        yield from (self.directory / name for name in self.plugins if name.endswith(".py"))
        for entry in _listed(self.options.get("mypy_path", [])):
            entry = entry.replace("$MYPY_CONFIG_FILE_DIR", str(self.directory))
            yield from (cwd / name for name in os.path.expandvars(entry).split(os.pathsep) if name)

    def packages(self, cwd: Path) -> tuple[str, ...]:
        """Return what ``packages`` and ``modules`` name, as ``roots`` does, if all are found."""
        bases = (cwd, cwd / "src", *self.named_paths(cwd))
        found: list[str] = []
        for key, endings in _ENDINGS.items():
            for module in _listed(self.options.get(key, [])):
                stems = (normpath(base.joinpath(*module.split("."))) for base in bases)
                paths = [stem + ending for stem in stems for ending in endings]
                if not any(map(os.path.exists, paths)):
                    return ()
                found += (f"{path}/" for path in paths)
        return tuple(found)

    def named_files(self) -> list[Path]:
        """Return each path in ``files``. mypy checks such a file whatever its extension is."""
        names = _listed(self.options.get("files", []))
        return [self.directory / name.removeprefix("$MYPY_CONFIG_FILE_DIR/") for name in names]

    def roots(self, cwd: Path) -> tuple[str, ...]:
        """Return the paths that ``files`` names, each with a slash at its end."""
        patterns = [
            os.path.expandvars(entry.replace("$MYPY_CONFIG_FILE_DIR", str(self.directory)))
            for entry in _listed(self.options.get("files", []))
        ]
        return tuple(
            f"{normpath(cwd / name)}/"
            for pattern in patterns
            for name in glob.glob(os.path.expanduser(pattern), root_dir=cwd, recursive=True)
        )


def _is_never_walked(path: str, roots: tuple[str, ...]) -> bool:
    """Tell whether every way from a root to a file has a name that mypy passes over."""
    ways = [f"{path}/".removeprefix(root) for root in roots if f"{path}/".startswith(root)]
    return bool(ways) and all(map(_NEVER_WALKED.search, ways))


def read_config(batch: Batch) -> MypyConfig:
    for path in filter(os.path.isfile, _candidates(batch)):
        try:
            config = _toml(path) if path.suffix == ".toml" else _ini(path)
        except ValueError as error:
            raise ToolFault(f"mypy cannot use {path}: {error}") from None
        if config:
            return config
    return MypyConfig(None, batch.cwd, {}, {})


def _candidates(batch: Batch) -> Iterator[Path]:
    if (named := option(batch.settings.args, "--config-file")) is not None:
        yield batch.cwd / named
        return
    for directory in upwards(batch.cwd):
        yield from (directory / name for name in batch.adapter.config_files)
        if (directory / ".git").exists() or (directory / ".hg").exists():
            break
    if xdg := batch.getenv("XDG_CONFIG_HOME"):
        yield Path(xdg, "mypy/config")
    yield from (Path(os.path.expanduser(name)) for name in ("~/.config/mypy/config", "~/.mypy.ini"))


def _toml(path: Path) -> MypyConfig | None:
    options = parse_toml_cached(path.read_text("utf-8")).get("tool", {}).get("mypy")
    if options is None:
        return None
    overrides: dict[str, dict[str, Any]] = {}
    for section in options.get("overrides", []):
        if not isinstance(section, dict):  # mypy says what is wrong with any other shape.
            continue
        for pattern in _listed(section.get("module", [])):
            overrides.setdefault(pattern, {}).update(section)
    return MypyConfig(path, path.parent, options, overrides)


def _ini(path: Path) -> MypyConfig | None:
    import configparser

    parser = configparser.RawConfigParser()
    try:
        parser.read(path, "utf-8")
    except configparser.Error as error:
        raise ValueError(error) from None
    if "mypy" not in parser and path.name == "setup.cfg":
        return None
    overrides = {
        pattern.replace("/", "."): section
        for name, section in parser.items()
        if name.startswith("mypy-")
        for pattern in name.removeprefix("mypy-").split(",")
    }
    return MypyConfig(path, path.parent, dict(parser).get("mypy", {}), overrides)


def _listed(value: str | list[str]) -> list[str]:
    words = value.split(",") if isinstance(value, str) else value
    return [word.strip() for word in words if word.strip()]


def _matches(pattern: str, module: str) -> bool:
    """Match a module. A star is any number of components, but a lone star matches nothing."""
    first, *rest = pattern.split(".")
    parts = [r"(\..*)?" if part == "*" else re.escape(f".{part}") for part in rest]
    start = ".*" if first == "*" and rest else re.escape(first)
    return bool(re.fullmatch(start + "".join(parts), module))
