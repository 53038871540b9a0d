"""What defines a crew, an agent or a flow, for its fingerprint: the same before and after a run."""

import inspect
from collections.abc import Mapping
from typing import Any

from crewai import Crew, Task
from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.llms.base_llm import BaseLLM
from crewai.tools import BaseTool
from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.utilities.llm_utils import create_llm
from pydantic import BaseModel

from ._isolation import agent_templates, flow_definition, is_declared, own_attributes, own_manager, task_templates

_MODEL = (
    *("model", "provider", "api", "temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "seed"),
    *("max_output_tokens", "frequency_penalty", "presence_penalty", "reasoning_effort", "thinking", "response_format"),
    *("stop", "instructions"),
)
_AGENT = (
    *("max_iter", "max_retry_limit", "max_execution_time", "use_system_prompt", "system_template", "prompt_template"),
    *("response_template", "inject_date", "planning_config", "guardrail", "guardrail_max_retries"),
    *("respect_context_window", "tool_failure_policy", "apps"),
)
_TASK = (
    *("async_execution", "human_input", "markdown", "output_json", "output_pydantic", "response_model"),
    *("guardrail", "guardrails", "guardrail_max_retries", "tool_failure_policy", "condition"),
)
_CREW = ("process", "planning", "cache", "before_kickoff_callbacks", "after_kickoff_callbacks", "tool_failure_policy")


def definition(subject: Any) -> dict[str, Any]:
    if isinstance(subject, BaseAgent):
        return _agents([subject])
    return _crew(subject) if isinstance(subject, Crew) else _flow(subject)


def _fields(value: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: _part(found) for name in names if (found := getattr(value, name, None)) is not None}


def _part(value: Any) -> Any:
    if isinstance(value, Crew | BaseAgent):
        return definition(value)
    if isinstance(value, Task):
        return task_templates(value)
    if isinstance(value, BaseLLM):
        return _fields(value, _MODEL)
    if isinstance(value, BaseTool):
        code = getattr(value, "func", None) or type(value)
        about = _fields(value, ("name", "description", "args_schema", "result_as_answer", "max_usage_count"))
        return {**about, "code": code}
    if isinstance(value, type) and issubclass(value, BaseModel):
        return {name: [str(field.annotation), field.description] for name, field in value.model_fields.items()}
    if isinstance(value, Mapping):
        return {name: _part(item) for name, item in value.items()}
    return [_part(item) for item in value] if isinstance(value, list | tuple) else value


def _tools(owner: Any) -> list[Any]:
    return [_part(tool) for tool in owner.tools or () if not isinstance(tool, BaseAgentTool)]


def _agents(agents: list[Any]) -> dict[str, list[Any]]:
    return {
        "prompt": [agent_templates(agent) for agent in agents],
        "model": [_part(agent.llm) for agent in agents],
        "tools": [_tools(agent) for agent in agents],
        "settings": [_fields(agent, _AGENT) for agent in agents],
    }


def _crew(crew: Any) -> dict[str, Any]:
    manager = own_manager(crew)
    # A run turns the manager's allow_delegation on, and gives it the tasks.
    assigned = [task.agent for task in crew.tasks if task.agent and task.agent is not crew.manager_agent]
    workers = list({id(agent): agent for agent in (*crew.agents, *assigned)}.values())
    parts = _agents([*workers, *([manager] if manager else [])])
    positions = {id(item): position for items in (workers, crew.tasks) for position, item in enumerate(items)}
    for task in crew.tasks:
        reads = [positions.get(id(t)) for t in task.context] if isinstance(task.context, list) else task.context is None
        parts["prompt"].append(task_templates(task))
        parts["tools"].append(_tools(task))
        parts["settings"].append([_fields(task, _TASK), positions.get(id(task.agent)), reads])
    parts["model"] += [_part(create_llm(llm)) for llm in (crew.manager_llm, crew.planning_llm) if llm is not None]
    parts["settings"].append([_fields(crew, _CREW), [agent.allow_delegation for agent in workers]])
    return parts


def _flow(flow: Any) -> dict[str, Any]:
    methods = flow_definition(flow).methods
    wiring = {name: m.model_dump(mode="json", include={"start", "listen", "router"}) for name, m in methods.items()}
    if is_declared(flow):
        wiring = {name: method.model_dump(mode="json") for name, method in methods.items()}
    attributes = own_attributes(flow)
    code = {name: inspect.unwrap(value) for name, value in attributes.items() if callable(value)}
    kinds = (str, int, float, Crew, BaseAgent, Task, BaseLLM, BaseTool)
    settings = {
        name: _part(value)
        for name, value in attributes.items()
        if isinstance(value, kinds) and not (isinstance(value, str) and _is_address_or_key(name, value))
    }
    state = {} if isinstance(flow.state, dict) else type(flow.state).model_fields
    defaults = {name: field.default for name, field in state.items() if isinstance(field.default, str | int | float)}
    return {"flow": wiring, "code": code, "settings": [settings, defaults]}


def _is_address_or_key(name: str, value: str) -> bool:
    return value.startswith(("http://", "https://")) or name.lower().endswith(("key", "token", "secret", "password"))
