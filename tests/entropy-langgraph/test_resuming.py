import os
import subprocess
import sys
from pathlib import Path

import pytest
from langchain.agents.middleware import ModelCallLimitMiddleware, dynamic_prompt
from langchain.agents.structured_output import ToolStrategy
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import create_model

import langchain_agents
from entropy import Case, LogError, Suite, from_import
from entropy_testing import ModelServer, Reply
from langchain_agents import weather_agent


def build(url, inner="Know things.", reply="a", limit=5, late="x", field="n"):
    expert = weather_agent(url, system_prompt=inner, response_format=ToolStrategy(create_model("Out", **{field: int})))

    def ask(question: str) -> str:
        """Ask the expert."""
        return expert.invoke({"messages": [question]})["messages"][-1].text + reply

    @dynamic_prompt
    def prompt_for(request):
        return late

    middleware = [ModelCallLimitMiddleware(run_limit=limit), prompt_for]
    return weather_agent(url, [ask], middleware=middleware, checkpointer=InMemorySaver())


def script(talk):
    if "Out" in talk.tools:
        return Reply(tool="Out", args={"n": 1})
    return Reply("done") if talk.results else Reply(tool="ask", args={"question": "Why?"})


@pytest.fixture
def server():
    with ModelServer(script=script) as running:
        yield running


def run(agent, log, trials):
    return Suite(seed=1).run(agent, [Case("hi")], trials, log=log, resume=log.exists())


@pytest.mark.parametrize("edit", ["inner", "reply", "limit", "late", "field"])
def test_an_edit_anywhere_on_a_logged_path_refuses_a_resume(server, tmp_path, edit):
    run(build(server.url), tmp_path / "log", 1)
    with pytest.raises(LogError):
        run(build(server.url, **{edit: 1 if edit == "limit" else "edited"}), tmp_path / "log", 2)


def test_an_agent_resumes_after_it_has_run_and_when_rebuilt_against_another_server(server, tmp_path):
    agent = build(server.url)
    for trials in (1, 2):
        run(agent, tmp_path / "log", trials)
    with ModelServer(script=script) as other:
        assert run(build(other.url), tmp_path / "log", 3)["passed"] == 3
        assert len(other.requests) == 3


def test_a_graph_whose_source_names_another_port_is_refused(tmp_path, monkeypatch):
    def from_source(url, name):
        source = f"from langchain_agents import weather_agent\nagent = weather_agent({url!r})"
        (tmp_path / f"{name}.py").write_text(source)
        return from_import(f"{name}.py:agent", tmp_path)

    monkeypatch.syspath_prepend(tmp_path)
    with ModelServer() as first, ModelServer() as other:
        run(from_source(first.url, "graph_before"), tmp_path / "log", 1)
        with pytest.raises(LogError, match=f"another port, {other.url.rpartition(':')[2]}, which your source names"):
            run(from_source(other.url, "graph_after"), tmp_path / "log", 2)
        assert not other.requests


def test_an_agent_resumes_in_another_process(server, tmp_path):
    log = tmp_path / "log"
    run(build(server.url), log, 1)
    code = f"from test_resuming import *; assert run(build({server.url!r}), Path({str(log)!r}), 2)['passed'] == 2"
    path = os.pathsep.join(str(Path(file).parent) for file in (__file__, langchain_agents.__file__))
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": path}, check=True)
    assert len(server.requests) == 6
