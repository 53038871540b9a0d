"""Match the tool calls that a model asks for with what became of them."""

from __future__ import annotations

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from time import perf_counter, time
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool

from entropy_core.sdk import PendingToolCall, ToolCall, TraceBuilder, has_base

from ._branches import Branch, Branches

_TRANSFER = re.compile(r"transfer_(back_)?to_|hand_?off")


class Asker(NamedTuple):
    """The model call that asked for a tool."""

    step: int | None = None
    agent: str | None = None
    node: str | None = None
    branch: Branch = ()


class ToolTraits:
    """What the return annotations of an agent's tools say."""

    def __init__(self, parts: list[Any]) -> None:
        self._returns: dict[str, str] = {}
        for tool in parts:
            if issubclass(type(tool), BaseTool):
                function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
                if (returns := getattr(function, "__annotations__", {}).get("return")) is not None:
                    self._returns[tool.name] = returns.__name__ if isinstance(returns, type) else str(returns)

    def may_hand_off(self, name: str) -> bool:
        return bool(_TRANSFER.match(name)) or "Command" in self._returns.get(name, "")

    def result(self, name: str, content: Any) -> Any:
        """What the tool returned, which callbacks get only as the JSON text made for the model."""
        returns = self._returns.get(name)
        if isinstance(content, str) and returns != "str" and (returns or content.startswith(("{", "["))):
            with suppress(ValueError, RecursionError):
                if json.dumps(value := json.loads(content), ensure_ascii=False) == content:
                    return value
        return content


@dataclass
class _Call:
    name: str
    arguments: dict[str, Any]
    id: str | None
    asker: Asker


class _Started(NamedTuple):
    """A tool that is running. ``pending`` is ``None`` if it may be a handoff, which is known only when it ends."""

    call: _Call
    pending: PendingToolCall | None
    began: float


def _is_command(value: object) -> bool:
    return has_base(value, "langgraph", "Command")


def _messages_in(output: Any) -> list[Any]:
    """The messages in what a node or a tool returns: a message, an update of the state, a command, or a list."""
    if isinstance(output, AIMessage | ToolMessage):
        return [output]
    if isinstance(output, dict):
        return _messages_in(output.get("messages"))
    if isinstance(output, list):
        return [message for item in output for message in _messages_in(item)]
    return _messages_in(output.update) if _is_command(output) else []


def _recipient(name: str, command: Any) -> str | None:
    if not _is_command(command) or not (command.graph or _TRANSFER.match(name)):
        return None
    targets = command.goto if isinstance(command.goto, list | tuple) else [command.goto]
    return ", ".join(str(node) for target in targets if (node := getattr(target, "node", target)) != "__end__") or None


