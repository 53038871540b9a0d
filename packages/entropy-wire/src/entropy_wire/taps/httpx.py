"""The tap for httpx and httpx2, which have the same insides.

It sits above the transport, so that it sees any transport, and leaves the ones that OpenTelemetry and respx patch.
"""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import cache, wraps
from typing import Any, Literal

from entropy_core.intercepting.interceptors import ModelReply
from entropy_core.intercepting.waiting import AWAITING, BLOCKING, Awaiting, run_now

from ..calls.call import WireCall
from ..sending.catching import catch, may_call_a_model
from .credentials import note_credentials
from .patch import Patch


def patches(httpx: Any) -> list[Patch]:
    def tap(send: Any) -> Any:
        @wraps(send)
        def tapped(client: Any, request: Any) -> Any:
            url = request.url
            note_credentials(str(url), request.headers.raw)
            if may_call_a_model(request.method, url.path) and (caught := catch(_origin(url), url.path, request.read())):
                return run_now(caught.through(_Link(httpx, BLOCKING, send, client, request)))
            return send(client, request)

        return tapped

    def tap_async(send: Any) -> Any:
        @wraps(send)
        async def tapped(client: Any, request: Any) -> Any:
            url = request.url
            note_credentials(str(url), request.headers.raw)
            if may_call_a_model(request.method, url.path) and (
                caught := catch(_origin(url), url.path, await request.aread())
            ):
                return await caught.through(_Link(httpx, AWAITING, send, client, request))
            return await send(client, request)

        return tapped

    return [
        Patch(httpx.Client, "_send_single_request", tap),
        Patch(httpx.AsyncClient, "_send_single_request", tap_async),
    ]


def _origin(url: Any) -> str:
    return f"{url.scheme}://{url.netloc.decode('ascii')}"


class _Link:
    response: Any = None

    def __init__(self, httpx: Any, waits: Awaiting, send: Any, client: Any, request: Any) -> None:
        self._httpx, self.waits, self._send, self._client, self._request = httpx, waits, send, client, request
        self._error: BaseException | None = None

    @property
    def mocked(self) -> bool:
        """A mock stands in for the transport, or for what the usual transport calls."""
        httpx, transport = self._httpx, self._client._transport_for_url(self._request.url)
        if not isinstance(transport, httpx.HTTPTransport | httpx.AsyncHTTPTransport):
            return isinstance(transport, httpx.MockTransport) or type(transport).__module__.startswith("respx")
        if self.response is not None:
            return "network_stream" not in self.response.extensions
        return self._error is not None and not type(self._error.__cause__).__module__.startswith("httpcore")

    async def send(self) -> tuple[int, Mapping[str, str]]:
        self.response = None
        sent = self._send(self._client, self._request)
        self.response = sent if self.waits is BLOCKING else await sent
        return self.response.status_code, self.response.headers

    async def read(self) -> bytes:
        response = self.response
        try:
            body: bytes = response.read() if self.waits is BLOCKING else await response.aread()
        except BaseException:
            response.close() if self.waits is BLOCKING else await response.aclose()
            raise
        return body

    def follow(self, call: WireCall) -> None:
        response = self.response
        if response.is_closed:  # a mock's reply, which has been read already
            call.pieces.append(response.content)
            return call.end_stream(whole=True)
        if encoding := response.headers.get("content-encoding"):
            call.decode = lambda raw: self._decoded(raw, encoding)
        response.stream = _streams(self._httpx)[0](response.stream, call)

    async def serve(self, reply: ModelReply) -> None:
        headers = {**reply.headers, "content-type": reply.content_type}
        stream = _streams(self._httpx)[1](reply, self._request)
        self.response = self._httpx.Response(reply.status, headers=headers, stream=stream, request=self._request)
        self.response.elapsed = timedelta()

    def forbid_retry(self) -> None:
        self.response.headers["x-should-retry"] = "false"

    def failure(self, error: BaseException) -> Literal["dropped", "timeout"] | None:
        httpx, self._error = self._httpx, error
        if isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError | httpx.ConnectTimeout):
            return "dropped"
        return "timeout" if isinstance(error, httpx.TimeoutException) else None

    def _decoded(self, raw: bytes, encoding: str) -> bytes:
        with suppress(self._httpx.DecodingError):
            return bytes(self._httpx.Response(200, headers={"content-encoding": encoding}, content=raw).content)
        return b""


class Followed:
    """A stream whose pieces also go to the call."""

    def __init__(self, inner: Any, call: WireCall) -> None:
        self._inner, self._call = inner, call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def __iter__(self) -> Iterator[bytes]:
        try:
            for piece in self._inner:
                self._call.pieces.append(piece)
                yield piece
        except Exception as error:
            self._call.end_stream(broken=error)
            raise
        self._call.end_stream(whole=True)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for piece in self._inner:
                self._call.pieces.append(piece)
                yield piece
        except Exception as error:
            self._call.end_stream(broken=error)
            raise
        self._call.end_stream(whole=True)

    def close(self) -> None:
        try:
            self._inner.close()
        finally:
            self._call.end_stream()

    async def aclose(self) -> None:
        try:
            await self._inner.aclose()
        finally:
            self._call.end_stream()


class _Served:
    dropped: type[Any]

    def __init__(self, reply: ModelReply, request: Any) -> None:
        self._reply, self._request = reply, request

    def __iter__(self) -> Iterator[bytes]:
        yield self._reply.body
        if self._reply.cut:
            raise self.dropped("peer closed connection without sending complete message body", request=self._request)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self:
            yield piece


@cache
def _streams(httpx: Any) -> tuple[type[Any], type[Any]]:
    """Our streams, as subclasses of this library's own, which it checks for."""
    bases = httpx.SyncByteStream, httpx.AsyncByteStream
    followed = type("FollowedStream", (Followed, *bases), {})
    return followed, type("ServedStream", (_Served, *bases), {"dropped": httpx.RemoteProtocolError})
