"""A model server on loopback whose replies a test chooses. It speaks OpenAI's API and Anthropic's."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def build_completion(content, finish_reason="stop", usage=None, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return 200, {"model": "served-1", "choices": [choice], "usage": usage}


def build_message_stream(text, stop_reason="end_turn", thinking="", **usage):
    """Return an Anthropic reply as its stream of events."""
    start = {"id": "m", "type": "message", "role": "assistant", "model": "served-1", "content": []}
    events = [{"type": "message_start", "message": start | {"usage": {"input_tokens": 9, "output_tokens": 0, **usage}}}]
    blocks = [("thinking", thinking)] * bool(thinking) + [("text", text)]
    for index, (kind, content) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": {"type": kind, kind: ""}},
            {"type": "content_block_delta", "index": index, "delta": {"type": f"{kind}_delta", kind: content}},
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 50}}
    return 200, (*events, ending, {"type": "message_stop"})


def build_chunks(completion, include_usage=True):
    """Return `completion` as the chunks of OpenAI's stream, with each text split in two."""
    (choice,) = completion["choices"]
    header = {key: value for key, value in completion.items() if key not in ("choices", "usage")}
    deltas = [
        {name: fragment}
        for name, value in choice["message"].items()
        for fragment in ((value[: len(value) // 2], value[len(value) // 2 :]) if isinstance(value, str) else [value])
    ]
    chunks = [header | {"choices": [{"delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append(header | {"choices": [{"delta": {}, "finish_reason": choice.get("finish_reason")}]})
    if include_usage and completion.get("usage"):
        chunks.append(header | {"choices": [], "usage": completion["usage"]})
    return [*chunks, "[DONE]"]


def get_prompt(request):
    content = request["messages"][-1]["content"]
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def build_full_marks(request):
    """Return a reply that gives each item of `request` its maximum, and quotes the start of the solution."""
    prompt = get_prompt(request)
    head, _, solution = prompt.partition("# The solution\n")
    marks = {
        item: float(maximum) for item, maximum in re.findall(r"^(a\d+|s\d+\.\d+) \(0 (?:or|to) ([\d.]+)\)", head, re.M)
    }
    if key := re.search(r"^The key is option (\d+)", head, re.M):
        marks["option"] = int(key[1])
    quote = solution.split("\n", 2)[2].strip().partition("\n")[0][:40]
    return {
        item: {"reason": f"Matches {item}.", **({"answer": quote} if item[0] == "a" else {"quotes": [quote]})}
        | {"key_error": "", "mark": mark, "sure": True}
        for item, mark in marks.items()
    }


class JudgeServer(ThreadingHTTPServer):
    """`respond` takes a request and gives a status, a body, and optionally headers.

    A completion is streamed if the request asks for that. A body that is an iterator of chunks is sent as it yields.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.keys = []
        self.headers = []
        self.paths = set()
        self.can_stream = True
        self.respond = lambda request: build_completion(json.dumps(build_full_marks(request)))
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def _encode_chunk(chunk):
    if isinstance(chunk, dict) and "type" in chunk:
        return f"event: {chunk['type']}\ndata: {json.dumps(chunk)}\n\n"
    if isinstance(chunk, str) and chunk.startswith(":"):
        return f"{chunk}\n\n"
    return f"data: {chunk if isinstance(chunk, str) else json.dumps(chunk)}\n\n"


def _encode_body(body):
    if isinstance(body, str):
        return "text/html", body
    if isinstance(body, tuple):
        return "text/event-stream", "".join(map(_encode_chunk, body))
    return "application/json", json.dumps(body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # A client may be killed at any moment.
            super().handle()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.keys.append(self.headers["Authorization"])
        self.server.headers.append(self.headers)
        self.server.paths.add(self.path)
        status, body, *headers = self.server.respond(request)
        if isinstance(body, Iterator):
            self._send_chunks(body)
            return
        if request.get("stream") and self.server.can_stream and isinstance(body, dict) and body.get("choices"):
            body = tuple(build_chunks(body, "stream_options" in request))
        media_type, text = _encode_body(body)
        content = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": media_type, "Content-Length": len(content), **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def _send_chunks(self, chunks):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(_encode_chunk(chunk).encode())

    def log_message(self, *_):
        pass
