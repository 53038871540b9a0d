"""Find the runs of an agent in a trace, and what each was asked and answered."""

import re
from typing import Any

from entropy import AgentRun, ToolCall
from entropy.sdk import as_text

from ._errors import error_fields
from ._genai import calls_in
from ._langfuse import SCORE, TRACE
from ._messages import leaves, messages_of, parsed, recorded, reply_of, said
from ._scores import Record, Score
from ._spans import Span
from ._turns import Notes, Turn, newest, question

_ASIDES = ("tool", "aside", "evaluator")  # the model calls in these are not what the agent was asked or answered
# The parameters under which a traced function or a framework takes its one input.
_PARAMETERS = ("args", "kwargs", "input", "inputs", "prompt", "query", "question", "task", "message")
_NAMES = ("gen_ai.agent.name", "agent.name", "graph.node.id")
_REPR = re.compile(r"[A-Z]\w+\((?:\w+=|\))|<[\w.]+ object")
_NO_RUN = "Traces with no model call and no agent's run, which are left out: {}."
_SPLIT = "Traces that hold several runs of one agent, each of which is read by itself: {}."
_BETWEEN = "Model and tool calls between the runs of a trace, which are left out: {}."
_UNRELATED = (
    "Runs whose last model call was not shown their first question: {}. Each is read as a pipeline, from that question "
    "to the last answer. If it is several runs, give each a trace of its own."
)


def runs_in(trace: Span, notes: Notes) -> list[Span]:
    """The span that holds each run."""
    spans = trace.walk(*_ASIDES)
    if not any(span.kind in ("model", "agent") or _is_run(span) for span in spans):
        notes[_NO_RUN] += 1
        return []
    runs = _separate(trace)
    if len(runs) == 1:
        return [trace]
    notes[_SPLIT] += 1
    inside = {span for run in runs for span in run.walk()}
    notes[_BETWEEN] += sum(span.kind in ("model", "tool") for span in trace.walk("evaluator") if span not in inside)
    return runs


def _is_run(span: Span) -> bool:
    return span.kind == "agent" or (span.kind == "chain" and _given(span) is not None)


def _separate(span: Span) -> list[Span]:
    """An evaluation calls one agent again and again in one trace. Agents that work on one request are one run."""
    if _is_run(span) and _given(span) is not None:
        return [span]
    branches = _branches(span)
    is_agent = span.kind == "agent"  # some frameworks give that kind to any block round several runs
    if is_agent and any(_models(child) for child in span.children if child not in branches):
        return [span]
    if len(branches) > 1:
        prompts = [said(_ends(first)[0], "input") for first in branches.values()]
        goes_on = any(prompt[-1].role != "user" if prompt else is_agent for prompt in prompts)
        if goes_on or len(set(map(_name, branches.values()))) > 1:
            return [span]
    runs = [run for branch in branches for run in _separate(branch)]
    return runs if len(runs) > 1 else [span]


def _branches(span: Span) -> dict[Span, Span]:
    """The children that hold a run, each with its outermost. A client's empty span round a remote agent is none."""
    branches = {}
    for child in (child for child in span.children if child.kind not in _ASIDES):
        runs = (run for run in child.walk(*_ASIDES) if run.kind == "agent" or (_is_run(run) and _models(run)))
        if first := next(runs, None):
            branches[child] = first
    names = {_name(run) for run in branches.values() if _models(run) or _given(run) is not None}
    return {child: run for child, run in branches.items() if _name(run) in names or not names}


def _name(span: Span) -> str:
    return as_text(span.get(*_NAMES) or span.name)


def _models(span: Span) -> list[Span]:
    return [inner for inner in span.walk(*_ASIDES) if inner.kind == "model"]


def _ends(run: Span) -> tuple[Span, Span]:
    """The innermost spans with which a run begins and ends. A call beside an agent, as for a title, is neither."""
    spans = run.walk(*_ASIDES)
    agents = [span for span in spans if span.kind == "agent"]
    inner = [model for agent in agents for model in _models(agent)] or _models(run) or agents
    inner = inner or [span for span in spans if _is_run(span)][:1] or [run]
    outer = {above for span in inner for above in span.lineage()[:-1]}
    inner = [span for span in inner if span not in outer]
    return min(inner, key=lambda span: span.start), max(inner, key=lambda span: (span.end or span.start, span.start))


def agent_name(run: Span) -> str:
    agents = [span for span in _ends(run)[0].lineage() if span.kind == "agent"]
    named = [span for span in agents if span.get(*_NAMES)] or [s for s in agents if not s.get("gen_ai.operation.name")]
    return _name(named[0]) if named else ""


def conversation_of(run: Span) -> str | None:
    spans = (*run.walk(*_ASIDES), *run.lineage())
    return next(filter(None, (as_text(span.get("session.id", "gen_ai.conversation.id")) for span in spans)), None)


