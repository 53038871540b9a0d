"""What spans say of an agent's calls, by OpenTelemetry's GenAI conventions."""

import json
import re
from contextlib import suppress
from typing import Any

from entropy import LLMCall, Message, ToolCall
from entropy.sdk import Event, as_text
from entropy.tools import PromptMessage, read_messages

from ._spans import Attributes, Span

_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")
_NUMBERED = re.compile(r"gen_ai\.(prompt|completion)\.(\d+)\.(?:tool_calls\.(\d+)\.)?(\w+)")


def operation(span: Span) -> str | None:
    """``"chat"`` for any call to a model, or else the span's own GenAI operation."""
    named = span.attributes.get("gen_ai.operation.name") or span.attributes.get("llm.request.type")
    return "chat" if named in _MODEL_OPERATIONS or named == "completion" else named


def said(span: Span, side: str) -> tuple[PromptMessage, ...]:
    """A span's ``"input"`` or ``"output"`` messages, if they were recorded."""
    for attributes in (span.attributes, *(event.attributes for event in span.events)):
        if isinstance(messages := _parsed(attributes.get(f"gen_ai.{side}.messages")), list):
            return read_messages(messages)
    return read_messages(_numbered_messages(span.attributes, "prompt" if side == "input" else "completion"))


def _numbered_messages(attributes: Attributes, side: str) -> list[dict[str, Any]]:
    """The earlier convention, with attributes such as ``gen_ai.prompt.0.content``."""
    messages: dict[int, dict[str, Any]] = {}
    for name, value in attributes.items():
        if (found := _NUMBERED.fullmatch(name)) and found[1] == side:
            message = messages.setdefault(int(found[2]), {"tool_calls": {}})
            (message if found[3] is None else message["tool_calls"].setdefault(found[3], {}))[found[4]] = value
    return [message | {"tool_calls": [*message["tool_calls"].values()]} for _, message in sorted(messages.items())]


def _parsed(value: Any) -> Any:
    """Structured values are JSON text where an exporter has no other way to hold them."""
    with suppress(TypeError, ValueError):
        return json.loads(value)
    return value


def events_of(spans: list[Span]) -> list[Event]:
    """The model calls, tool calls and messages of one trial, in order."""
    models = _model_spans(spans)
    tools = [span for span in spans if operation(span) == "execute_tool"]
    ran = {span.attributes.get("gen_ai.tool.call.id") for span in tools}
    replies = [said(span, "output") for span in models]
    timed: list[tuple[int, Event]] = []
    for step, span in enumerate(models):
        timed.append((_order(span.attributes, span.start), _llm_call(span, replies[step])))
        # With no span of its own, a tool call is known from the reply that asked for it and the next request.
        for call in (call for message in replies[step][:1] for call in message.tool_calls):
            if call.id not in ran and None not in ran and not (tools and call.id is None):
                later = (a for other in models[step + 1 :] for m in said(other, "input")[::-1] for a in m.tool_answers)
                result = next((a.result for a in later if a.id == call.id and a.name in (None, call.name)), None)
                timed.append(
                    (
                        span.start,
                        ToolCall(name=call.name, arguments=call.arguments, result=result, id=call.id, step=step),
                    )
                )
    timed += [(_order(span.attributes, span.start), _tool_call(span, models, replies)) for span in tools]
    for event in (event for span in spans for event in span.events if event.name == "entropy.message"):
        fields = {name: event.attributes[f"entropy.message.{name}"] for name in ("sender", "recipient", "kind")}
        text = as_text(event.attributes.get("entropy.message.text"))
        message = Message(**fields, text=text, **_place(event.attributes, step=None))
        timed.append((_order(event.attributes, event.at), message))
    return [event for _, event in sorted(timed, key=lambda pair: pair[0])]


def _order(attributes: Attributes, time: int) -> int:
    return int(attributes.get("entropy.position", time))


def _model_spans(spans: list[Span]) -> list[Span]:
    """A framework and its SDK may each make a span for one call. The inner one stands for it."""
    models = []
    for span in spans:
        if operation(span) == "chat":
            inner = _calls_within(span)
            if len(inner) == 1:
                inner[0].attributes = span.attributes | inner[0].attributes
            if not inner:
                models.append(span)
    return sorted(models, key=lambda span: _order(span.attributes, span.start))


def _calls_within(span: Span) -> list[Span]:
    """The nearest model calls beneath a span, leaving out those of its tools and inner agents."""
    found, queue = [], list(span.children)
    for child in queue:
        if operation(child) == "chat":
            found.append(child)
        elif operation(child) is None:
            queue += child.children
    return found


def _llm_call(span: Span, reply: tuple[PromptMessage, ...]) -> LLMCall:
    get, prompt = span.attributes.get, said(span, "input")
    lines = [f"{m.role}: {m.text or ' '.join(as_text(a.result) for a in m.tool_answers)}" for m in prompt]
    if "entropy.turn" in span.attributes:  # our own export holds the whole prompt as one message
        lines = [message.text for message in prompt]
    return LLMCall(
        model=get("gen_ai.request.model") or get("gen_ai.response.model") or "",
        response_model=get("gen_ai.response.model"),
        input_text="\n".join(lines),
        output_text="".join(message.text for message in reply[:1]),
        input_tokens=get("gen_ai.usage.input_tokens", get("gen_ai.usage.prompt_tokens")),
        output_tokens=get("gen_ai.usage.output_tokens", get("gen_ai.usage.completion_tokens")),
        cached_tokens=get("gen_ai.usage.cache_read.input_tokens"),
        cache_write_tokens=get(
            "gen_ai.usage.cache_write.input_tokens", get("gen_ai.usage.cache_creation.input_tokens")
        ),
        **_of_call(span),
        **_place(span.attributes),
    )


def _tool_call(span: Span, models: list[Span], replies: list[tuple[PromptMessage, ...]]) -> ToolCall:
    get, ours = span.attributes.get, "entropy.turn" in span.attributes
    id = get("gen_ai.tool.call.id")
    earlier = [step for step, model in enumerate(models) if model.start <= span.start and not ours]
    asked = [(step, call) for step in earlier for m in replies[step] for call in m.tool_calls]
    step, call = next(((s, call) for s, call in reversed(asked) if call.id == id), (max(earlier, default=None), None))
    arguments = _parsed(get("gen_ai.tool.call.arguments", call.arguments if call and id else {}))
    return ToolCall(
        name=get("gen_ai.tool.name") or span.name.removeprefix("execute_tool "),
        arguments=arguments if isinstance(arguments, dict) else {"input": arguments},
        result=get("gen_ai.tool.call.result"),
        id=id,
        **_of_call(span),
        **_place(span.attributes, step=step),
    )


def _of_call(span: Span) -> dict[str, Any]:
    kind = span.attributes.get("error.type")
    return {
        "agent": span.attributes.get("gen_ai.agent.name"),
        "error": span.error or kind or (None if span.error is None else "Error"),
        "latency_ms": span.latency_ms,
        "started_at": span.start / 1e9,
    }


def _place(attributes: Attributes, **defaults: Any) -> dict[str, Any]:
    """Where in the run an event stands, which only our own export says."""
    defaults |= {"turn": 0, "branch": ()}
    return {name: attributes.get(f"entropy.{name}", default) for name, default in defaults.items()}
