"""The attributes that hold what was said, which are exported only on request."""

import json
from typing import Any

from entropy_core import Trial
from entropy_core.sdk import LLMCall, Message, Redactor, ToolCall, as_text

Subject = Trial | LLMCall | ToolCall | Message


def of(subject: Subject, redact: Redactor) -> dict[str, Any]:
    masked: dict[str, Any] = json.loads(redact(json.dumps(_unmasked(subject))))
    return masked


def _unmasked(subject: Subject) -> dict[str, Any]:
    if isinstance(subject, Message):
        return {"entropy.message.text": subject.text}
    if isinstance(subject, ToolCall):
        arguments, result = json.loads(as_text([subject.arguments, subject.result]))
        return {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result}
    if isinstance(subject, LLMCall):
        # The request is kept as one text. Splitting it at "role:" would let an input pose as another role.
        return _exchange([_message("user", subject.input_text)] if subject.input_text else [], subject.output_text)
    run = subject.run
    said = [_message("user", run.input)]
    if run.turn_outputs and isinstance(run.input, list):
        turns = zip(run.input, run.turn_outputs, strict=False)  # a conversation that fails has fewer answers
        said = [m for asked, answer in turns for m in (_message("user", asked), _message("assistant", answer))][:-1]
    return _exchange(said, run.output_text) | {"entropy.case.id": subject.case_id}


def _exchange(said: list[dict[str, Any]], answer: str) -> dict[str, Any]:
    return {
        "gen_ai.input.messages": said or None,
        "gen_ai.output.messages": [_message("assistant", answer)] if answer else None,
    }


def _message(role: str, content: Any) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": as_text(content)}]}