def turn_of(run: Span, notes: Notes) -> Turn:
    """The outermost span that says what was asked, or answered, is believed. The model's spans are the last resort."""
    events, lacks_arguments = calls_in(run.walk("evaluator"))
    first, last = (end.lineage()[len(run.lineage()) - 1 :] for end in _ends(run))
    (asked, media), (answer, depth) = _asked(first), _answer(last)
    # A structured answer is given as a call of a tool that never runs, and so has no span.
    call = events[-1] if events else None
    if (
        isinstance(call, ToolCall)
        and call.started_at is None
        and (call.name.startswith("final_result") or call.arguments == answer)
    ):
        answer = call.arguments if answer in (None, reply_of(last[-1]).text) else answer
        events.pop()
    round_all = [span for span in first if span in last and span.kind != "model"]
    if not any(span.kind == "agent" or _is_run(span) for span in round_all) and isinstance(asked, str):
        shown = [message.text for message in said(last[-1], "input") if message.role == "user"]
        notes[_UNRELATED] += bool(shown) and not any(asked in text for text in shown)
    whole = next((span for span in round_all if span.id and span.latency_ms is not None), run)
    made = AgentRun(
        input=asked, output=answer, events=tuple(events), latency_ms=whole.latency_ms, started_at=run.start / 1e9
    )
    has_history = any(message.role == "assistant" for message in said(first[-1], "input"))
    return Turn(made, media, lacks_arguments, _error(last, depth), _scores(run), has_history)


def _given(span: Span) -> Any:
    """What a span that is no model call was given, without the wrapping of a traced function."""
    value = recorded(span, "input")
    while isinstance(value, dict):
        filled = {key: item for key, item in value.items() if item not in (None, [], {}) and not isinstance(item, bool)}
        if len(filled) != 1 or (key := next(iter(filled))) not in _PARAMETERS:
            value = value if filled else None
            break
        value = filled[key]
        if key in ("args", "kwargs") and isinstance(value, list | dict) and len(value) == 1:
            (value,) = value.values() if isinstance(value, dict) else value
    return messages_of(span, "input") or (None if value == "" or _is_dump(value) else value)


def _is_dump(value: Any) -> bool:
    """Whether it is a framework's own objects as Python prints them, and so nothing that was said."""
    return any(map(_REPR.match, leaves(value)))


def _asked(lineage: list[Span]) -> tuple[Any, list[Any]]:
    to_model, media = next((question(messages_of(s, "input")) for s in lineage[::-1] if s.kind == "model"), (None, []))
    for span in lineage:
        if (found := question(messages_of(span, "input")))[0] is not None:
            return found
        if span.kind != "model" and not messages_of(span, "input") and (value := _given(span)) is not None:
            return _unwrapped(value, newest(to_model)), media
    return None, media


def _answer(lineage: list[Span]) -> tuple[Any, int]:
    """The answer, and the place of the span that gave it."""
    from_model = reply_of(lineage[-1]).text
    raw_reply = recorded(lineage[-1], "output") if lineage[-1].kind == "model" else None
    for depth, span in enumerate(lineage):
        value = recorded(span, "output") if span.kind != "model" else None
        if value is not None and span.get("final_result") is not None:  # PydanticAI's
            return value, depth
        if isinstance(value, dict) and value.get("structured_response"):  # LangChain's
            return value["structured_response"], depth
        if messages_of(span, "output"):
            value = reply_of(span).text
        elif _is_dump(value) or value == raw_reply:  # Langfuse copies the reply of a lone call to its trace
            continue
        if value not in (None, "", {}, []):
            return _unwrapped(value, from_model), depth
    return None, len(lineage)


def _unwrapped(value: Any, text: Any) -> Any:
    """The model's own text, if a framework has only put its record round that."""
    return text if text and isinstance(text, str) and text.strip() in leaves(value) else value


def _error(lineage: list[Span], answered: int) -> Record:
    """A failure beneath the top span, the outermost agent and the span that answered was dealt with."""
    top = next((depth for depth, span in enumerate(lineage) if span.id not in ("", TRACE)), 0)
    agent = next((depth for depth, span in enumerate(lineage) if span.kind == "agent"), 0)
    failed = [span for span in lineage[: max(top, agent, answered) + 1] if span.error is not None]
    if not failed:
        return {}
    thrown = next((event.attributes for event in failed[-1].events if event.name == "exception"), {})
    name = failed[-1].get("error.type") or as_text(thrown.get("exception.type")).rpartition(".")[2] or None
    return error_fields(failed[-1].error or as_text(thrown.get("exception.message")), name)


def _scores(run: Span) -> dict[str, Score]:
    """The last result of each evaluator."""
    scores: dict[str, Score] = {}
    for span in run.walk():
        if span.get("case_name"):  # pydantic-evals
            results = [parsed(span.get(kind)) or {} for kind in ("assertions", "scores")]
            scores |= {name: Score(given[name]["value"], is_verdict=False) for given in results for name in given}
    for event in sorted((event for span in run.walk() for event in span.events), key=lambda event: event.at):
        get = event.attributes.get
        if event.name == SCORE:
            scores[get("name", "")] = Score(get("value"), as_text(get("comment")), is_verdict=False)
        elif event.name == "gen_ai.evaluation.result":
            value = get("gen_ai.evaluation.score.value", get("gen_ai.evaluation.score.label"))
            explanation = as_text(get("gen_ai.evaluation.explanation"))
            scores[get("gen_ai.evaluation.name", "evaluation")] = Score(value, explanation)
    return scores
