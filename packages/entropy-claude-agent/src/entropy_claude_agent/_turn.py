"""Run Claude Code for one turn, and stop it at once if the turn is cancelled."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import claude_agent_sdk as sdk

from entropy_core.sdk import ChatImage, ChatMessage

from ._recorder import Recorder

_STDERR_LINES = 20
_HOOK_SECONDS = 86_400  # ours may wait for a sub-agent
_INTERRUPT_SECONDS = 0.5
_NO_KEY = (
    "Claude Code has no key, and a trial does not have your login. Set ANTHROPIC_API_KEY, or set "
    "CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints."
)


class NotStarted(Exception):
    """Claude Code could not start or has no key, which says nothing of the agent."""


class ClaudeCodeFailed(Exception):
    """Claude Code ended without an answer."""

    status_code: int | None = None


async def run_turn(
    options: sdk.ClaudeAgentOptions, message: ChatMessage, recorder: Recorder, variables: Mapping[str, str]
) -> None:
    said: deque[str] = deque(maxlen=_STDERR_LINES)
    hooks = dict(options.hooks or {})
    for event in ("PostToolUse", "PostToolUseFailure"):
        hooks[event] = [*hooks.get(event, ()), sdk.HookMatcher(hooks=[recorder.tool_ran], timeout=_HOOK_SECONDS)]

    def keep_stderr(line: str) -> None:
        said.append(line)
        if options.stderr is not None:
            options.stderr(line)

    client = sdk.ClaudeSDKClient(replace(options, env=options.env | dict(variables), hooks=hooks, stderr=keep_stderr))
    try:
        async with client:
            result = await _answer(client, message, recorder)
    except (sdk.CLIConnectionError, sdk.ProcessError) as error:
        cause = "\n".join(said) or str(error)
        raise (ClaudeCodeFailed if recorder.started else NotStarted)(f"Claude Code stopped: {cause}") from None
    if result is None:
        raise ClaudeCodeFailed("\n".join(["Claude Code exited without a result.", *said]))
    if result.is_error:
        raise _failure(result, recorder)
    recorder.finish(result)


async def _answer(client: sdk.ClaudeSDKClient, message: ChatMessage, recorder: Recorder) -> sdk.ResultMessage | None:
    """The last result. There are several if a sub-agent ends after the main agent first has."""
    result = None
    try:
        await client.query(_with_images(message) if message.images else message.text)
        async for received in client.receive_response():
            recorder.take(received)
            result = received if isinstance(received, sdk.ResultMessage) else result
    except asyncio.CancelledError:  # closing alone would let it run its tools for five seconds more
        with suppress(Exception):
            await asyncio.wait_for(client.interrupt(), _INTERRUPT_SECONDS)
        raise
    return result


def _failure(result: sdk.ResultMessage, recorder: Recorder) -> Exception:
    text, status = "; ".join(result.errors or ()) or result.result or result.subtype, result.api_error_status
    if recorder.api_error == "authentication_failed" and status is None:
        return NotStarted(f"{_NO_KEY} It said: {text}")
    failure = ClaudeCodeFailed(text)
    failure.status_code = status
    if recorder.api_error == "server_error" and status is None:
        failure.__cause__ = ConnectionError(text)
    if recorder.api_error:
        recorder.fail_model_call(failure)
    return failure


async def _with_images(message: ChatMessage) -> AsyncIterator[dict[str, Any]]:
    yield {"type": "user", "message": {"role": "user", "content": [*map(_block, message.parts)]}}


def _block(part: str | ChatImage) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    inline = {"type": "base64", "media_type": part.media_type, "data": part.url.partition(",")[2]}
    return {"type": "image", "source": inline if part.media_type else {"type": "url", "url": part.url}}
