"""The HTTP side: take a request, ask the script, send its answer."""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from entropy import UsageError

from .dialects import read_request
from .dialects.base import Dialect
from .script import Conversation, Drop, Fault, Json, Reply, Script
from .weather import weather_script

_POLL = 0.02


class ModelServer(ThreadingHTTPServer):
    """Plays a model on 127.0.0.1 for the length of a ``with`` block.

    Connections are kept alive, as real providers keep them, so that pooling bugs show.

    Args:
        latency: Seconds to wait before every answer.
        fail_every: Answer every n-th request with ``fail_status`` and ``fail_headers``, without asking the script.
        script: Decides each answer. It is called from one thread per connection, and may be replaced at any time.

    Attributes:
        url: The address, with no path. OpenAI clients need ``url + "/v1"``.
        requests: The JSON body of each request, in order of arrival.
        conversations: The same requests, parsed.
        errors: What the script raised. The first is raised again when the block ends.
    """

    request_queue_size = 512

    def __init__(
        self,
        latency: float = 0.0,
        fail_every: int = 0,
        *,
        fail_status: int = 500,
        fail_headers: Mapping[str, str] | None = None,
        script: Script = weather_script,
    ) -> None:
        if not isinstance(latency, int | float):
            raise UsageError(f"latency takes seconds, not a {type(latency).__name__}. Pass a script as script=.")
        super().__init__(("127.0.0.1", 0), _Handler)
        self.latency, self.script = latency, script
        self.fail_every, self.fail_status, self.fail_headers = fail_every, fail_status, fail_headers
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Json] = []
        self.conversations: list[Conversation] = []
        self.errors: list[BaseException] = []
        self.connections: set[socket.socket] = set()
        self.lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(_POLL,), daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._closing.set()
        self.shutdown()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()
        if self.errors and not isinstance(exc_info[1], KeyboardInterrupt):
            raise self.errors[0]

    def _answer(self, request: Conversation) -> Reply | Fault | Drop:
        with self.lock:
            self.requests.append(request.body)
            self.conversations.append(request)
            request.number = len(self.requests)
        self._wait(self.latency)
        if self.fail_every and request.number % self.fail_every == 0:
            return Fault(self.fail_status, self.fail_headers)
        answer: object = self.script(request)
        if not isinstance(answer, Reply | Fault | Drop):
            raise TypeError(f"The script returned {answer!r}. Return a Reply, a Fault or a Drop.")
        self._wait(answer.delay)
        return answer

    def _wait(self, until: float | threading.Event) -> None:
        """Wait for so many seconds, or for an event, but never past the server's end."""
        if isinstance(until, threading.Event):
            while not (until.wait(_POLL) or self._closing.is_set()):
                pass
        elif until:
            self._closing.wait(until)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ModelServer

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):  # a cancelled client is not our error
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        path = self.path.partition("?")[0]
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            found = read_request(path, json.loads(raw))
        except (ValueError, TypeError, AttributeError, KeyError) as error:
            return self._send_json(400, {"error": {"message": f"The body is not a model request: {error!r}"}})
        if found is None:
            return self._send_json(404, {"error": {"message": f"ModelServer has nothing at {path}."}})
        dialect, request = found
        try:
            answer = self.server._answer(request)
            reply = answer.during if isinstance(answer, Drop) else answer
            # Written out before a byte is sent, so that a reply that is not JSON still gets a clean 500.
            frames = _frames(dialect, reply, request) if isinstance(reply, Reply) else []
        except BaseException as error:  # pytest's own failures are not Exceptions
            error.add_note(f"Raised by the ModelServer's script on request {request.number}.")
            self.server.errors.append(error)
            reply = Fault(500, {"x-should-retry": "false"}, message=f"The ModelServer's script raised {error!r}")
        if reply is None:
            self.close_connection = True
        elif isinstance(reply, Fault):
            self._send_json(reply.status, dialect.error(reply), reply.headers)
        else:
            self._send_head(200, dialect.stream_type if request.stream else "application/json", frames)
            if isinstance(answer, Drop):
                self._send_part(frames, reply.pause)
            else:
                self._send_all(frames, reply.pause)

    def _send_json(self, status: int, body: Json, headers: Mapping[str, str] | None = None) -> None:
        frames: list[bytes | None] = [json.dumps(body).encode()]
        self._send_head(status, "application/json", frames, headers)
        self._send_all(frames, 0)

    def _send_head(
        self, status: int, kind: str, frames: list[bytes | None], headers: Mapping[str, str] | None = None
    ) -> None:
        self.send_response(status)
        length = sum(len(frame) for frame in frames if frame)
        for name, value in {"Content-Type": kind, "Content-Length": str(length), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_all(self, frames: list[bytes | None], pause: float | threading.Event) -> None:
        for frame in frames:
            if frame is None:
                self.server._wait(pause)
            else:
                self.wfile.write(frame)

    def _send_part(self, frames: list[bytes | None], pause: float | threading.Event) -> None:
        """Send up to the first pause, or nothing but the head where there is none, and hang up."""
        self._send_all(frames[: frames.index(None) + 1] if None in frames else [], pause)
        self.close_connection = True


def _frames(dialect: Dialect, reply: Reply, request: Conversation) -> list[bytes | None]:
    """The bytes of a reply, with ``None`` where it may pause."""
    if not request.stream:
        return [json.dumps(dialect.body(reply, request)).encode()]
    frames = [None if event is None else dialect.frame(event).encode() for event in dialect.events(reply, request)]
    return [*frames, dialect.stream_end.encode()]
