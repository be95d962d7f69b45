"""A language server whose habits are its arguments. It objects to "bad" and to the canary."""

import json
import os
import sys
import threading
import time

log, *habits = sys.argv[1:]
encoding = next((each for each in habits if each.startswith("utf-")), None)
documents = {}
owed = set()
writing = threading.Lock()


def record(*event):
    with open(log, "a") as stream:
        stream.write(json.dumps(event) + "\n")


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    with writing:
        sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        sys.stdout.buffer.flush()


def diagnose(uri, text):
    if "die" in text:
        print("out of memory", file=sys.stderr, flush=True)
        os._exit(3)
    if "hang" in text:
        record("hanging")
        time.sleep(600)
    if "garble" in text:
        return [{"message": 1}]
    word = next((each for each in ("bad", "<?php") if each in text), None)
    if not word or "ignored" in uri or "blind" in habits or ("lax" in habits and word != "bad"):
        return []
    codec, width = {"utf-8": ("utf-8", 1), "utf-32": ("utf-32-le", 4)}.get(
        encoding, ("utf-16-le", 2)
    )
    *above, before = text.partition(word)[0].split("\n")
    start = {"line": len(above), "character": len(before.encode(codec)) // width}
    return [{"range": {"start": start, "end": start}, "message": "it is bad", "code": 7}]


def publish(uri, diagnostics, version=None):
    params = {"uri": uri, "diagnostics": diagnostics}
    if version is not None and "unversioned" not in habits:
        params["version"] = version
    send(method="textDocument/publishDiagnostics", params=params)


def opened(uri, text, version, **_):
    record("open", os.path.basename(uri), text)
    documents[uri] = text
    if "pull" in habits:
        return
    if uri in owed:
        publish(uri, [])
    if "noisy" in habits:
        publish(uri, diagnose(uri, "bad"))
        time.sleep(0.1)
    if "behind" in habits:
        publish(uri, [], version - 1)
    if "hasty" in habits:
        publish(uri, [], version)
        threading.Timer(0.1, publish, [uri, diagnose(uri, text), version]).start()
    elif "warns" in habits:
        start = {"line": 0, "character": 0}
        warnings = [{"range": {"start": start, "end": start}, "message": "hm", "severity": 2}]
        publish(uri, warnings, version)
        if errors := diagnose(uri, text):
            threading.Timer(0.3, publish, [uri, warnings + errors, version]).start()
    elif "staged" in habits:
        send(method="$/progress", params={"token": uri, "value": {"kind": "begin"}})
        publish(uri, [], version)
        time.sleep(0.1)
        publish(uri, diagnose(uri, text), version)
        send(method="$/progress", params={"token": uri, "value": {"kind": "end"}})
    else:
        publish(uri, diagnose(uri, text), version)


record("start", os.getpid())
busy = "busy" in habits
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    method, document = message.get("method"), message.get("params", {}).get("textDocument")
    if method == "initialize":
        offers = {
            "positionEncoding": encoding,
            "diagnosticProvider": {} if "pull" in habits else None,
        }
        send(id=message["id"], result={"capabilities": offers})
    elif method == "textDocument/didOpen":
        opened(**document)
    elif method == "textDocument/didClose":
        del documents[document["uri"]]
        if "tardy" in habits:
            owed.add(document["uri"])
        else:
            publish(document["uri"], [])
    elif method == "textDocument/diagnostic" and busy:
        busy = False
        send(id=message["id"], error={"code": -32802, "message": "ask again"})
    elif method == "textDocument/diagnostic":
        items = diagnose(document["uri"], documents[document["uri"]])
        send(id=message["id"], result={"kind": "full", "items": items})
    elif method == "shutdown":
        record("shutdown", len(documents))
        send(id=message["id"], result=None)
    elif method and "id" in message:
        send(id=message["id"], error={"code": -32601, "message": "no such method"})
