"""ADK agents that talk to the scripted server."""

from functools import cache

from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.genai import types

from entropy_testing import Reply, get_weather


@cache
def _tls():
    """Each client would load the certificates again, which takes longer than a test."""
    import ssl

    return ssl.create_default_context()


def gemini(url, model="gemini-2.5-flash"):
    options = types.HttpOptions(client_args={"verify": _tls()}, async_client_args={"verify": _tls(), "ssl": _tls()})
    # With a key, and Vertex mode off, the client looks for no credentials.
    settings = {"api_key": "dummy-key", "enterprise": False, "http_options": options}
    return Gemini(model=model, base_url=url, client_kwargs=settings)


def weather_agent(url, **settings):
    defaults = {"name": "assistant", "instruction": "Be concise.", "model": gemini(url), "tools": [get_weather]}
    return LlmAgent(**defaults | settings)


def player(server, name, **settings):
    """An agent whose requests `cast` knows."""
    return LlmAgent(name=name, instruction=f"Play <{name}>.", model=gemini(server.url), **settings)


def cast(server, **roles):
    """Give each player its answer, or a pair: one before it has a tool's result, and one after."""

    def script(request):
        (answer,) = (answer for name, answer in roles.items() if f"Play <{name}>" in request.system)
        if isinstance(answer, tuple):
            answer = answer[bool(request.new_results)]
        return Reply(answer) if isinstance(answer, str) else answer

    server.script = script


def outline(run):
    names = {
        "llm_call": lambda event: f"model {event.agent}",
        "tool_call": lambda event: f"tool {event.name}",
        "message": lambda event: f"{event.kind} {event.sender}>{event.recipient}",
    }
    return [names[event.type](event) for event in run.events]
