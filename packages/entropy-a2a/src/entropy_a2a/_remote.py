"""Fetch an agent's card, send it requests, and say whose fault it is if one fails."""

import asyncio
from collections.abc import Mapping
from itertools import count
from typing import Any

import httpx
from a2a.client import Client, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from google.protobuf.json_format import ParseError

from entropy_core.sdk import ErrorKind, Redactor, RunError, TraceBuilder, UsageError, backoff, printable

_BINDINGS = ["JSONRPC", "HTTP+JSON"]
_CONNECT_SECONDS = 10.0
_PATIENCE_SECONDS = 120.0


class RequestFailed(Exception):
    """A request that got no good reply. Its message holds no part of the URL but the host."""

    def __init__(self, message: str, kind: ErrorKind, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.kind, self.headers = kind, headers  # for their Retry-After


class Remote:
    """An agent's card, and the headers to send it."""

    def __init__(self, agent: str | AgentCard, headers: Mapping[str, str]) -> None:
        if not isinstance(agent, str | AgentCard):
            raise UsageError(f"from_a2a takes a URL or an a2a.types.AgentCard, not a {type(agent).__name__}.")
        if not isinstance(headers, Mapping) or not all(map(_is_header_value, headers.values())):
            raise UsageError("headers= takes a dict whose values are each one line of ASCII text. Is a variable unset?")
        self.headers, self.certificates = dict(headers), httpx.create_ssl_context()
        self.card = self._fetch(agent) if isinstance(agent, str) else agent
        urls = [one.url for one in self.card.supported_interfaces if one.protocol_binding in _BINDINGS]
        if not urls:
            raise UsageError(f"The agent's card has no address for {' or '.join(_BINDINGS)}. Serve one of those.")
        origins = {_origin(url) for url in urls}
        if headers and isinstance(agent, str) and (others := origins - {_origin(agent)}):
            raise UsageError(
                f"The card at {_origin(agent)} sends requests to {min(others)}, which would get your headers. "
                "If that is right, give that address, or pass the AgentCard itself."
            )

    def _fetch(self, address: str) -> AgentCard:
        origin, url = _origin(address), httpx.URL(address)
        if not url.path.endswith(".json"):
            url = url.copy_with(path=url.path.rstrip("/") + AGENT_CARD_WELL_KNOWN_PATH)
        Redactor.add_request(address, self.headers.items())
        try:
            reply = httpx.get(url, headers=self.headers, timeout=_CONNECT_SECONDS, verify=self.certificates)
            if reply.is_success:
                return parse_agent_card(reply.json())
            cause = f"HTTP {reply.status_code}"
        except httpx.HTTPError as error:
            cause = printable(str(error) or type(error).__name__)
        except (ValueError, ParseError):
            cause = "the reply is not a card"
        raise UsageError(
            f"{origin} gave no agent card ({cause}). Check that the agent is running and that headers= has any key it "
            f"needs. If its card is not at {AGENT_CARD_WELL_KNOWN_PATH}, give the card's own URL."
        )


class Connection(httpx.AsyncClient):
    """One trial's HTTP client, with its own cookies. It waits out a 429, and sends nothing else again."""

    builder: TraceBuilder  # of the turn in progress
    accepted = False  # whether the agent has been given this turn's message

    def __init__(self, remote: Remote) -> None:
        super().__init__(
            headers=remote.headers,
            verify=remote.certificates,
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),  # the trial's timeout limits the rest
            limits=httpx.Limits(max_keepalive_connections=0),  # one that the server has closed would fail a turn
        )
        config = ClientConfig(httpx_client=self, supported_protocol_bindings=_BINDINGS)
        self.a2a: Client = ClientFactory(config).create(remote.card)

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        Redactor.add_request(str(request.url), request.headers.items())  # with wire=False, no tap does
        tries, waited = count(), 0.0
        while True:
            try:
                return await self._try(request, options)
            except RequestFailed as error:
                pause = backoff(RunError.from_exception(error, error.kind), next(tries))
                if pause is None or not self.builder.retries or (waited := waited + pause + 0.05) > _PATIENCE_SECONDS:
                    raise
            with self.builder.waiting():
                await asyncio.sleep(pause + 0.05)

    async def _try(self, request: httpx.Request, options: dict[str, Any]) -> httpx.Response:
        # Once the agent has the message, a second trial in this one's place would be a second chance.
        refused: ErrorKind = "agent" if self.accepted else "access"
        origin = _origin(str(request.url))
        try:
            response = await super().send(request, **options)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise RequestFailed(f"{origin}, which the card names, could not be reached: {error!r}", refused) from None
        if response.is_success:
            self.accepted = True
            return response
        status, said = response.status_code, printable((await response.aread()).decode(errors="replace"), 500)
        kind = refused if status in (401, 403, 407) or response.is_redirect else "agent"
        message = f"{origin} answered HTTP {status}: {said}".removesuffix(": ")
        raise RequestFailed(message, "provider" if status == 429 else kind, response.headers)


def _is_header_value(value: object) -> bool:
    return isinstance(value, str) and value.isascii() and value.isprintable() and value == value.strip() != ""


def _origin(address: str) -> str:
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise UsageError(
            "The agent's URL, or the one in its card, is not valid. Give one such as http://localhost:9999."
        )
    return f"{url.scheme}://{url.netloc.decode('ascii')}"
