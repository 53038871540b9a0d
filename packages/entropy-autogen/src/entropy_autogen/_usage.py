"""Read the cached tokens, which AutoGen drops, from the OpenAI client's own replies. They matter with the wire off."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from typing import Any


def field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)


def cached_tokens(usage: Any) -> int | None:
    count = field(field(usage, "prompt_tokens_details") or field(usage, "input_tokens_details"), "cached_tokens")
    return count if isinstance(count, int) else None


class Meter:
    """The usage that one request reported."""

    usage: Any = None

    def tokens(self, input_tokens: int | None, output_tokens: int | None, usage: Any = None) -> dict[str, Any]:
        """The keywords for ``finish``: what the provider said if we saw it, and otherwise what AutoGen says."""
        if self.usage is not None:
            input_tokens, output_tokens = field(self.usage, "prompt_tokens"), field(self.usage, "completion_tokens")
        cached = cached_tokens(self.usage or usage)
        return {"input_tokens": input_tokens, "output_tokens": output_tokens, "cached_tokens": cached}

    def watch(self, reply: Any, stream: bool) -> Any:
        if inspect.isawaitable(reply):
            return self._awaited(reply, stream)
        if stream:
            return self._async_chunks(reply) if hasattr(reply, "__aiter__") else self._chunks(reply)
        self.usage = getattr(reply, "usage", None) or self.usage
        return reply

    async def _awaited(self, reply: Awaitable[Any], stream: bool) -> Any:
        return self.watch(await reply, stream)

    def _chunks(self, stream: Any) -> Iterator[Any]:
        with stream:
            for chunk in stream:
                yield self.watch(chunk, False)

    async def _async_chunks(self, stream: Any) -> AsyncIterator[Any]:
        async with stream:
            async for chunk in stream:
                yield self.watch(chunk, False)


class MeteredClient:
    """Wraps an OpenAI client, and passes its chat completions through a meter."""

    def __init__(self, target: Any, meter: Meter) -> None:
        self._target, self._meter = target, meter

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._target, name)
        if name in ("beta", "chat", "completions"):
            return MeteredClient(found, self._meter)
        if name in ("create", "parse"):
            return lambda *args, **kwargs: self._meter.watch(found(*args, **kwargs), kwargs.get("stream") is True)
        return found