class ToolRecorder:
    """Records one turn's tool calls. ``waiting`` holds those that a reply asked for and that have not started."""

    def __init__(self, builder: TraceBuilder, traits: ToolTraits, branches: Branches) -> None:
        self.waiting: list[_Call] = []
        self._builder, self._traits, self._branches = builder, traits, branches
        self._by_id: dict[str | None, _Call] = {}
        self._started: dict[UUID, _Started] = {}
        self._lock = threading.Lock()

    def asked(self, message: AIMessage, asker: Asker) -> None:
        calls = [_Call(call["name"], call["args"], call["id"], asker) for call in message.tool_calls]
        with self._lock:
            self.waiting += calls
            self._by_id |= {call.id: call for call in calls if call.id}
        for broken in message.invalid_tool_calls:
            call = _Call(broken["name"] or "", {"input": broken["args"]}, broken["id"], asker)
            self._add(call, error="the arguments are not valid JSON")

    def _take_waiting(self, name: str, arguments: dict[str, Any], id: str | None) -> _Call | None:
        """Find the call that the model asked for. A hand-written node may pass the arguments without the id."""
        with self._lock:
            named = [call for call in reversed(self.waiting) if call.name == name and id in (None, call.id)]
            found = next((call for call in named if call.arguments == arguments), named[0] if named else None)
            self.waiting = [call for call in self.waiting if call is not found]
        retried = self._by_id.get(id)
        return found or (retried if retried and retried.name == name else None)

    def start(
        self, run_id: UUID, parent: UUID | None, name: str, arguments: dict[str, Any], id: str | None, agent: str | None
    ) -> None:
        call = self._take_waiting(name, arguments, id) or _Call(name, arguments, id, Asker(agent=agent))
        if call.asker.step is None:
            branch = self._branches.start_nested(run_id, parent)
        else:
            branch = self._branches.start_asked(run_id, parent, call.asker.step, call.id)
        call = replace(call, asker=call.asker._replace(branch=branch))
        pending = None if self._traits.may_hand_off(name) else self._start_call(call)
        self._started[run_id] = _Started(call, pending, perf_counter())

    def end(self, run_id: UUID, output: Any) -> None:
        if (started := self._started.pop(run_id, None)) is None:
            return
        call, pending, began = started
        if pending is None and (recipient := _recipient(call.name, output)):
            sender = call.asker.agent or call.asker.node or "agent"
            self._builder.add_message(sender, recipient, kind="handoff", branch=call.asker.branch)
            return
        replies = [message for message in _messages_in(output) if isinstance(message, ToolMessage)]
        if replies and (isinstance(output, ToolMessage | list) or _is_command(output)):
            result, error = self._outcome(call, replies[-1])
        else:
            result, error = output.update if _is_command(output) else output, None
        if pending is None:
            self._add(call, result, error, perf_counter() - began)
        elif error is None:
            pending.finish(result)
        else:
            pending.fail(error)

    def fail(self, run_id: UUID, error: BaseException) -> None:
        if has_base(error, "langgraph", "GraphBubbleUp"):  # an interrupt, or a command for the parent graph
            self.end(run_id, error.args[0] if has_base(error, "langgraph", "ParentCommand") else None)
        elif started := self._started.pop(run_id, None):
            (started.pending or self._start_call(started.call)).fail(error)

    def find_results(self, output: Any) -> None:
        """Record the calls that were answered with no callback: an unknown tool, or a function called by hand."""
        if not self.waiting:
            return
        messages = _messages_in(output)
        asking = next((n for n in reversed(range(len(messages))) if isinstance(messages[n], AIMessage)), -1)
        for reply in messages[asking + 1 :]:
            known = self._by_id.get(reply.tool_call_id)
            if known is None or not any(call is known for call in self.waiting):
                continue
            self._take_waiting(known.name, known.arguments, known.id)
            # The model node of create_agent answers the pseudo-tool for structured output itself.
            if not (asking >= 0 and known.asker.node == "model"):
                self._add(known, *self._outcome(known, reply))

    def record_unrun(self, message: AIMessage) -> None:
        """Record, with no result, the tools that a final reply asks for, as after ``bind_tools``."""
        for asked in message.tool_calls:
            if call := self._take_waiting(asked["name"], asked["args"], asked["id"]):
                self._add(call)

    def _outcome(self, call: _Call, reply: ToolMessage) -> tuple[Any, str | None]:
        if reply.status == "error":
            return None, str(reply.text) or "the tool failed"
        return self._traits.result(call.name, reply.content), None

    def _start_call(self, call: _Call) -> PendingToolCall:
        return self._builder.start_tool_call(
            call.name,
            call.arguments,
            id=call.id,
            agent=call.asker.agent,
            step=call.asker.step,
            branch=call.asker.branch,
        )

    def _add(self, call: _Call, result: Any = None, error: str | None = None, seconds: float | None = None) -> None:
        self._builder.add_tool_call(
            ToolCall(
                name=call.name,
                arguments=call.arguments,
                result=result,
                error=error,
                latency_ms=None if seconds is None else seconds * 1000,
                id=call.id,
                agent=call.asker.agent,
                step=call.asker.step,
                branch=call.asker.branch,
                started_at=time() - (seconds or 0),
            )
        )
