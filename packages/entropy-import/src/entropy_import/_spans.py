"""Spans from OTLP JSON, from the OpenTelemetry SDK's own JSON, and from Phoenix."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

Attributes = dict[str, Any]

_HIDDEN = "__REDACTED__"  # what OpenInference records in place of content that it was told to hide
_KIND_NAMES = ("gen_ai.operation.name", "llm.request.type", "openinference.span.kind", "langfuse.observation.type")
_KINDS = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "completion", "llm", "generation"), "model"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "agent"), "agent"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("chain", "span"), "chain"),
    **dict.fromkeys(("guardrail", "retriever", "reranker", "embedding", "embeddings"), "aside"),
    "evaluator": "evaluator",
}


@dataclass
class Event:
    name: str
    at: int
    attributes: Attributes


@dataclass(eq=False, repr=False)
class Span:
    """Times are in nanoseconds. ``error`` is the status's message if the span failed."""

    trace: str
    id: str
    parent_id: str | None = None
    name: str = ""
    start: int = 0
    end: int = 0
    attributes: Attributes = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    error: str | None = None
    children: list["Span"] = field(default_factory=list)
    parent: "Span | None" = None

    @cached_property
    def kind(self) -> str | None:
        """One of the values of ``_KINDS``, whichever convention the span follows."""
        if "evaluator_name" in self.attributes:  # pydantic-evals
            return "evaluator"
        if "gcp.vertex.agent.llm_request" in self.attributes and self.name == "call_llm":  # ADK names no operation
            return "model"
        if "._prepare_chat" in self.name:  # LlamaIndex's instrumentor takes this helper for a call
            return None
        return _KINDS.get(str(self.get(*_KIND_NAMES)).lower())

    @property
    def latency_ms(self) -> float | None:
        known = self.start and self.end >= self.start and not self.attributes.get("entropy.time_estimated")
        return (self.end - self.start) / 1e6 if known else None

    def get(self, *names: str) -> Any:
        """The first of these attributes that was recorded."""
        return next((value for name in names if (value := self.attributes.get(name)) not in (None, _HIDDEN)), None)

    def walk(self, *skipped: str) -> list["Span"]:
        """This span and all beneath it, outermost first, without those of the skipped kinds and what they hold."""
        found = [self]
        for span in found:
            found += [child for child in span.children if child.kind not in skipped]
        return found

    def lineage(self) -> list["Span"]:
        """The spans from the root of the trace down to this one."""
        found = [self]
        while found[-1].parent is not None:
            found.append(found[-1].parent)
        return found[::-1]


def as_traces(given: Iterable[Span]) -> list[Span]:
    """One root for each trace, with its spans beneath it. A span that was sent twice counts once."""
    spans = {(span.trace, span.id): span for span in given}
    roots: dict[str, Span] = {}
    for span in sorted(spans.values(), key=lambda span: span.start):
        root = roots.setdefault(span.trace, Span(span.trace, "", start=span.start))
        root.end = max(root.end, span.end)
        parent = spans.get((span.trace, span.parent_id or ""))
        span.parent = root if parent is None or parent is span else parent
        span.parent.children.append(span)
    return list(roots.values())


def nanoseconds(time: str | float | None) -> int:
    """From ISO 8601, which is UTC if it names no zone, or from milliseconds as pandas writes them."""
    if not isinstance(time, str):
        return round((time or 0) * 1000) * 1000
    moment = datetime.fromisoformat(time)
    return nanoseconds(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def read_spans(document: Any) -> Iterator[Span]:
    if isinstance(document, list):
        yield from (span for item in document for span in read_spans(item))
    elif isinstance(document, dict) and ("context.span_id" in document or "span_id" in _part(document, "context")):
        yield _flat_span(dict(_flattened(document)), document.get("events") or [])
    elif isinstance(document, dict):
        for resource in document.get("resourceSpans") or document.get("batches") or ():
            for scope in resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans") or ():
                yield from map(_otlp_span, scope.get("spans") or ())
        yield from read_spans([document[key] for key in ("data", "spans", "trace") if key in document])


def _part(document: dict[str, Any], key: str) -> dict[str, Any]:
    return document[key] if isinstance(document.get(key), dict) else {}


def _flattened(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Phoenix nests the attributes that OpenInference names with dots."""
    if isinstance(value, dict) or (isinstance(value, list) and name.startswith("attributes.llm.")):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(item, f"{name}.{key}" if name else str(key))
    elif value is not None:
        yield name, value


def _flat_span(span: dict[str, Any], events: list[Any]) -> Span:
    attributes = {name.removeprefix("attributes."): span[name] for name in span if name.startswith("attributes.")}
    failed = span.get("status_code", span.get("status.status_code")) == "ERROR"
    return Span(
        span["context.trace_id"],
        span["context.span_id"],
        span.get("parent_id"),
        span.get("name", ""),
        nanoseconds(span.get("start_time")),
        nanoseconds(span.get("end_time")),
        {"openinference.span.kind": span.get("span_kind")} | attributes,
        [Event(event["name"], nanoseconds(event.get("timestamp")), _part(event, "attributes")) for event in events],
        span.get("status_message", span.get("status.description", "")) if failed else None,
    )


def _otlp_span(span: dict[str, Any]) -> Span:
    status = span.get("status") or {}
    return Span(
        span["traceId"],
        span["spanId"],
        span.get("parentSpanId"),
        span.get("name", ""),
        int(span.get("startTimeUnixNano", 0)),
        int(span.get("endTimeUnixNano", 0)),
        _attributes(span.get("attributes")),
        [
            Event(event.get("name", ""), int(event.get("timeUnixNano", 0)), _attributes(event.get("attributes")))
            for event in span.get("events") or ()
        ],
        status.get("message", "") if status.get("code") in (2, "STATUS_CODE_ERROR") else None,
    )


def _attributes(pairs: list[Any] | None) -> Attributes:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(wrapped: dict[str, Any]) -> Any:
    kind, value = next(iter(wrapped.items()), (None, None))
    if kind == "arrayValue":
        return [_value(item) for item in wrapped[kind].get("values") or ()]
    if kind == "kvlistValue":
        return _attributes(wrapped[kind].get("values"))
    return int(wrapped[kind]) if kind == "intValue" else value
