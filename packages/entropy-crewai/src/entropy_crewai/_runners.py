"""Input in, answer out, for each kind of thing that CrewAI can run. A runner serves one trial."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from crewai import Agent, Crew
from crewai.crews.crew_output import CrewOutput
from crewai.flow.async_feedback.types import HumanFeedbackPending
from crewai.flow.human_feedback import HumanFeedbackResult
from crewai.lite_agent_output import LiteAgentOutput
from crewai.tasks.task_output import TaskOutput

from entropy import TraceBuilder, UsageError, as_text, run_in_thread

from ._inputs import WatchedState, named_inputs, placeholders, refuse_unfilled, refuse_unused
from ._isolation import (
    Copier,
    agent_templates,
    flow_definition,
    is_async,
    is_conversational,
    replace_state,
    update_state,
)

_PERSISTED = "A flow's persistence is one store for all trials, so trials with the same id carry on from each other."


def answer_of(result: Any) -> Any:
    """The answer within one of CrewAI's envelopes."""
    if isinstance(result, HumanFeedbackResult):
        result = result.output
    if not isinstance(result, CrewOutput | TaskOutput | LiteAgentOutput):
        return result
    return next(part for part in (result.pydantic, getattr(result, "json_dict", None), result.raw) if part is not None)


class Runner(ABC):
    def __init__(self, original: Any, input_key: str | None, conversation: Any, warn: Callable[[str], None]) -> None:
        self._copy = Copier(warn, conversation.on_close)(original)
        self._input_key, self._warn = input_key, warn

    @staticmethod
    @abstractmethod
    def name_of(original: Any) -> str: ...

    @staticmethod
    def converses(original: Any) -> bool:
        return True

    @abstractmethod
    async def run(self, input: Any, context: Mapping[str, Any], builder: TraceBuilder) -> Any:
        """Run one turn, and give its answer."""


class _CrewRunner(Runner):
    _OWNER = "the crew's {placeholders}"

    @staticmethod
    def name_of(original: Any) -> str:
        return str(original.name or "crew")

    async def run(self, input: Any, context: Mapping[str, Any], builder: TraceBuilder) -> Any:
        crew = self._copy
        places = placeholders(crew.agents, crew.tasks)
        inputs = named_inputs(input, context, self._input_key, places, self._OWNER)
        if not crew.before_kickoff_callbacks:  # which may read any input, and supply others
            refuse_unused(inputs, places, self._OWNER)
            refuse_unfilled(inputs, places)
        if history := builder.conversation.history:
            inputs["crew_chat_messages"] = json.dumps(history)
        # In a thread, since akickoff also makes blocking calls, on the loop.
        return answer_of(await run_in_thread(crew.kickoff, inputs))


class _AgentRunner(Runner):
    _history: tuple[Any, ...] = ()

    @staticmethod
    def name_of(original: Any) -> str:
        return agent_templates(original)["role"].strip()

    async def run(self, input: Any, context: Mapping[str, Any], builder: TraceBuilder) -> Any:
        agent = self._copy
        if self._input_key is not None:
            raise UsageError("input_key= is for a Crew or a Flow. An Agent takes its input as a message.")
        places = placeholders([agent])
        refuse_unused(context, places, "the {placeholders} in the agent's role, goal and backstory")
        if context:
            refuse_unfilled(context, places)
            agent.interpolate_inputs(dict(context))
        listed = isinstance(input, list) and input and all(isinstance(m, dict) and "role" in m for m in input)
        said = input if listed else [{"role": "user", "content": as_text(input)}]
        result = await run_in_thread(agent.kickoff, [*self._history, *said])
        # The executor's own messages hold the tool calls. It adds its system prompt anew at each turn.
        own_prompt = bool(result.messages) and result.messages[0]["role"] == "system"
        self._history = tuple(result.messages[own_prompt:])
        if not self._history or self._history[-1]["role"] != "assistant":
            self._history += ({"role": "assistant", "content": result.raw},)
        return answer_of(result)


class _FlowRunner(Runner):
    _OWNER = "the fields of the flow's state"

    @staticmethod
    def name_of(original: Any) -> str:
        return str(flow_definition(original).name)

    @staticmethod
    def converses(original: Any) -> bool:
        return is_conversational(original)

    async def run(self, input: Any, context: Mapping[str, Any], builder: TraceBuilder) -> Any:
        flow = self._copy
        result = await (self._chat(input, context) if is_conversational(flow) else self._kick_off(input, context))
        if isinstance(result, HumanFeedbackPending):
            builder.stop_for_approval(result.context.message)
            return None
        builder.metadata["state"] = {name: value for name, value in dict(flow.state).items() if name != "id"}
        if isinstance(flow.state, WatchedState) and "input" not in flow.state.read:
            text, run = as_text(input), builder.build()
            if text not in as_text(result) and not any(text in call.input_text for call in run.llm_calls):
                raise UsageError(
                    'The input was ignored: the flow never read state["input"]. Name the key that it reads with '
                    "input_key=, or make the input a dict."
                )
        return answer_of(result)

    async def _chat(self, input: Any, context: Mapping[str, Any]) -> Any:
        if context:
            self._refuse_unused(context)
            update_state(self._copy, dict(context))
        return await run_in_thread(self._copy.handle_turn, as_text(input))

    async def _kick_off(self, input: Any, context: Mapping[str, Any]) -> Any:
        flow = self._copy
        if isinstance(flow.state, dict):
            places = ["input"]
            if self._input_key is None and not isinstance(input, Mapping) and input is not None:
                replace_state(flow, WatchedState(flow.state))  # the key is a guess
        else:
            places = [name for name in type(flow.state).model_fields if name != "id"]
        inputs = named_inputs(input, context, self._input_key, places, self._OWNER)
        self._refuse_unused(inputs)
        if "id" in inputs and flow.persistence is not None:
            self._warn(_PERSISTED)
        # kickoff makes a new loop each time, which the clients of async methods would not survive.
        return await (flow.kickoff_async(inputs) if is_async(flow) else run_in_thread(flow.kickoff, inputs))

    def _refuse_unused(self, inputs: Mapping[str, Any]) -> None:
        state = self._copy.state
        if not isinstance(state, dict) and state.model_config.get("extra") != "allow":
            fields = type(state).model_fields
            refuse_unused(inputs, [field.alias or name for name, field in fields.items()], self._OWNER)


def runner_for(original: Any) -> type[Runner]:
    return _CrewRunner if isinstance(original, Crew) else _AgentRunner if isinstance(original, Agent) else _FlowRunner
