"""An MCP server that answers each call with the JSON that the file in question holds.

The file may hold the whole ``result`` of the call instead. ``$FILE`` stands for its path.
"""

import json
import os
import sys
import time

log = sys.argv[1]


def record(*event):
    with open(log, "a") as stream:
        stream.write(json.dumps(event) + "\n")


def call(name, arguments):
    record("call", name, arguments)
    path = arguments.get("path") or arguments.get("testFile") or arguments["file_path"]
    with open(path, encoding="utf-8") as file:
        text = arguments.get("content") or file.read()
    if text == "die":
        sys.exit("out of memory")
    if text == "hang":
        time.sleep(600)
    reply = json.loads(text.split("\n")[-1].replace("$FILE", path))
    return reply.get("result") or {"content": [{"type": "text", "text": json.dumps(reply)}]}


record("start", os.getpid(), sys.argv[2:])
print("Deprecated: something in PHP", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "initialize":
        version = message["params"]["protocolVersion"]
        about = {"name": "scripted", "version": "1"}
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
    elif message["method"] == "tools/call":
        result = call(message["params"]["name"], message["params"]["arguments"])
    else:
        result = {"tools": []}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
