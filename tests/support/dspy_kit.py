"""DSPy's programs on a scripted server, and the scripts' replies in the form that those programs read."""

import re
from dataclasses import replace

import dspy

from entropy_testing import Call, Reply, get_weather


def model(url, name="openai/gpt-4o-mini", **options):
    return dspy.LM(name, api_base=f"{url}/v1", api_key="dummy", num_retries=0, **options)


def on(url, program, **options):
    program.set_lm(model(url, **options))
    return program


def react(url, tools=(get_weather,), **options):
    return on(url, dspy.ReAct("question -> answer", list(tools), **options))


def fields(**values):
    return Reply("".join(f"<{name}>{value}</{name}>" for name, value in values.items()))


def translate(request, script):
    """ReAct answers by calling submit, and is told a tool's traceback, whose frames an injected error lacks."""
    request.results = [re.sub(r"(?s)Traceback.*\n(?=\S)", "", text) for text in request.results if "ready" not in text]
    reply = script(request)
    if not isinstance(reply, Reply):
        return reply
    if "submit" not in request.tools:
        return replace(reply, text=fields(answer=reply.text).text)
    calls = reply.all_calls or [Call("submit", {"answer": reply.text})]
    return replace(reply, text=fields(next_thought="Next.").text, tool="", calls=calls)


def translated(script):
    return lambda request: translate(request, script)
