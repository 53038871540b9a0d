"""Attach to a trial's AgentChat agents and tools."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from autogen_agentchat.base import Response
from autogen_agentchat.messages import HandoffMessage, ToolCallExecutionEvent, ToolCallRequestEvent

from entropy import PendingToolCall

from .._copying import is_frameworks, reads_stdin, shallow
from .._recorder import NeedsHuman, Recorder


@dataclass(eq=False)
class _Request:
    """A tool call that a model has asked for."""

    id: str | None
    arguments: Any
    call: PendingToolCall
    running: bool = False


def _parsed(arguments: str) -> Any:
    with suppress(ValueError):
        return json.loads(arguments)
    return None


class Watcher:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.audiences: dict[int, str] = {}
        """The team that hears each participant."""
        self.failures: list[Exception] = []
        """Exceptions as they were raised. A team passes on only their text."""
        self._requests: list[_Request] = []
        self._unannounced: list[tuple[str, Any]] = []
        self._seen: set[str] = set()

    def watch_agent(self, agent: Any) -> None:
        respond = agent.on_messages_stream

        async def on_messages_stream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            self.recorder.count(f"messages from {agent.name}")
            calls: list[_Request | None] = []
            try:
                async for item in respond(*args, **kwargs):
                    if isinstance(item, Response):
                        self._said(agent, item.chat_message)
                    elif type(item) is ToolCallRequestEvent and self._is_from(agent, item):
                        calls = [self._requested(agent, request) for request in item.content]
                    elif type(item) is ToolCallExecutionEvent and item.source == agent.name:
                        self._executed(calls, item.content)
                        calls = []
                    yield item
            except Exception as error:
                self.failures.append(error)
                raise

        agent.on_messages_stream = on_messages_stream
        self._keep_off_stdin(agent)

    def watch_tool(self, tool: Any) -> Any:
        """A front for the tool that records what it really returns or raises. Its state stays in ``tool``."""

        async def run_json(args: Mapping[str, Any], cancellation_token: Any, call_id: str | None = None) -> Any:
            with self._running(tool.name, args, call_id) as call:
                result = await tool.run_json(args, cancellation_token, call_id=call_id)
                call.finish(result)
                return result

        async def run_json_stream(
            args: Mapping[str, Any], cancellation_token: Any, call_id: str | None = None
        ) -> AsyncIterator[Any]:
            with self._running(tool.name, args, call_id) as call:
                result = None
                async for result in tool.run_json_stream(args, cancellation_token, call_id=call_id):
                    yield result
                call.finish(result)

        streams = {"run_json_stream": run_json_stream} if hasattr(tool, "run_json_stream") else {}
        return shallow(tool, run_json=run_json, **streams)

    def _is_from(self, agent: Any, event: Any) -> bool:
        """Events of inner agents pass through the agents around them, which may have the same name."""
        if event.source != agent.name or event.id in self._seen:
            return False
        self._seen.add(event.id)
        return True

    def _requested(self, agent: Any, request: Any) -> _Request | None:
        arguments, builder = _parsed(request.arguments), self.recorder.builder
        if request.name in getattr(agent, "_handoffs", ()) and arguments is not None:
            return None
        if (request.name, arguments) in self._unannounced:  # an agent that does not stream tells of it afterwards
            self._unannounced.remove((request.name, arguments))
            return None
        call = builder.start_tool_call(request.name, request.arguments, id=request.id, agent=agent.name)
        self._requests.append(asked := _Request(request.id, arguments, call))
        return asked

    def _executed(self, requests: list[_Request | None], results: list[Any]) -> None:
        """End the calls that no tool of ours saw: unknown tools, broken arguments, and those of other workbenches."""
        for request, result in zip(requests, results, strict=False):
            if request is not None:
                self._requests.remove(request)
                if result.is_error:
                    request.call.fail(result.content.removeprefix("Error: "))
                    self.recorder.stop_if_outage()
                else:
                    request.call.finish(result.content)

    @contextmanager
    def _running(self, name: str, arguments: Mapping[str, Any], call_id: str | None) -> Iterator[PendingToolCall]:
        self.recorder.check()
        # Some providers give every call the same id.
        waiting = (r for r in self._requests if not r.running and r.id == call_id and (r.arguments or {}) == arguments)
        if request := next(waiting, None):
            request.running, call = True, request.call
        else:
            self._unannounced.append((name, arguments))
            call = self.recorder.builder.start_tool_call(name, arguments, id=call_id)
        try:
            yield call
        except Exception as error:
            call.fail(error)
            raise

    def _said(self, agent: Any, message: Any) -> None:
        if isinstance(message, HandoffMessage):
            if message.id not in self._seen:
                self._seen.add(message.id)
                self.recorder.message(message.source, message.target, message.content, "handoff")
        elif audience := self.audiences.get(id(agent)):
            self.recorder.message(agent.name, audience, message.to_text())

    def _keep_off_stdin(self, agent: Any) -> None:
        def stop(*_: Any) -> NoReturn:
            self.recorder.stop(NeedsHuman(f"{agent.name} asks for input"))

        async def async_stop(*_: Any) -> NoReturn:
            stop()

        if (ask := getattr(agent, "input_func", None)) and (is_frameworks(ask) or reads_stdin(ask)):
            agent.input_func, agent._is_async = async_stop, True
        if reads_stdin(getattr(agent, "_approval_func", None)):
            agent._approval_func = stop
