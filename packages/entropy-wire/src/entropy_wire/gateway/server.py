"""A loopback server that sends a program's model calls on from inside its trial, where the wire sees them.

Each upstream has a port of its own, so only the origin of its address changes, and no request can choose a host.
"""

import asyncio
import contextvars
import re
import ssl
from collections.abc import Awaitable, Iterable, Mapping
from contextlib import AsyncExitStack, aclosing, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import h11
import httpx

from entropy_core.errors import UsageError

from .upstreams import Upstream

_ANTHROPIC = "https://api.anthropic.com"
_ORIGIN = re.compile(r"^\w+://(?P<user>[^/?#]*@)?[^/?#]*")
_CONNECT_SECONDS = 10.0
# These describe one connection or one encoding of a body, and each side has its own.
_NOT_PASSED_ON = {b"host", b"connection", b"keep-alive", b"upgrade", b"te", b"trailer", b"expect", b"location"}
_NOT_PASSED_ON |= {b"content-length", b"transfer-encoding", b"accept-encoding", b"proxy-authorization"}
_T = TypeVar("_T")
_Headers = list[tuple[bytes, bytes]]


class _Caller:
    """One connection of the program's."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer, self._http = reader, writer, h11.Connection(h11.SERVER)

    async def next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            if self._http.they_are_waiting_for_100_continue:
                await self.send(h11.InformationalResponse(status_code=100, headers=[]))
            self._http.receive_data(await self._reader.read(2**16))
        return event

    async def cancel_on_hang_up(self, task: asyncio.Task[None]) -> None:
        """If the program gives a call up, as at a timeout of its own, so do we."""
        with suppress(ConnectionError):
            if early := await self._reader.read(2**16):
                return self._http.receive_data(early)
        task.cancel()

    def goes_on(self) -> bool:
        """Get ready for another request, if the connection can carry one."""
        with suppress(h11.LocalProtocolError):
            self._http.start_next_cycle()
            return True
        return False

    async def body(self) -> bytes:
        body = bytearray()
        while isinstance(event := await self.next_event(), h11.Data):
            body += event.data
        return bytes(body)

    async def send(self, *events: h11.Event) -> None:
        self._writer.write(b"".join(self._http.send(event) or b"" for event in events))
        await self._writer.drain()

    async def tunnel(self, stream: Any) -> None:
        """Copy bytes both ways until one side ends, once the connection has become a WebSocket."""

        async def up() -> None:
            with suppress(Exception):
                await stream.write(self._http.trailing_data[0])
                while data := await self._reader.read(2**16):
                    await stream.write(data)

        async def down() -> None:
            with suppress(Exception):
                while data := await stream.read(2**16):
                    self._writer.write(data)
                    await self._writer.drain()

        both = [asyncio.create_task(up()), asyncio.create_task(down())]
        try:
            await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in both:
                task.cancel()


class Gateway:
    """Serves one run of a program, while its ``async with`` lasts.

    Attributes:
        variables: What to change in the program's environment.
        used: The variables whose addresses got a request.
        headers: The values of those requests' headers.
        doubts: The ways in which calls may have been sent where the wire could not see them, each with its fix.
    """

    def __init__(self, upstreams: Mapping[str, Upstream]) -> None:
        self._upstreams = upstreams
        self.variables: dict[str, str] = {}
        self.used: set[str] = set()
        self.headers: set[str] = set()
        self.doubts: set[str] = set()
        self._ports: dict[str, int] = {}
        self._clients: dict[str, httpx.AsyncClient] = {}
        self._servers: list[asyncio.Server] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._program: asyncio.Future[Any] | None = None
        self._failure: BaseException | None = None

    async def __aenter__(self) -> Self:
        self._trial = contextvars.copy_context()
        async with AsyncExitStack() as on_failure:
            on_failure.push_async_exit(self)
            for variable, upstream in self._upstreams.items():
                self._clients[variable] = new_client(upstream)
                self._servers.append(await asyncio.start_server(partial(self._accept, variable), "127.0.0.1", 0))
                self._ports[variable] = self._servers[-1].sockets[0].getsockname()[1]
                self.variables[variable] = self._local(variable, upstream.value)
            on_failure.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        for server in self._servers:
            server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for client in self._clients.values():
            await client.aclose()

    async def serve(self, program: Awaitable[_T]) -> _T:
        """Await the program. If one of its calls raises, as an interceptor may, end it and raise that."""
        self._program = running = asyncio.ensure_future(program)
        try:
            return await running
        finally:
            if self._failure is not None and not cast(Any, asyncio.current_task()).cancelling():
                raise self._failure

    def _local(self, variable: str, address: str) -> str:
        return _ORIGIN.sub(rf"http://\g<user>127.0.0.1:{self._ports[variable]}", address)

    def _accept(self, variable: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not self._servers[0].is_serving():
            return writer.close()
        task = asyncio.create_task(self._serve(variable, _Caller(reader, writer)), context=self._trial.copy())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, variable: str, caller: _Caller) -> None:
        # Connections are kept alive, since under "Connection: close" Node's fetch takes a cut reply for a whole one.
        try:
            while isinstance(request := await caller.next_event(), h11.Request):
                if (url := self._route(variable, request)) is None:
                    said = h11.Data(data=f"EntroPy's gateway serves only the address in {variable}.".encode())
                    return await caller.send(h11.Response(status_code=403, headers=[]), said, h11.EndOfMessage())
                await self._forward(variable, caller, request, url)
                if not caller.goes_on():
                    break
        except (h11.ProtocolError, httpx.HTTPError, ConnectionError, asyncio.CancelledError):
            pass  # one side broke off, so we hang up: the program sees a cut just as it would have without us
        except BaseException as error:
            self._failure = self._failure or error
            if self._program is not None:
                self._program.cancel()

    def _route(self, variable: str, request: h11.Request) -> httpx.URL | None:
        """Where a request goes, or ``None`` if it was meant for another host."""
        base, path = self._upstreams[variable].value, request.target.partition(b"#")[0]
        host = dict(request.headers).get(b"host", b"").partition(b":")[0]
        if host not in (b"127.0.0.1", b"localhost") or not path.startswith(b"/"):
            return None
        # The Vercel AI SDK adds /v1 to this one address, and so does not add it to ours.
        if base.rstrip("/") == _ANTHROPIC and path.startswith(b"/messages"):
            path = b"/v1" + path
        return httpx.URL(base).copy_with(userinfo=b"", raw_path=path)

    async def _forward(self, variable: str, caller: _Caller, asked: h11.Request, url: httpx.URL) -> None:
        self.used.add(variable)
        self.headers.update(value.decode("latin-1") for _, value in asked.headers)
        upgrade = [(b"connection", b"Upgrade"), (b"upgrade", b"websocket")]
        wants_socket = dict(asked.headers).get(b"upgrade", b"").lower() == b"websocket"
        request = httpx.Request(
            asked.method.decode("ascii"),
            url,
            content=await caller.body(),
            headers=_passed_on(asked.headers) + (upgrade if wants_socket else []),
            extensions={"timeout": httpx.Timeout(None, connect=_CONNECT_SECONDS).as_dict()},
        )
        watching = asyncio.create_task(caller.cancel_on_hang_up(cast(Any, asyncio.current_task())))
        try:
            async with aclosing(await self._clients[variable].send(request, stream=True)) as response:
                headers = self._reply_headers(variable, response)
                if response.status_code == 101:
                    self.doubts.add(f"The program opened a WebSocket to {variable}. Have it use HTTP")
                    watching.cancel()
                    await asyncio.wait([watching])
                    await caller.send(h11.InformationalResponse(status_code=101, headers=headers + upgrade))
                    return await caller.tunnel(response.extensions["network_stream"])
                await caller.send(h11.Response(status_code=response.status_code, headers=headers))
                async for piece in response.aiter_bytes():
                    await caller.send(h11.Data(data=piece))
        finally:
            watching.cancel()
        await caller.send(h11.EndOfMessage())
        await asyncio.wait([watching])

    def _reply_headers(self, variable: str, response: httpx.Response) -> _Headers:
        """A redirect is left to the program, which has its own rule for following one and for where its key goes."""
        headers = [header for header in _passed_on(response.headers.raw) if header[0].lower() != b"content-encoding"]
        asked, moved = response.request, response.next_request
        if asked.method == "HEAD" and "content-length" in response.headers:
            headers.append((b"content-length", response.headers["content-length"].encode()))
        if moved is not None and (moved.url.scheme, moved.url.netloc) == (asked.url.scheme, asked.url.netloc):
            return [*headers, (b"location", self._local(variable, str(moved.url)).encode())]
        if moved is not None and moved.method == "POST":
            self.doubts.add(f"{variable} redirects its calls to {moved.url.host}. Set it to the address there")
        return headers + [header for header in response.headers.raw if header[0].lower() == b"location"]


def _passed_on(headers: Iterable[tuple[bytes, bytes]]) -> _Headers:
    return [(name, value) for name, value in headers if name.lower() not in _NOT_PASSED_ON]


def new_client(upstream: Upstream) -> httpx.AsyncClient:
    """A client that goes by the program's settings, and not by this process's."""
    verify, limits = _trusting(upstream.certificates), httpx.Limits(max_connections=None)
    try:
        return httpx.AsyncClient(verify=verify, limits=limits, proxy=upstream.proxy, trust_env=False)
    except (ValueError, ImportError, httpx.InvalidURL):
        raise UsageError("ENTROPY_PROXY is not an http or https URL. Set it to one, or unset it.") from None


@cache
def _trusting(certificates: tuple[Path, ...]) -> ssl.SSLContext:
    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    for path in certificates:
        with suppress(OSError):  # the program's own client may ignore it as well
            context.load_verify_locations(**{"capath" if path.is_dir() else "cafile": str(path)})
    return context
