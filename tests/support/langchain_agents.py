"""LangChain models and agents that talk to the scripted server."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from entropy import Case, Suite
from entropy_testing import Reply, get_weather


def chat(url, **options):
    return ChatOpenAI(
        **{"model": "gpt-4o-mini", "base_url": f"{url}/v1", "api_key": "dummy", "max_retries": 0} | options
    )


def weather_agent(url, tools=(get_weather,), **options):
    return create_agent(chat(url), list(tools), **{"system_prompt": "Be concise."} | options)


def calls_then_answers(tool, args, answer="done"):
    """A script that asks for one tool, and answers once it has a result."""
    return lambda request: Reply(answer) if request.new_results else Reply(tool=tool, args=args)


def converse(agent, *turns, trials=1, **case):
    return Suite(retries=0).run(agent, [Case(turns=list(turns), **case)], trials=trials)
