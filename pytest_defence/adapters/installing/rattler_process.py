"""The child process in which py-rattler runs. It reads one request, and prints one JSON answer."""

from __future__ import annotations

import asyncio
import itertools
import json
import os
import re
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import rattler
from rattler.exceptions import SolverError

Section = dict[str, dict[str, dict[str, str]]]
"""For each platform, the files to install, by their paths in the channel."""

_PATH_TOKEN = r"/t/[^/\s]+/"
_HERE = str(rattler.Subdir.current())
_SYSTEMS = {
    "linux": {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"},
    "osx": {"__unix": "0", "__osx": "13.0"},
    "win": {"__win": "10.0"},
}
_FILE = (
    r"(?P<subdir>[\w-]+)/(?P<name>[\w.-]+)-(?P<version>[\w.!+]+)-(?P<build>[\w.+]+)"
    r"\.(?:conda|tar\.bz2)"
)


class Forge:
    """conda-forge or a mirror of it, and the packages that are wanted from it."""

    def __init__(self, channel: str, specs: list[str]) -> None:
        self.channel = rattler.Channel(channel)
        self.specs = [rattler.MatchSpec(spec) for spec in specs]
        config = rattler.Config.load_from_default_locations("pixi")
        self.client = rattler.Client.from_config(config)
        # The cache of a channel's index holds its address. Our directory is a temporary one.
        has_credentials = re.search(f"@|{_PATH_TOKEN}", channel)
        cache = Path("index").absolute() if has_credentials else None
        self.gateway = rattler.Gateway.from_config(config, cache, self.client)

    async def install(self, prefix: str, locked: Section | None) -> str:
        """Install the packages. If the lock does not fit them, return the reason instead."""
        if locked is None:
            records = await self._solve(_HERE, rattler.VirtualPackage.detect(), None)
        elif _HERE not in locked:
            raise RuntimeError(
                f"the lock has no packages for {_HERE}. To add them: defence sync --lock"
            )
        else:
            try:
                records = [self._record(file, row) for file, row in locked[_HERE].items()]
            except (AttributeError, LookupError, TypeError, ValueError):
                return "a conda package has no valid name or hash"
            for spec in self.specs:
                if not any(map(spec.matches, records)):
                    return f"it lacks {spec}"
        await rattler.install(
            records,
            prefix,
            cache_dir=Path("packages").absolute(),  # So each one is downloaded and verified.
            execute_link_scripts=False,
            show_progress=False,
            client=self.client,
        )
        for path in Path(prefix, "conda-meta").glob("*.json"):
            installed = json.loads(path.read_bytes())
            installed |= {"url": "", "channel": ""}  # They may hold credentials.
            path.write_text(json.dumps(installed), "utf-8")
        return ""

    async def lock(self, locked: Section | None, cutoff: str | None, others: list[str]) -> Section:
        """Solve for this platform and, for a new lock, for each other that has a solution."""
        section = dict(locked or {})
        before = datetime.fromisoformat(cutoff) if cutoff else None
        for platform in dict.fromkeys([_HERE] if locked else [_HERE, *others]):
            if platform in section:
                continue
            try:
                records = await self._solve(platform, _oldest_system(platform), before)
            except SolverError:
                if platform == _HERE:
                    raise
                continue
            rows = {f"{record.subdir}/{record.file_name}": _row(record) for record in records}
            section[platform] = dict(sorted(rows.items()))
        return dict(sorted(section.items()))

    async def releases(self, name: str) -> dict[str, str]:
        """Return the time of each version's first build for this platform, where it is known."""
        found = await self.gateway.query(
            [self.channel],
            [rattler.Subdir(_HERE), "noarch"],
            [name],
            recursive=False,
            channel_relations="disabled",
        )
        builds: dict[str, list[str]] = {}
        for record in itertools.chain(*found):
            times = builds.setdefault(str(record.version), [])
            if record.timestamp:
                times.append(record.timestamp.isoformat())
        if not builds:
            raise RuntimeError(f"conda-forge has no {name} for {_HERE}")
        return {version: min(times, default="") for version, times in builds.items()}

    async def _solve(
        self,
        platform: str,
        system: Sequence[rattler.VirtualPackage | rattler.GenericVirtualPackage],
        cutoff: datetime | None,
    ) -> list[rattler.RepoDataRecord]:
        return await rattler.solve(
            [self.channel],
            self.specs,
            self.gateway,
            platforms=[rattler.Subdir(platform), "noarch"],
            virtual_packages=system,
            exclude_newer=cutoff,
            channel_relations="disabled",
        )

    def _record(self, file: str, row: dict[str, str]) -> rattler.RepoDataRecord:
        """Describe a locked file, so that it is installed without the channel's index."""
        parts = re.fullmatch(_FILE, file)
        if not parts or len(row["sha256"]) != 64:
            raise ValueError(file)
        package = rattler.PackageRecord(
            parts["name"],
            parts["version"],
            rattler.BuildString(parts["build"]),
            build_number=0,
            subdir=parts["subdir"],
            sha256=bytes.fromhex(row["sha256"]),
            python_site_packages_path=row.get("site-packages"),
        )
        base = self.channel.base_url
        return rattler.RepoDataRecord(package, file.partition("/")[2], base + file, base)


def _row(record: rattler.RepoDataRecord) -> dict[str, str]:
    if not record.sha256:
        raise RuntimeError(
            f"the channel gives no SHA-256 for {record.file_name}, so it cannot be locked"
        )
    row = {"sha256": record.sha256.hex()}
    if record.python_site_packages_path:
        row["site-packages"] = record.python_site_packages_path
    return row


def _oldest_system(platform: str) -> list[rattler.GenericVirtualPackage]:
    """Describe the oldest system that a lock is to serve, whichever machine writes it."""
    versions = _SYSTEMS.get(platform.partition("-")[0], {})
    return [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in versions.items()
    ]


def main() -> None:
    request = json.load(sys.stdin)
    status = 0
    try:
        action = getattr(Forge(request["channel"], request["specs"]), request["action"])
        print(json.dumps(asyncio.run(action(**request["arguments"]))), flush=True)
    except Exception as error:  # py-rattler's errors have no base class of their own.
        print(re.sub(_PATH_TOKEN, "/", str(error)), file=sys.stderr, flush=True)
        status = 1
    os._exit(status)  # py-rattler's threads may still be running, and must not meet a teardown.
