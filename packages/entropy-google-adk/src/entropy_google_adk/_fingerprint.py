"""The parts that define an ADK agent, without its keys, addresses and state."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.models.base_llm import BaseLlm
from google.adk.plugins import BasePlugin
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.workflow import BaseNode, FunctionNode, Workflow
from pydantic import BaseModel, TypeAdapter

from ._isolation import Original, function_of
from ._session import Options

_PROMPTS = ("description", "instruction", "global_instruction", "static_instruction")
_SETTINGS = (
    *("mode", "include_contents", "output_key", "max_iterations", "timeout", "retry_config", "parallel_worker"),
    *("disallow_transfer_to_parent", "disallow_transfer_to_peers", "require_confirmation"),
)


def definition(original: Original, options: Options) -> dict[str, Any]:
    found: dict[str, list[Any]] = defaultdict(list)
    for part in original.parts():
        if isinstance(part, BasePlugin):
            found["plugins"].append([part.name, _users_code(part.close), getattr(part, "global_instruction", None)])
        elif isinstance(part, BaseNode):
            for name, value in _node(part).items():
                found[name].append([part.name, value])
        else:
            found["tools"].append(_tool(part))
    compaction = original.app.events_compaction_config
    found["options"] = [
        options._replace(run_configs=_settings(options.run_configs[0])),
        compaction and compaction.model_dump(exclude={"summarizer"}),
    ]
    return dict(found)


def _node(node: BaseNode) -> dict[str, Any]:
    fields = vars(node)
    parts: dict[str, Any] = {
        "prompt": [_settings(fields.get(name)) for name in _PROMPTS],
        "structure": [
            type(node).__name__,
            [sub.name for sub in node.sub_agents] if isinstance(node, BaseAgent) else [],
        ],
        "settings": [_settings(fields.get(name)) for name in _SETTINGS],
        "schemas": [_schema(node.input_schema), _schema(node.output_schema)],
        "callbacks": {name: value for name, value in fields.items() if name.endswith("_callback")},
        "code": function_of(node) if isinstance(node, FunctionNode) else _users_code(node.run),
    }
    if isinstance(node, Workflow) and node.graph:
        parts["structure"] += [[edge.from_node.name, edge.to_node.name, edge.route] for edge in node.graph.edges]
    if isinstance(node, LlmAgent):
        parts["model"] = [_model(node.model), _settings(node.generate_content_config)]
        parts["settings"] += [type(node.planner).__name__, _settings(getattr(node.planner, "thinking_config", None))]
        parts["settings"].append(type(node.code_executor).__name__)
        parts["tools"] = [getattr(t, "name", None) if isinstance(t, BaseTool | BaseToolset) else t for t in node.tools]
    return parts


def _model(model: str | BaseLlm) -> Any:
    if isinstance(model, str):
        return model
    return [model.model, _users_code(model.generate_content_async), [_model(m) for m in getattr(model, "models", ())]]


def _tool(tool: BaseTool | BaseToolset) -> list[Any]:
    if isinstance(tool, BaseToolset):
        return [_users_code(tool.get_tools), tool.tool_filter, tool.tool_name_prefix]
    own = [getattr(tool, name, None) for name in ("func", "skip_summarization", "is_long_running")]
    return [tool.name, tool.description, _users_code(tool.run_async), *own]


def _users_code(method: Any) -> Any:
    """Given a bound method, the core digests the methods and settings of its object, if the class is the user's."""
    kind = type(method.__self__)
    return kind.__name__ if kind.__module__.startswith("google.adk.") else method


def _settings(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True, exclude={"http_options", "labels", "custom_metadata"})
    return value


def _schema(schema: Any) -> Any:
    if schema is None or isinstance(schema, dict | BaseModel):
        return _settings(schema)
    try:
        return TypeAdapter(schema).json_schema()
    except Exception:  # a workflow's node may take a type that JSON cannot describe
        return repr(schema)
