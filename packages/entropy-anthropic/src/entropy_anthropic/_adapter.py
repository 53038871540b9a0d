"""Input in, answer out. A client keeps no history and runs no tools, so both are done here."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from entropy import AdapterError, BaseAdapter, Trace, UsageError, as_text, has_base, require_whole

from ._recorder import ask, text_of

_OURS = {"messages", "stream", "tools"}
_CONNECTION = {"extra_headers", "extra_query", "timeout", "container", "workspace_id"}
_OUTAGES = {"api_error", "overloaded_error", "rate_limit_error", "timeout_error"}
_BLOCKS = {"text", "image", "document", "search_result"}


class AnthropicAdapter(BaseAdapter):
    """An Anthropic client, sync or async, as an agent.

    ``tools`` are Python functions, which are run for the model until it answers or has been called ``max_model_calls``
    times in one turn. ``request`` holds further arguments of ``messages.create``; a case's context overrides them.
    """

    isolated = True
    conversational = True

    def __init__(
        self,
        client: Any,
        *,
        model: str = "claude-sonnet-4-20250514",
        system: str | list[dict[str, Any]] | None = None,
        max_tokens: int = 1024,
        tools: Iterable[Any] | None = None,
        max_model_calls: int = 25,
        name: str | None = None,
        **request: Any,
    ) -> None:
        if not has_base(client, "anthropic", "SyncAPIClient", "AsyncAPIClient"):
            raise UsageError(
                f"from_anthropic takes a client such as Anthropic() or AsyncAnthropic(), not a {type(client).__name__}."
            )
        max_tokens = require_whole("max_tokens", max_tokens, 1)
        max_model_calls = require_whole("max_model_calls", max_model_calls, 1)
        from ._tools import Toolbox

        super().__init__(name or "anthropic")
        self._agent, self._max_model_calls, self._toolbox = client, max_model_calls, Toolbox(tools)
        self._parameters = set(inspect.signature(client.messages.create).parameters) - _OURS
        self._check(request, "The option")
        self._request = {"model": model, "system": system, "max_tokens": max_tokens, **request}

    def fingerprint(self) -> Mapping[str, Any]:
        settings = {name: value for name, value in self._request.items() if name not in _CONNECTION}
        return {
            "prompt": settings.pop("system"),
            "model": settings.pop("model"),
            "tools": self._toolbox.fingerprint(),
            "settings": {**settings, "max_model_calls": self._max_model_calls},
        }

    def classify_error(self, exc: BaseException) -> Literal["provider"] | None:
        # An outage that begins after a stream has started comes as an event, under the status 200.
        if has_base(exc, "anthropic", "APIStatusError") and getattr(exc, "status_code", None) == 200:
            body = getattr(exc, "body", None)
            error = body.get("error") if isinstance(body, dict) else None
            return "provider" if isinstance(error, dict) and error.get("type") in _OUTAGES else None
        return None

    async def _invoke(self, input_text: Any, /, **context: Any) -> Trace:
        self._check(context, "The context's key")
        request = {name: value for name, value in (self._request | context).items() if value is not None}
        if self._toolbox.definitions:
            request["tools"] = self._toolbox.definitions
        builder = self._create_builder(model=request["model"])
        messages = request["messages"] = builder.conversation.state.setdefault("messages", [])
        messages += _messages(input_text)

        for _ in range(self._max_model_calls):
            reply = await ask(self._agent, request, builder)
            if reply.content:  # the API refuses a history with an empty message
                messages.append({"role": "assistant", "content": reply.content})
            uses = [block for block in reply.content if block.type == "tool_use"]
            if uses and reply.stop_reason == "max_tokens":
                raise AdapterError(
                    f"The model's call of {uses[-1].name} was cut off at max_tokens={request['max_tokens']}. Raise it."
                )
            if uses and reply.stop_reason != "refusal":
                messages.append({"role": "user", "content": [await self._toolbox.run(use, builder) for use in uses]})
            elif reply.stop_reason != "pause_turn":
                builder.output = text_of(reply)
                builder.metadata["stop_reason"] = reply.stop_reason
                return builder.build()
        raise AdapterError(f"No answer after max_model_calls={self._max_model_calls} calls. Raise it if need be.")

    def _check(self, arguments: Mapping[str, Any], what: str) -> None:
        if unknown := [name for name in arguments if name not in self._parameters]:
            raise UsageError(
                f"{what} {unknown[0]!r} cannot reach the model. Use an argument of messages.create "
                f"({', '.join(sorted(self._parameters))}); other fields of the request go in extra_body."
            )


def _messages(input: Any) -> list[Any]:
    """Messages as they are, content blocks as one message, and anything else as its text."""
    items = input if isinstance(input, list) else [input]
    if items and all(isinstance(item, dict) for item in items):
        if all("role" in item and "content" in item for item in items):
            return copy.deepcopy(items)
        if isinstance(input, list) and all(as_text(item.get("type")) in _BLOCKS for item in items):
            return [{"role": "user", "content": copy.deepcopy(items)}]
    if not (text := as_text(input)):
        raise UsageError("The input is empty, so the model would be asked nothing. Give text or a list of messages.")
    return [{"role": "user", "content": text}]
