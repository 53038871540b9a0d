"""The framework's calls, as EntroPy's events."""

import json
from typing import Any

from entropy import TraceBuilder


def recording(agent: Any, builder: TraceBuilder) -> Any:
    """Make a private copy of an agent report each model call and tool call to a builder."""
    call_model, call_tool = agent.call_model, agent.call_tool

    def recorded_model_call() -> Any:
        pending = builder.start_llm_call(input_text=json.dumps(agent.messages, ensure_ascii=False))
        try:
            response = call_model()
        except Exception as error:
            pending.fail(error)
            raise
        message, usage = response["choices"][0]["message"], response.get("usage") or {}
        pending.finish(
            message.get("content") or "",
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=usage.get("completion_tokens"),
            cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
            tool_call_ids=[call["id"] for call in message.get("tool_calls") or []],
        )
        return response

    def recorded_tool_call(call: Any) -> Any:
        pending = builder.start_tool_call(call["function"]["name"], call["function"]["arguments"], id=call["id"])
        try:
            result = call_tool(call)
        except Exception as error:
            pending.fail(error)
            raise
        pending.finish(result)
        return result

    agent.call_model, agent.call_tool = recorded_model_call, recorded_tool_call
    return agent
