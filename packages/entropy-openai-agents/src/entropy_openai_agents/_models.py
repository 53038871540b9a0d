"""Record each request at the model itself: the SDK has no hook for one that fails or is retried."""

import dataclasses
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from agents import Model, ModelBehaviorError, ModelResponse, ModelSettings

from entropy_core.sdk import PendingLLMCall, has_base, require_attributes

from ._recorder import Recorder, current


class StandIn:
    """Forwards to the object that it wraps, for ``isinstance`` too, except the methods that a subclass defines."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    @classmethod
    def of(cls, inner: Any) -> Any:
        """A stand-in for an object, unless it is one already, or only a name."""
        return inner if inner is None or type(inner) in (cls, str) else cls(inner)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._inner)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return type(self), (self._inner,)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


class RecordedProvider(StandIn):
    def get_model(self, model_name: str | None) -> Any:
        return RecordedModel.of(self._inner.get_model(model_name))


class RecordedModel(StandIn):
    async def get_response(self, **request: Any) -> ModelResponse:
        recorder = current.get()
        assert recorder is not None  # only a trial's runs are given this model
        call = recorder.start_request(model_name(self._inner))
        try:
            response: ModelResponse = await self._inner.get_response(**request)
        except Exception as error:
            _failed(recorder, call, error)
            raise
        recorder.finish_request(call, response.output, response.usage, request["handoffs"])
        return response

    async def stream_response(
        self,
        instructions: str | None,
        input: Any,
        settings: ModelSettings,
        tools: Any,
        schema: Any,
        handoffs: Any,
        *args: Any,
        **kwargs: Any,
    ) -> AsyncIterator[Any]:
        recorder = current.get()
        assert recorder is not None
        if settings.include_usage is None:  # the SDK asks for a stream's usage only at OpenAI's own address
            settings = dataclasses.replace(settings, include_usage=True)
        call, done = recorder.start_request(model_name(self._inner)), []
        try:
            events = self._inner.stream_response(
                instructions, input, settings, tools, schema, handoffs, *args, **kwargs
            )
            async with aclosing(events):
                async for event in events:
                    if event.type == "response.output_text.delta":
                        recorder.emit_text(event.delta)
                    elif event.type == "response.output_item.done":
                        done.append(event.item)
                    elif event.type == "response.completed":
                        recorder.finish_request(call, event.response.output or done, event.response.usage, handoffs)
                    elif event.type in ("response.incomplete", "response.failed") and event.response.usage:
                        recorder.finish_request(call, (), event.response.usage, ())
                    yield event
        except Exception as error:
            _failed(recorder, call, error)
            raise


def _failed(recorder: Recorder, call: PendingLLMCall, error: Exception) -> None:
    if isinstance(error, ModelBehaviorError):
        require_attributes(error, "_terminal_usage")
        if error._terminal_usage is not None:  # a reply that was cut short is still billed
            recorder.finish_request(call, (), error._terminal_usage, ())
    call.fail(error)


def model_name(model: Model) -> str:
    """The name that the provider knows."""
    name = getattr(model, "model", None)
    if not isinstance(name, str):
        return model.__class__.__name__
    return name.split("/", 1)[-1] if has_base(model, "agents", "LitellmModel", "AnyLLMModel") else name
