"""Run one trial's agent, and record its tools."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import ismethod
from io import BytesIO
from typing import Any

import PIL.Image
import smolagents
from smolagents import AgentMaxStepsError, AgentToolCallError, AgentToolExecutionError, CodeAgent
from smolagents.agent_types import AgentText
from smolagents.memory import MemoryStep

from entropy_core.sdk import ChatMessage, TraceBuilder, run_in_thread, wrong_arguments

from ._isolation import copy_of

_Function = Callable[..., Any]


class TrialAgent:
    """A copy of the agent, which lasts through one trial's turns."""

    _builder: TraceBuilder  # of the turn in progress

    def __init__(self, agent: Any) -> None:
        self._team: list[Any] = []
        self._agent = copy_of(agent)
        self._record_tools(self._agent)

    async def take_turn(self, messages: list[ChatMessage], context: dict[str, Any], builder: TraceBuilder) -> Any:
        self._builder = builder
        *earlier, last = messages
        self._agent.memory.steps += [_Said(message.role, message.text, _images(message)) for message in earlier]
        options = {"images": _images(last) or None, "additional_args": context if not builder.conversation.turn else {}}
        try:
            answer = await run_in_thread(self._agent.run, last.text, reset=False, return_full_result=False, **options)
        except BaseException:
            for agent in self._team:  # after a timeout, the thread would go on to further steps
                agent.interrupt()
            raise
        if isinstance(getattr(self._agent.memory.steps[-1], "error", None), AgentMaxStepsError):
            builder.tags.append("forced_final_answer")
        return answer.to_raw() if isinstance(answer, AgentText) else answer

    def _record_tools(self, agent: Any) -> None:
        self._team.append(agent)
        for name, tool in agent.tools.items():
            if name != "final_answer":
                tool.forward = self._recorded(agent, name, tool.forward, _function_of(tool), list(tool.inputs))
        for name, managed in agent.managed_agents.items():
            self._record_tools(managed)
            agent.managed_agents[name] = _Managed(managed, self._recorded(agent, name, managed, managed, ["task"]))
        if hasattr(agent, "execute_tool_call"):
            agent.execute_tool_call = self._recording_refusals(agent, agent.execute_tool_call)

    def _recorded(self, agent: Any, name: str, run: _Function, function: _Function, inputs: list[str]) -> _Function:
        """``run``, recorded. ``function`` is the code behind it, whose signature says what it takes."""

        def call(*args: Any, **kwargs: Any) -> Any:
            arguments = dict(zip(inputs, args, strict=False)) | kwargs
            if refusal := wrong_arguments(function, *args, **kwargs):  # nothing checks the calls in generated code
                self._builder.start_tool_call(name, arguments, agent=agent.name).fail(refusal)
                return run(*args, **kwargs)
            options = {"agent": agent.name, "in_order": isinstance(agent, CodeAgent)}
            return self._builder.run_tool(name, arguments, lambda: run(*args, **kwargs), **options)

        return call

    def _recording_refusals(self, agent: Any, execute: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
        def call(name: str, arguments: Any) -> Any:
            try:
                return execute(name, arguments)
            except (AgentToolCallError, AgentToolExecutionError) as error:
                known = name in agent.tools or name in agent.managed_agents
                if name != "final_answer" and (isinstance(error, AgentToolCallError) or not known):
                    self._builder.start_tool_call(name, arguments, agent=agent.name).fail(f"not run: {error}")
                raise

        return call


class _Managed:
    """A managed agent whose calls are recorded. Python looks ``__call__`` up on the class, so a copy cannot do it."""

    def __init__(self, agent: Any, call: _Function) -> None:
        self._agent, self._call = agent, call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)


@dataclass
class _Said(MemoryStep):  # type: ignore[misc]
    """A message that came before the task."""

    role: str
    text: str
    images: list[PIL.Image.Image]

    def to_messages(self, summary_mode: bool = False) -> list[Any]:
        content = [{"type": "text", "text": self.text}, *({"type": "image", "image": image} for image in self.images)]
        return [smolagents.ChatMessage(smolagents.MessageRole(self.role), content)]


def _function_of(tool: Any) -> Any:
    """The user's own code: a class's ``forward``, or the function that ``@tool`` wrapped."""
    return tool.forward if ismethod(tool.forward) else getattr(tool.forward, "__wrapped__", tool.forward)


def _images(message: ChatMessage) -> list[PIL.Image.Image]:
    return [PIL.Image.open(BytesIO(image.data or b"")) for image in message.images]
