"""Give each trial a cache of its own, and record the model calls that the wire may not see."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import dspy
from dspy.clients import Cache, call_result, execution, lm15_boundary

from entropy_core.sdk import TraceBuilder, as_text, chat_text

from ._turns import current_turn, patch


def _execute(lm: Any, call: Any) -> Any:
    if (turn := current_turn()) is None:
        return _dspy_execute(lm, call)
    with _model_call(turn.builder, lm, call) as result:
        result[:] = result or [_dspy_execute(lm, replace(call, cache=False))]
    return result[0]


async def _aexecute(lm: Any, call: Any) -> Any:
    if (turn := current_turn()) is None:
        return await _dspy_aexecute(lm, call)
    with _model_call(turn.builder, lm, call) as result:
        result[:] = result or [await _dspy_aexecute(lm, replace(call, cache=False))]
    return result[0]


@contextmanager
def _model_call(builder: TraceBuilder, lm: Any, call: Any) -> Iterator[list[Any]]:
    """Gives a list for the call's result. It is there already if the trial has asked before, as in production."""
    users = vars(dspy).get("cache")  # unset until its first use, which makes a folder
    caches = call.cache and (users is None or users.enable_memory_cache or users.enable_disk_cache)
    cache = builder.conversation.state.setdefault("cache", Cache(False, True, None))
    record = caches and cache.get(call.key(lm), execution.IGNORED_CACHE_KEYS)
    result = [call_result.CallResult.load(record)] if record else []
    if record or (builder.wire and isinstance(lm.engine, str) and not lm.supports_decision_requests):
        yield result
    else:
        prompt = chat_text(lm15_boundary.history_messages(call.request))
        with builder.start_llm_call(lm.model.split("/", 1)[-1], prompt) as span:
            yield result
        usage, text = result[0].usage, as_text(call_result.response_text(result[0].responses[0]))
        tokens = {"input_tokens": usage.get("prompt_tokens"), "output_tokens": usage.get("completion_tokens")}
        span.finish(text, **tokens, cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"))
    if caches:
        cache.put(call.key(lm), result[0].dump(), execution.IGNORED_CACHE_KEYS)


_dspy_execute = patch(execution, "execute", _execute)
_dspy_aexecute = patch(execution, "aexecute", _aexecute)
