"""The child process in which py-rattler runs. It reads one request, and prints one JSON answer."""

from __future__ import annotations

import asyncio
import json
import os
import re
import sys
from pathlib import Path

import rattler

_PATH_TOKEN = r"/t/[^/\s]+/"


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

    async def install(self, prefix: str) -> None:
        records = await rattler.solve(
            [self.channel],
            self.specs,
            self.gateway,
            virtual_packages=rattler.VirtualPackage.detect(),
            channel_relations="disabled",
        )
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
