"""Checks of runs that go wrong."""

from entropy import AdapterError, AgentRun, RunError

from .._server.script import Drop, Fault, Reply
from .bench import Bench, ConformanceError, require, require_equal
from .model import NO_RETRY, forecaster, question, usage_of


def _error_of(run: AgentRun, after: str) -> RunError:
    if run.error is None:
        raise ConformanceError(f"After {after}, the run has no error. Its output is {run.output!r}.")
    return run.error


async def _error_after(bench: Bench, fault: Fault | Drop, kind: str) -> RunError:
    bench.server.script = lambda _: fault
    what = f"an HTTP {fault.status}" if isinstance(fault, Fault) else "a dropped connection"
    error = _error_of(await bench.agent.run(question(7)), f"{what} from the model")
    require(bench.server.conversations, f"The run failed before it called the model: {error}")
    require_equal(f"The error's kind after {what} ({error})", error.kind, kind)
    return error


async def a_failed_run_keeps_its_trace(bench: Bench) -> None:
    good = bench.requests_per_turn - 1
    bench.server.script = lambda request: forecaster(request) if request.number <= good else Fault(400)
    try:
        run = await bench.agent.invoke(question(7))
    except AdapterError as error:
        if error.trace is None:
            raise
        run = error.trace
    _error_of(run, "an HTTP 400 from the model")
    wanted = [usage_of(request).input for request in bench.server.conversations[:good]]
    kept = [call.input_tokens for call in run.llm_calls if call.error is None]
    require_equal("Input tokens of the model calls that ended well", kept, wanted)
    bench.judge_tools(run, [7])
    require(any(call.error for call in run.llm_calls), "The model call that failed is not in the trace with its error.")


async def outages_are_the_providers(bench: Bench) -> None:
    await _error_after(bench, Fault(503, NO_RETRY), "provider")
    error = await _error_after(bench, Fault(429, NO_RETRY | {"Retry-After": "0.05"}), "provider")
    if bench.server.conversations[-1].dialect != "ollama":  # whose errors keep no headers
        require_equal("The error's retry_after", error.retry_after, 0.05)


async def a_dropped_connection_is_the_providers(bench: Bench) -> None:
    await _error_after(bench, Drop(), "provider")


async def refusals_are_not_outages(bench: Bench) -> None:
    await _error_after(bench, Fault(400), "agent")
    await _error_after(bench, Fault(401), "access")


async def a_tools_failure_is_recorded_as_the_tools(bench: Bench) -> None:
    lookup = Reply(tool="get_weather", args={"city": "Atlantis"})
    bench.server.script = lambda request: lookup if request.number == 1 else Reply("No forecast.")
    run = await bench.agent.run("What is the weather in Atlantis?")
    recorded = [(call.name, bool(call.error)) for call in run.tool_calls]
    require_equal("Tool calls, with whether each has an error", recorded, [("get_weather", True)])
    # A framework may end the run or tell the model, but a retry would hide the failure.
    require(run.error is None or run.error.kind == "agent", f"A tool's 503 is not the agent's error: {run.error!r}")
