"""A provider's faults as a model's SDK raises them, for agents that call no server."""

import httpx2
import openai

from entropy import LLMCall, record


def sdk_error(status, host="127.0.0.1", **headers):
    request = httpx2.Request("POST", f"https://{host}/v1/chat/completions")
    response = httpx2.Response(status, headers=headers, request=request)
    return openai.APIStatusError(f"HTTP {status}", response=response, body=None)


def fail_a_call(status, **headers):
    """Be a model call off the wire that gets this status."""
    record(LLMCall(error=f"HTTP {status}"))
    raise sdk_error(status, **headers)
