"""Send one request to the model, sync or async, plain or streamed, and record it."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

from entropy_core.sdk import ToolCall, TraceBuilder, has_base, run_in_thread

if TYPE_CHECKING:
    from anthropic.types import Message


async def ask(client: Any, request: dict[str, Any], builder: TraceBuilder) -> Message:
    """Send a request, and record it with the tools that Anthropic ran on its own side."""
    with builder.start_llm_call() as call:
        reply = await _send(client, request, builder)
    read, written, fresh, output = (
        getattr(reply.usage, f"{name}_tokens", None)
        for name in ("cache_read_input", "cache_creation_input", "input", "output")
    )
    call.finish(
        text_of(reply),
        # Anthropic's input count leaves out what was read from the cache or written to it.
        input_tokens=None if fresh is None else fresh + (read or 0) + (written or 0),
        output_tokens=output,
        cached_tokens=read,
        cache_write_tokens=written,
        tool_call_ids=[block.id for block in reply.content if block.type == "tool_use"],
    )
    for use in reply.content:
        if use.type == "server_tool_use":
            results = (block.to_dict() for block in reply.content if getattr(block, "tool_use_id", None) == use.id)
            result = next(results, {}).get("content")
            code = result.get("error_code") if isinstance(result, dict) else None
            builder.add(
                ToolCall(name=use.name, arguments=use.input, result=result, error=code, id=use.id, step=call.step)
            )
    return reply


def text_of(reply: Message) -> str:
    return "".join(block.text for block in reply.content if block.type == "text")


async def _send(client: Any, request: dict[str, Any], builder: TraceBuilder) -> Message:
    is_async = has_base(client, "anthropic", "AsyncAPIClient")
    if not builder.streaming:
        try:
            create = client.messages.create
            whole: Message = await (create(**request) if is_async else run_in_thread(create, **request))
            return whole
        except ValueError as error:  # raised before anything is sent, for a large max_tokens
            if "Streaming is required" not in str(error):
                raise
    reply: Message = await (_stream if is_async else _stream_in_thread)(client, request, builder)
    if reply.stop_reason is None:  # the SDK would give the text so far as if it were the whole answer
        raise ConnectionError("The model's stream ended before its reply did.")
    return reply


async def _stream(client: Any, request: dict[str, Any], builder: TraceBuilder) -> Any:
    async with client.messages.stream(**request) as stream:
        async for text in stream.text_stream:
            builder.emit_text(text)
        return await stream.get_final_message()


async def _stream_in_thread(client: Any, request: dict[str, Any], builder: TraceBuilder) -> Any:
    abandoned = threading.Event()

    def read() -> Any:
        with client.messages.stream(**request) as stream:
            for event in stream:
                if abandoned.is_set():
                    return None
                if event.type == "text":
                    builder.emit_text(event.text)
            return stream.get_final_message()

    try:
        return await run_in_thread(read)
    finally:
        abandoned.set()
