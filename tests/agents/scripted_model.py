"""Run a real coding agent against a model on loopback that follows a script.

Standard input has the ``command``, its ``env``, and the ``steps``: each a tool's name and
arguments, or null to end the turn. Standard output gets the agent's output and its requests.
It is started in a network namespace of its own, so loopback is all that there is.
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 8000
USAGE = {"input_tokens": 1, "output_tokens": 1}


def anthropic(step, number):
    message = {"id": f"m{number}", "type": "message", "role": "assistant", "model": "scripted"}
    yield {"type": "message_start", "message": message | {"content": [], "usage": USAGE}}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    if step:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "tool_use" if step else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": USAGE}
    yield {"type": "message_stop"}


def openai(step, number):
    text = {"type": "output_text", "text": "Done.", "annotations": []}
    item = {"type": "message", "role": "assistant", "content": [text]}
    if step:
        item = {"type": "function_call", "arguments": json.dumps(step[1])}
        item = {"type": "custom_tool_call", "input": step[1]} if isinstance(step[1], str) else item
        item |= {"name": step[0], "call_id": f"call_{number}"}
    item |= {"id": f"item_{number}", "status": "completed"}
    response = {"id": f"r{number}", "object": "response", "model": "scripted", "output": []}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    done = {"status": "completed", "output": [item], "usage": USAGE | {"total_tokens": 2}}
    yield {"type": "response.completed", "response": response | done}


def gemini(step, number):
    part = {"functionCall": {"name": step[0], "args": step[1]}} if step else {"text": "Done."}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        ending = self.path.partition("?")[0].replace(":", "/").rpartition("/")[2]
        speak = {"messages": anthropic, "responses": openai, "streamGenerateContent": gemini}
        if ending not in speak:
            self.send_error(404)
            return
        step = None
        if request.get("tools"):  # The rest ask for such things as a title.
            requests.append(request)
            step = steps.pop(0) if steps else None
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in speak[ending](step, len(requests)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    job = json.load(sys.stdin)
    steps, requests = job["steps"], []
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    done = subprocess.run(
        job["command"], env=job["env"], input="", capture_output=True, text=True, timeout=240
    )
    json.dump({"output": done.stdout + done.stderr, "requests": requests}, sys.stdout)
