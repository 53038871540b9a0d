"""Crews, agents and flows whose model is a ``ModelServer``."""

from functools import cache

from crewai import LLM, Agent, Crew, Task
from crewai.events import crewai_event_bus
from crewai.flow.flow import Flow, listen, start
from crewai.tools import tool

from entropy_testing import get_weather


@cache
def _first_llm():
    return LLM(model="openai/gpt-4o-mini", api_key="dummy", max_retries=0)


def llm(url, **options):
    """A model at ``url``. New clients are slow to make, so all share one pool of connections."""
    first = _first_llm()
    made = first.model_copy(update={"base_url": f"{url}/v1", **options})
    made._token_usage = dict.fromkeys(first._token_usage, 0)
    made._client = first._get_sync_client().with_options(base_url=f"{url}/v1")
    return made


def agent(url, tools=(get_weather,), **options):
    tools = [given if hasattr(given, "args_schema") else tool(given.__name__)(given) for given in tools]
    texts = {"role": "forecaster", "goal": "answer questions", "backstory": "An expert."}
    return Agent(**{**texts, "llm": llm(url), "tools": tools, "max_retry_limit": 0, **options})


def crew_of(member, description="Answer the user: {input}", task=None, others=(), **options):
    tasks = [Task(description=description, expected_output="A short answer.", agent=member, **task or {})]
    return Crew(agents=[member, *others], tasks=tasks, **options)


def crew(url, *args, **options):
    return crew_of(agent(url), *args, **options)


def run_as_user(given, inputs):
    """A plain kickoff, to its very end: CrewAI's listeners go on writing to the object after ``kickoff`` returns."""
    given.kickoff(inputs)
    assert crewai_event_bus.flush()


class WeatherFlow(Flow):
    def __init__(self, url):
        super().__init__()
        self.forecasters = crew(url)
        self.asked = []

    @start()
    def read(self):
        self.asked.append(self.state["input"])

    @listen(read)
    def answer(self):
        return self.forecasters.kickoff({"input": " ".join(self.asked)})
