"""What both AutoGens put in a fingerprint."""

from collections.abc import Mapping
from typing import Any

_SETTINGS = frozenset(
    {"model", "temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "seed", "stop", "options"}
    | {"frequency_penalty", "presence_penalty", "logit_bias", "reasoning_effort", "verbosity", "thinking"}
    | {"response_format", "tool_choice", "parallel_tool_calls"}
)


def model_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that shape a model's answers, without those of the connection."""
    return {name: schema_of(value) for name, value in config.items() if name in _SETTINGS and value is not None}


def schema_of(value: Any) -> Any:
    return value.model_json_schema() if isinstance(value, type) and hasattr(value, "model_json_schema") else value
