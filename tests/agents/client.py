"""The SDK's own client on a spawned ``defence serve``, for tests that are not async."""

import contextlib
import json
import os
from dataclasses import dataclass
from functools import partial

from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support import DEFENCE, WINDOWS
from tests.trees import contents


@dataclass
class Session:
    box: object
    portal: BlockingPortal
    client: Client

    @property
    def pid(self):
        return int((self.box.outside / "server.pid").read_text())

    @property
    def temporary_files(self):
        return os.listdir(self.box.outside / "scratch")

    def call(self, tool, **arguments):
        """Every call must leave the project as it was, and no temporary file."""
        before = contents(self.box.root)
        reply = self.portal.call(partial(self.client.call_tool, tool, arguments))
        assert contents(self.box.root) == before
        assert self.temporary_files == []
        assert json.loads(reply.content[0].text) == reply.structured_content
        return reply

    def validate(self, path, content):
        return self.call("validate_code", file_path=path, content=content).structured_content

    def batch(self, files):
        listed = [{"file_path": path, "content": content} for path, content in files.items()]
        return self.call("validate_code", files=listed).structured_content


@contextlib.contextmanager
def serving(box, *options, mode="auto"):
    scratch = box.outside / "scratch"
    scratch.mkdir(exist_ok=True)
    note_pid = ["sh", "-c", 'echo $$ > "$0"; exec "$@"', str(box.outside / "server.pid")]
    command, *args = [*([] if WINDOWS else note_pid), DEFENCE, "serve", *options]
    server = StdioServerParameters(
        command=command,
        args=args,
        env={**os.environ, "TMPDIR": str(scratch)},
        cwd=box.root,
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, mode=mode)) as client,
    ):
        yield Session(box, portal, client)
