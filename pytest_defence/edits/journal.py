"""Records on disk what an edit's files held, before their first byte changes.

Each edit has one file of JSON lines: a header that claims its paths, then a record per step.
Its process holds a lock on it, so an unlocked journal is that of an edit that was killed.
Removing the journal commits the edit.
"""

from __future__ import annotations

import binascii
import contextlib
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_defence.errors import UsageError
from pytest_defence.system.directories import journal_directory, journal_paths, make_private
from pytest_defence.system.files import Version, create, missing_parents, remove, replace, write_all
from pytest_defence.system.locks import holding, locked
from pytest_defence.system.paths import relpath
from pytest_defence.system.writing import flush, sync_directory
from pytest_defence.text import flatten

VERSION = 1
ENCLOSING_VARIABLE = "DEFENCE_GUARDS"
"""The variable that names the guards around a command, so its edits do not wait for them."""


@dataclass
class Journal:
    path: Path
    root: Path
    names: Sequence[str]
    old: dict[str, Version] = field(default_factory=dict)
    directories: list[str] = field(default_factory=list)
    """The directories that the edit has to create."""
    written: dict[str, Version] = field(default_factory=dict)
    """The versions that we write ourselves."""
    seen: dict[str, list[Version]] = field(default_factory=dict)
    """The versions found after a command or a formatter: probably its work, but not certainly."""
    running: Sequence[str] = ()
    """The files that a command may be writing now."""

    @property
    def token(self) -> str:
        return self.path.stem

    @property
    def tombstone(self) -> Path:
        """Return the file whose modification time says when a killed edit's command was ended."""
        return self.path.with_suffix(".ended")

    @property
    def variables(self) -> dict[str, str]:
        """Return the environment variables for a command that runs inside this edit."""
        return {ENCLOSING_VARIABLE: f"{os.environ.get(ENCLOSING_VARIABLE, '')} {self.token}"}

    def begin(self, old: Mapping[str, Version], written: Mapping[str, Version]) -> None:
        """Record what the files hold and are to hold. Raises ``UsageError`` if it cannot."""
        parents = {parent for name in old for parent in missing_parents(self.root / name)}
        directories = [relpath(parent, self.root) for parent in parents]
        try:
            self.old |= old
            self.written |= written
            self.directories += directories
            self._write({"old": _pack(old), "written": _pack(written), "directories": directories})
            sync_directory(self.path.parent)
        except BaseException as error:
            self.old.clear()  # Nothing is to be recovered.
            if isinstance(error, OSError):
                raise _unwritable(error) from None
            raise

    def hand_over(self, names: Iterable[str]) -> None:
        """Record that another program is about to write these files."""
        self._append({"running": list(names)})

    def take_back(self, found: Mapping[str, Version]) -> None:
        """Record the versions that a command has left, or that we are to write for a formatter."""
        self._append({"running": [], "seen": _pack(found)})

    def remove(self) -> None:
        self.tombstone.unlink(missing_ok=True)
        remove(self.path)
        sync_directory(self.path.parent)

    def keep_as(self, path: Path) -> None:
        """Commit the edit, and keep its record at another path."""
        replace(self.path, path)
        sync_directory(self.path.parent)
        self.old.clear()

    def replay(self, record: Mapping[str, Any]) -> None:
        self.old |= _unpack(record.get("old", {}))
        self.written |= _unpack(record.get("written", {}))
        self.directories += record.get("directories", [])
        self.running = record.get("running", self.running)
        for name, version in _unpack(record.get("seen", {})).items():
            self.seen.setdefault(name, []).append(version)

    def _append(self, record: Mapping[str, Any]) -> None:
        self.replay(record)
        self._write(record)

    def _write(self, record: Mapping[str, Any]) -> None:
        with open(self.path, "r+", encoding="ascii", newline="") as file:
            file.seek(0, os.SEEK_END)
            json.dump(record, file)  # Piece by piece, since it may hold many megabytes.
            print(file=file, flush=True)
            flush(file.fileno())


