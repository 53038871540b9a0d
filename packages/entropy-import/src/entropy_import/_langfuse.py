"""Langfuse's traces, observations and scores, as spans with the attributes that its own SDK sends."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ._spans import Attributes, Event, Span, nanoseconds

Row = dict[str, Any]
"""Its keys have no case or underscores, since the API writes ``traceId`` and an export ``trace_id``."""

SCORE = "langfuse.score"
TRACE = "trace"  # the id of the span that stands for the trace itself


def read_rows(document: Any) -> Iterator[tuple[str, Row]]:
    """Each trace, observation and score in a download, an export or a reply of the API, with which it is."""
    if isinstance(document, list):
        yield from (row for item in document for row in read_rows(item))
    elif isinstance(document, dict):
        row = {key.replace("_", "").lower(): value for key, value in document.items()}
        if row.keys() >= {"id", "traceid", "type", "starttime"}:
            yield "observation", row
        elif row.keys() >= {"name", "source"} and row.keys() & {"value", "stringvalue"}:
            yield "score", row
        elif row.keys() >= {"id", "timestamp"} and (row.keys() >= {"input", "output"} or "observations" in row):
            yield TRACE, row
        yield from read_rows([row[key] for key in ("data", "trace", "traces", "observations", "scores") if key in row])


def as_spans(rows: list[tuple[str, Row]]) -> Iterable[Span]:
    merged: dict[tuple[str, str], Row] = {}
    for kind, row in rows:  # a download lists each observation twice, and once without its content
        if kind != "score":
            key = (row["id"], TRACE) if kind == TRACE else (row["traceid"], row["id"])
            merged.setdefault(key, {}).update({name: row[name] for name in row if row[name] not in (None, "", "{}")})
    spans = {key: _span(*key, row) for key, row in merged.items()}
    firsts = {trace: span for (trace, _), span in reversed(spans.items())}
    for score in (row for kind, row in rows if kind == "score"):
        subject = score.get("subject") or {}
        trace = score.get("traceid") or subject.get("traceId") or subject.get("trace_id") or subject.get("id", "")
        scored = score.get("observationid") or subject.get("id", "")
        if span := spans.get((trace, scored)) or spans.get((trace, TRACE)) or firsts.get(trace):
            # The number of a category is only its place in a list.
            is_number = score.get("datatype", "NUMERIC") in ("NUMERIC", "BOOLEAN")
            value = score.get("value") if is_number else score.get("stringvalue", score.get("value"))
            about = {"name": score["name"], "value": value, "comment": score.get("comment")}
            span.events.append(Event(SCORE, nanoseconds(score.get("timestamp")), about))
    return spans.values()


def _span(trace: str, id: str, row: Row) -> Span:
    start, end = nanoseconds(row.get("starttime", row.get("timestamp"))), nanoseconds(row.get("endtime"))
    metadata = _object(row.get("metadata")) if id != TRACE else {}  # a trace's is a copy of one observation's
    usage = _object(row.get("usage"))
    stated = {
        "type": row.get("type", "span"),
        "input": _unquoted(row.get("input")),
        "output": _unquoted(row.get("output")),
        "model.name": row.get("model", row.get("providedmodelname")),
        "usage_details": row.get("usagedetails") or (usage if usage.get("unit") in (None, "TOKENS") else None),
        # A total of 0 with no details is a model whose price Langfuse does not know.
        "cost_details": row.get("costdetails")
        or {"total": row.get("totalcost", row.get("calculatedtotalcost")) or None},
    }
    attributes = _object(metadata.get("attributes")) | {"session.id": row.get("sessionid")}
    attributes |= {f"langfuse.observation.{name}": value for name, value in stated.items()}
    if id == TRACE and row.get("latency"):
        end = start + round(row["latency"] * 1e9)
    error = row.get("statusmessage", "") if row.get("level") == "ERROR" else None
    known = {name: value for name, value in attributes.items() if value is not None}
    return Span(trace, id, row.get("parentobservationid", TRACE), row.get("name", ""), start, end, known, [], error)


def _unquoted(value: Any) -> Any:
    """Text may be stored as JSON, and a download encodes that once more."""
    with suppress(ValueError):
        while isinstance(value, str) and value.startswith('"'):
            value = json.loads(value)
    return value


def _object(value: Any) -> dict[str, Any]:
    with suppress(TypeError, ValueError):
        value = json.loads(_unquoted(value))
    return value if isinstance(value, dict) else {}


def usage_attributes(span: Span) -> Attributes:
    """Langfuse's counts and cost, under the names of the GenAI conventions."""
    details = _object(span.get("langfuse.observation.usage_details"))
    counts = {name: count for name, count in details.items() if isinstance(count, int)}
    read = [counts[name] for name in counts if "input" in name or name == "prompt_tokens"]
    written = [counts[name] for name in counts if "output" in name or name == "completion_tokens"]
    # Cached and reasoning tokens are beside the plain counts, but some senders put them inside too. The total tells.
    if "input" in counts and "output" in counts and counts["input"] + counts["output"] == counts.get("total"):
        read, written = [counts["input"]], [counts["output"]]
    found = {"cost": _object(span.get("langfuse.observation.cost_details")).get("total")}
    if any(read + written):
        found["input_tokens"], found["output_tokens"] = (sum(side) if side else None for side in (read, written))
        found["cache_read.input_tokens"] = next((counts[n] for n in counts if "cache_read" in n or "cached" in n), None)
    return {f"gen_ai.usage.{name}": value for name, value in found.items() if value is not None}
