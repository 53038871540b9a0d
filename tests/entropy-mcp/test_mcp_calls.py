import subprocess
import sys
from datetime import timedelta

import pytest

from entropy import AdapterError, AgentInput, Case, LogError, Suite, UsageError, find_adapter, from_mcp, list_adapters
from mcp_sessions import MCP_2, connected


def history(session, label, length=0):
    return from_mcp(session, "history")({"label": label, "length": length}).output


def test_a_session_is_found_and_its_tool_run_is_the_default(session):
    binding = find_adapter(session)
    assert binding.name == "mcp" and "mcp" in list_adapters()
    assert binding()("hi").output == "ran: hi"
    assert (binding().name, from_mcp(session, name="mine").name) == ("mcp:run", "mine")
    assert not binding().isolated


def test_importing_the_adapter_imports_no_sdk():
    code = "import sys, entropy_mcp; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_wrong_arguments_are_refused(session):
    with pytest.raises(UsageError, match="ClientSession or Client, not str"):
        from_mcp("server.py")
    with pytest.raises(UsageError, match="tool="):
        from_mcp(session, tool=None)


def test_the_call_is_the_whole_trace(session):
    run = from_mcp(session, "get_weather")("Oslo")
    (call,) = run.events
    assert (call.name, call.arguments, call.result) == ("get_weather", {"city": "Oslo"}, "20 C in Oslo")
    assert call.latency_ms > 0 and call.error is None and run.input_tokens is None


@pytest.mark.parametrize(
    ("tool", "input", "output"),
    [
        ("add", {"a": 2, "b": 3}, 5),
        ("add", {"a": 0, "b": 0}, 0),
        ("add", AgentInput(2, {"a": 5}), 7),
        ("get_weather", AgentInput("Oslo", {"unit": "F"}), "20 F in Oslo"),
        ("get_weather", AgentInput({"city": "Oslo"}, {"unit": "F"}), "20 F in Oslo"),
        ("greet", "Ada", "hello Ada"),
        ("greet", {}, "hello world"),
        ("measure", "four", {"word": "four", "letters": 4}),
        ("judge", "guilty", {"result": "guilty"}),
        ("split", "a b", ["a", "b"]),
        ("split", "", []),
        ("nothing", "x", None),
        ("plain", "text", "text\nand more"),
        ("draw", "a cat", ["a cat", {"type": "image", "data": "cG5n", "mimeType": "image/png"}]),
    ],
)
def test_input_becomes_arguments_and_the_output_is_what_the_tool_returned(session, tool, input, output):
    run = from_mcp(session, tool)(input)
    assert (run.error, run.output) == (None, output)


@pytest.mark.parametrize(
    ("tool", "input", "message"),
    [
        ("add", "2 and 3", "no single required argument for the input (its arguments: a, b)"),
        ("get_weather", AgentInput("Oslo", {"city": "Rome"}), "no single required argument"),
        ("get_weather", {"city": "Oslo", "units": "F"}, "no argument 'units' (its arguments: city, unit)"),
        ("get_weather", AgentInput("Oslo", {"user": 7}), "no argument 'user'"),
        ("forecast", "Oslo", "no tool 'forecast' (its tools: run, get_weather, add, "),
    ],
)
def test_input_that_cannot_reach_the_tool_is_an_error_and_nothing_is_called(session, tool, input, message):
    run = from_mcp(session, tool)(input)
    assert message in run.error.message and not run.events


@pytest.mark.parametrize(("tool", "input"), [("get_weather", "Atlantis"), ("add", {"a": "two", "b": 3})])
def test_is_error_is_an_error_and_is_not_retried(session, tool, input):
    results = Suite().run(from_mcp(session, tool), [Case(input)], trials=2)
    assert (results["errors"], results["provider_errors"], results["retries"]) == (2, 0, 0)
    run = results.trials[0].run
    assert run.error.type == "ToolError" and run.output is None
    assert tool in run.tool_calls[0].error