class Damaged(Exception):
    """A journal that this version cannot read."""


def read_journal(path: Path) -> tuple[Journal | None, bool]:
    """Return a journal, or ``None`` if it claims nothing, and whether its edit is under way.

    Only the header of a live journal is read. A last line that a kill cut short is ignored.
    """
    try:
        with holding(path, shared=True, wait=False) as is_free, open(path, "rb") as stream:
            lines = stream if is_free else [stream.readline()]
            return _parse(path, lines), not is_free
    except FileNotFoundError:
        return None, False
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Damaged(f"the journal {flatten(str(path))} cannot be read: {error}") from None


def exclusively() -> contextlib.AbstractContextManager[None]:
    """Take the lock that keeps other processes from claiming or recovering anything."""
    make_private(journal_directory())
    return locked(journal_directory() / "lock")


@contextlib.contextmanager
def claim(root: Path, names: Sequence[str], waiting: Callable[[str], object]) -> Iterator[Journal]:
    """Wait until no other edit has claimed any of these files, and start a journal for them."""
    token = f"{time.time_ns():x}-{os.urandom(4).hex()}"  # In order of age, when sorted.
    journal = Journal(journal_directory() / f"{token}.jsonl", root, names)
    with contextlib.ExitStack() as held:
        try:
            while rival := _try_claim(journal, held):
                rival_path, shared_name = rival
                waiting(shared_name)
                with contextlib.suppress(FileNotFoundError), holding(rival_path, shared=True):
                    pass  # The lock is free once the other edit has ended.
        except OSError as error:
            raise _unwritable(error) from None
        yield journal


def _unwritable(error: OSError) -> UsageError:
    return UsageError(
        f"the journal cannot be written in {flatten(str(journal_directory()))}: {error.strerror}. "
        "Nothing was changed. DEFENCE_STATE_DIR names another place for it"
    )


def _try_claim(journal: Journal, held: contextlib.ExitStack) -> tuple[Path, str] | None:
    """Write the header, or return the live journal that is in the way and a file that both want."""
    wanted = {journal.root / name: name for name in journal.names}
    enclosing = os.environ.get(ENCLOSING_VARIABLE, "").split()
    with exclusively():
        for path in journal_paths():
            try:
                other, live = read_journal(path)
            except Damaged:
                continue
            if not live and not (other and other.old):  # Killed before it changed anything.
                remove(path)
            elif other and other.token not in enclosing:
                for claimed in other.names:
                    name = wanted.get(other.root / claimed)
                    if not name:
                        continue
                    if live:
                        return path, name
                    raise UsageError(
                        f"{flatten(name)}: an earlier edit of it did not finish. "
                        f"Run `defence recover` in {flatten(str(other.root))} first"
                    )
        with create(journal.path, 0o600) as file:
            held.enter_context(holding(journal.path))
            held.callback(_remove_if_unused, journal)
            header = {"version": VERSION, "root": str(journal.root), "names": list(journal.names)}
            write_all(file.fileno(), _json_line(header))
    return None


def _remove_if_unused(journal: Journal) -> None:
    if not journal.old:
        with contextlib.suppress(OSError):
            journal.remove()


def _parse(path: Path, lines: Iterable[bytes]) -> Journal | None:
    records = (json.loads(line) for line in lines if line.endswith(b"\n"))
    header = next(records, None)
    if header is None:
        return None
    if header["version"] != VERSION:
        raise ValueError("another version of pytest-defence wrote it")
    journal = Journal(path, Path(header["root"]), header["names"])
    for record in records:
        journal.replay(record)
    return journal


def _json_line(record: Mapping[str, Any]) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _pack(versions: Mapping[str, Version]) -> dict[str, Any]:
    return {
        name: [kind, binascii.b2a_base64(data, newline=False).decode(), mode]
        for name, (kind, data, mode) in versions.items()
    }


def _unpack(packed: Mapping[str, Any]) -> dict[str, Version]:
    return {
        name: Version(kind, binascii.a2b_base64(data), mode)
        for name, (kind, data, mode) in packed.items()
    }
