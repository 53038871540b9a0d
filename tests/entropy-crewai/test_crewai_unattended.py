import json
import os
import subprocess
import sys
import threading

import pytest
from crewai.core.providers.human_input import SyncHumanInputProvider, reset_provider, set_provider
from crewai.events.stream_context import add_stream_sink, reset_stream_sinks
from crewai.execution import get_execution_uuid
from crewai.flow.async_feedback.types import HumanFeedbackPending
from crewai.flow.flow import Flow, listen, start
from crewai.flow.human_feedback import human_feedback
from crewai.hooks.dispatch import InterceptionPoint, scoped_hooks
from crewai.hooks.tool_hooks import ToolCallHookContext

from crewai_agents import agent, crew, crew_of
from entropy import Case, EntropyWarning, Suite, from_crewai
from forks import ROOT


@pytest.fixture(autouse=True)
def prompts(monkeypatch):
    asked = []
    monkeypatch.setattr("builtins.input", lambda *args: asked.append(args) or "")
    yield asked
    assert not asked


def test_a_task_with_human_input_stops_for_approval(server):
    run = from_crewai(crew_of(agent(server.url, max_retry_limit=2), task={"human_input": True}))("In City1?")
    assert (run.error.kind, run.output, len(server.requests)) == ("approval", None, 2)
    assert "sunny in City1" in run.error.message


def test_the_users_own_feedback_provider_answers(server):
    class Approving(SyncHumanInputProvider):
        def handle_feedback(self, formatted_answer, context):
            return formatted_answer

    token = set_provider(Approving())
    try:
        assert from_crewai(crew(server.url, task={"human_input": True}))("In City1?").error is None
    finally:
        reset_provider(token)


def test_a_hook_that_asks_stops_for_approval_in_a_trial_and_still_asks_outside(server, prompts):
    def gate(context):
        context.request_human_input(f"Allow {context.tool_name}?")

    with scoped_hooks({InterceptionPoint.PRE_TOOL_CALL: [gate]}):
        run = from_crewai(crew(server.url))("In City1?")
    assert run.error.kind == "approval" and "Allow get_weather?" in run.error.message
    assert len(server.requests) == 1 and "blocked" in run.tool_calls[0].error and not prompts
    gate(ToolCallHookContext("x", {}, None))
    assert prompts.pop() == ()


class Later:
    def request_feedback(self, context, flow):
        raise HumanFeedbackPending(context=context)


@pytest.mark.parametrize("provider", [None, Later()])
def test_a_flow_that_wants_feedback_stops_for_approval(provider):
    class Reviewed(Flow):
        @start()
        @human_feedback(message="Good enough?", provider=provider)
        def draft(self):
            return "A draft."

        @listen(draft)
        def publish(self):
            return "Published."

    run = from_crewai(Reviewed())({})
    assert (run.error.kind, run.output) == ("approval", None) and "Good enough?" in run.error.message


def test_a_flow_that_asks_stops_for_approval_unless_it_has_a_provider():
    class Asking(Flow):
        @start()
        def name_them(self):
            try:
                return self.ask("Who?")
            except Exception:
                return "nobody"

    class Scripted:
        def request_input(self, message, flow, metadata=None):
            return "Ada"

    assert from_crewai(Asking())({}).error.kind == "approval"
    assert from_crewai(Asking(input_provider=Scripted()))({}).output == "Ada"


def test_a_trial_that_timed_out_makes_no_more_model_calls(server):
    release, ended = threading.Event(), threading.Event()

    def get_weather(city: str) -> str:
        """Slow."""
        release.wait(30)
        return "sunny"

    token = add_stream_sink(lambda _, event: event.type == "crew_kickoff_failed" and ended.set())
    try:
        with pytest.warns(EntropyWarning, match="left threads running"):
            given = crew_of(agent(server.url, [get_weather], max_retry_limit=2))
            results = Suite(timeout=1).run(given, [Case("x")], trials=1)
    finally:
        reset_stream_sinks(token)
        release.set()
    assert results["timeouts"] == 1 and ended.wait(30) and len(server.requests) <= 1


@pytest.mark.parametrize("tracing", [False, True])
def test_tracing_is_left_to_crewai_only_if_asked(server, monkeypatch, tracing):
    started = []
    monkeypatch.setattr("crewai.execution._start_tracing", lambda *args: started.append(args))
    assert from_crewai(crew(server.url), tracing=tracing)("x").error is None
    assert len(started) == tracing and get_execution_uuid() is None


def test_importing_the_adapter_imports_no_sdk():
    code = "import sys, entropy_crewai; sys.exit('crewai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_first_run_sends_nothing_asks_nothing_and_exits_though_a_tool_hangs(tmp_path):
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("CREWAI_", "OTEL_", "DO_NOT", "CI"))
    }
    env = {name: value for name, value in env.items() if not name.lower().endswith("_proxy")}
    script = ROOT / "tests" / "support" / "crewai_first_run.py"
    done = subprocess.run(
        [sys.executable, script],
        env=env | {"HOME": str(tmp_path)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    (report,) = [json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"statuses"')]
    assert report == {"statuses": ["passed"] * 3 + ["timeout", "passed"], "sent": [], "prompts": []}
