"""``rustfmt``, fed each file on standard input, where it follows no ``mod`` and writes nothing."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import nearest_config, text_of
from pytest_defence.adapters.formatting import formatting_verdict
from pytest_defence.adapters.inputs import Input
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.catalogue.rust._cargo_inputs import OFFLINE
from pytest_defence.catalogue.rust.cargo_check import edition_of, require_component
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Diagnostic, Finding, NoVerdict, Patch, Skipped, Verdict
from pytest_defence.system.process import Completed
from pytest_defence.text import byte_order_mark

_CONFIGS = (".rustfmt.toml", "rustfmt.toml")
_ERROR = re.compile(r"^error(?:\[(\w+)\])?: (.*)\n +--> <stdin>:(\d+)(?::\d+)?:(\d+)$", re.M)
_SKIP = r"\[\s*(?:rustfmt::skip|cfg_attr\s*\(\s*\w+(?:\(\))?\s*,\s*rustfmt(?:::|_)skip\s*\))\s*\]"
_MODES = re.compile(r"--check|--backup|--verbose|--quiet|--files-with-diff|-[lqv]|--emit=.*")


class Rustfmt(Adapter):
    name = "rustfmt"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is None:  # Behind rustup, the program stays the same when the release changes.
            yield batch.run("--version", ok=None, env=OFFLINE).stdout
            yield from _personal_configs(batch)

    def depends_on(self, batch: Batch, file: str) -> Iterator[Path]:
        return (parent for parent, _ in _declarations(batch, Path(batch.path(file))))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        return {file: _judge(batch, file)[0] for file in batch.files}

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        patches = {}
        for file in batch.files:
            _, formatted = _judge(batch, file)
            if formatted is not None:
                old = batch.read(file)
                patches[file] = Patch.between(old, byte_order_mark(old)[0] + formatted.encode())
        return patches


def _judge(batch: Batch, file: str) -> tuple[Verdict, str | None]:
    """Return a file's verdict and, if it is not formatted, the text that it should have."""
    path, text = Path(batch.path(file)), batch.text(file)
    config = _config_for(batch, path)
    options = text_of(config)
    flags = _flags(batch, path, config)
    done = batch.run(*flags, stdin=batch.read(file), env=OFFLINE)
    require_component(done, "rustfmt")
    if reason := _turned_off(batch, path, text, options):
        return Skipped(reason), None
    if done.code or not done.stdout:
        return _failure(done), None
    formatted = done.stdout
    if "\r\n" in text and "newline_style" not in " ".join((options, *flags)):
        formatted = re.sub(r"\r?\n", "\r\n", formatted)
    verdict = formatting_verdict(text, formatted)
    if isinstance(verdict, Clean):
        return verdict, None
    # Only with a name does it apply `ignore` and its rule for generated files.
    named = batch.run(*flags, "--check", "--files-with-diff", str(path), env=OFFLINE)
    listed = map(batch.find, named.stdout.split("\n"))
    if file in listed or "Incorrect newline" in named.stdout or (named.code and not named.stdout):
        return verdict, formatted
    if re.sub(r"\r\n", "\n", text) == re.sub(r"\r\n", "\n", formatted):
        return Clean(), None
    return Skipped("rustfmt passes over this file"), None


def _failure(done: Completed) -> Finding | NoVerdict:
    plain = re.sub(r"\x1b\[[0-9;]*m", "", done.stderr)
    diagnostics = tuple(
        Diagnostic(msg, int(line), int(col), "rustfmt" if done.stdout else SYNTAX)
        for _, msg, line, col in _ERROR.findall(plain)
    )
    if "valid UTF-8" in plain and not diagnostics:
        return NoVerdict("rustfmt could not read the file: it is not UTF-8")
    if not diagnostics:
        raise ToolFault(f"rustfmt formatted nothing. It {done.describe()}")
    return Finding(diagnostics)


def _flags(batch: Batch, path: Path, config: Path | None) -> list[str]:
    """Return ``args``, with the config and edition that ``cargo fmt`` would add to them."""
    args = [arg for arg in batch.settings.args if not _MODES.fullmatch(arg)]
    if "--emit" in args:
        del args[args.index("--emit") : args.index("--emit") + 2]
    manifest = nearest_config(path.parent, ["Cargo.toml"])
    defaults = {"--config-path": config, "--edition": manifest and edition_of(manifest.parent)}
    given = {arg.partition("=")[0] for arg in args}
    return args + [
        f"{name}={value}" for name, value in defaults.items() if value and name not in given
    ]


def _config_for(batch: Batch, path: Path) -> Path | None:
    personal = filter(Path.is_file, _personal_configs(batch))
    return nearest_config(path.parent, _CONFIGS) or next(personal, None)


def _personal_configs(batch: Batch) -> list[Path]:
    home = os.path.expanduser("~")
    configs = batch.getenv("XDG_CONFIG_HOME") or f"{home}/.config"
    places = (home, f"{configs}/rustfmt", f"{home}/Library/Application Support/rustfmt")
    return [Path(place, name) for place in places for name in _CONFIGS]


def _turned_off(batch: Batch, path: Path, text: str, options: str) -> str | None:
    if re.search(r"(?m)^\s*disable_all_formatting\s*=\s*true\b", options):
        return "rustfmt's config sets disable_all_formatting"
    if re.search(rf"(?m)^#!{_SKIP}", text):
        return "the file is marked #![rustfmt::skip]"
    for parent, module in _declarations(batch, path):
        marked = rf"(?m)^#{_SKIP}\s*(?:#\[.*\]\s*)*(?:pub\b[^;\n]*?)?mod\s+{re.escape(module)}\s*;"
        if re.search(marked, text_of(parent)):
            return f"{parent.name} marks mod {module} with #[rustfmt::skip]"
    return None


def _declarations(batch: Batch, path: Path) -> Iterator[tuple[Path, str]]:
    """Yield each file that could declare a module leading to this one, with the module's name."""
    module = path.parent if path.name == "mod.rs" else path.with_suffix("")
    while module.parent.is_relative_to(batch.root) and not (module / "Cargo.toml").exists():
        inside = (module.with_name(name) for name in ("mod.rs", "lib.rs", "main.rs"))
        yield from ((parent, module.name) for parent in (*inside, Path(f"{module.parent}.rs")))
        module = module.parent