async def test_invoke_raises_with_the_trace(session):
    with pytest.raises(AdapterError, match="get_weather") as raised:
        await from_mcp(session, "get_weather").invoke("Atlantis")
    assert raised.value.trace.tool_calls[0].arguments == {"city": "Atlantis"}


@pytest.mark.parametrize("tool", ["confirm", "sign_in"])
def test_a_tool_that_asks_the_user_stops_for_approval(session, tool):
    run = from_mcp(session, tool)("delete it")
    assert run.error.kind == "approval" and tool in run.error.message


def test_each_trial_is_one_call_on_the_server(session):
    Suite().run(session, [Case("counted")], trials=5)
    assert history(session, "counted") == ["ran"] * 5


def test_concurrent_trials_get_their_own_answers(session):
    cases = [Case({"label": f"c{n}", "seconds": (16 - n) / 200}, expected=f"c{n}") for n in range(16)]
    assert Suite(concurrency=16).run(from_mcp(session, "wait"), cases, trials=2)["passed"] == 32


def test_a_timeout_cancels_its_own_call_on_the_server_and_no_other(session):
    wait = from_mcp(session, "wait")
    cases = [Case("stuck"), Case({"label": "quick", "seconds": 0}, expected="quick")]
    results = Suite(timeout=1, concurrency=4).run(wait, cases, trials=2)
    assert [trial.status for trial in results.trials] == ["timeout", "timeout", "passed", "passed"]
    assert results.trials[0].run.tool_calls[0].arguments == {"label": "stuck"}
    assert history(session, "stuck", 4) == ["started", "started", "cancelled", "cancelled"]
    assert wait({"label": "after", "seconds": 0}).output == "after"


async def test_the_sessions_own_read_timeout_is_not_an_outage():
    async with connected(read_timeout_seconds=1.5 if MCP_2 else timedelta(seconds=1.5)) as session:
        run = await from_mcp(session).run("hang")
    assert run.error.kind == "agent" and "timed out" in run.error.message.lower()


async def test_every_page_of_tools_is_read():
    async with connected() as session:
        assert (await from_mcp(session).run("x")).output == "ran: x"
        assert "(its tools: first, second, run)" in (await from_mcp(session, "other").run("x")).error.message


async def test_a_protocol_error_with_an_http_code_is_not_an_outage():
    async with connected() as session:
        results = await Suite().arun(session, [Case("503"), Case("429"), Case("401")], trials=1)
    assert [trial.run.error.kind for trial in results.trials] == ["agent"] * 3
    assert results["retries"] == 0


@pytest.mark.parametrize("sync", [True, False])
async def test_a_dead_server_fails_each_later_trial_and_is_not_an_outage(sync):
    cases, suite = [Case("alive"), Case("die"), Case("too late")], Suite(timeout=20)
    async with connected() as session:
        results = suite.run(session, cases, trials=1) if sync else await suite.arun(session, cases, trials=1)
    assert [trial.status for trial in results.trials] == ["passed", "error", "error"]
    assert (results["provider_errors"], results["retries"]) == (0, 0)
    assert all("connection to the MCP server is closed" in trial.reason for trial in results.trials[1:])


async def test_a_resume_takes_a_new_session_but_not_another_tool(tmp_path):
    options = {"dataset": [Case("x")], "log": tmp_path / "run.jsonl"}
    async with connected() as session:
        await Suite(seed=1).arun(session, trials=1, **options)
    async with connected() as session:
        assert (await Suite(seed=1).arun(session, trials=2, resume=True, **options))["passed"] == 2
        with pytest.raises(LogError, match="tool"):
            Suite(seed=1).run(from_mcp(session, "first", name="mcp:run"), trials=3, resume=True, **options)
    async with connected("paged", "2") as session:
        assert from_mcp(session).fingerprint()["server"] == (["paged", "2"] if MCP_2 else [])


def test_a_lone_message_of_the_users_goes_to_a_text_argument_as_its_text(session):
    case = Case([{"role": "user", "content": [{"type": "text", "text": "hi"}]}], expected="ran: hi")
    assert Suite().run(session, [case], trials=1)["passed"] == 1
