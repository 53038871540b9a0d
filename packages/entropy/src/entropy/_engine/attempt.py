"""One attempt at a trial: set up, run each turn, grade, and clean up, within the time limit."""

from __future__ import annotations

import asyncio
import inspect
import math
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from time import perf_counter
from typing import Any, Literal

from .._adapters.base import BaseAdapter
from .._dataset.case import Case
from .._dataset.grading import PASSED, Grade, grade, in_turn
from .._records.builder import TraceBuilder
from .._records.conversation import Conversation
from .._records.error import RunError, describe
from .._records.run import AgentRun, join_turns, one_turn
from .._records.values import private_copy
from .._results.trial import Status
from .._runtime import threads
from .._runtime.loops import stops_us
from .._runtime.scope import TrialContext, active_trial
from .watchdog import GRACE_SECONDS

Outcome = tuple[Status, str, AgentRun]
THREADS_LEFT = (
    "Trials that timed out left threads running, since Python cannot stop one. They may still call tools or "
    "change what later trials see; they do not keep the process alive."
)


class Interrupted(Exception):
    """A KeyboardInterrupt on its way to the caller; as itself, it would tear down the event loop."""


class Attempt:
    """Runs in a task of its own, so that it starts from a clean context and can be abandoned if it will not stop."""

    deadline = math.inf
    notes: tuple[str, ...] = ()
    task: asyncio.Task[None]
    _phase: Literal["setup", "agent", "check", "cleanup"] = "agent"
    _expired: Outcome | None = None
    _outcome: Outcome | None = None
    _builder: TraceBuilder | None = None

    def __init__(self, agent: BaseAdapter, case: Case, trial: TrialContext, timeout: float) -> None:
        self._agent, self._case, self.trial, self._timeout = agent, case, trial, timeout
        self._runs: list[AgentRun] = []

    def start(self) -> asyncio.Future[Outcome]:
        loop = asyncio.get_running_loop()
        self._done: asyncio.Future[Outcome] = loop.create_future()
        self.task = loop.create_task(self._main())
        return self._done

    def expire(self) -> None:
        """The time is up: ask the attempt to stop, and the second time, go on without it."""
        if self._expired is None:
            self._expired = self.timed_out()
            self.deadline = perf_counter() + GRACE_SECONDS
        else:
            self.deadline = math.inf
            self._finish(self._expired)
        self.task.cancel()

    def timed_out(self) -> Outcome:
        limit = f"timed out after {self._timeout:g} s"
        if self._phase == "setup":
            return self._setup_failed(RunError(type="TimeoutError", message=limit, kind="setup"))
        if self._phase == "cleanup" and self._outcome:
            return _with_fault(self._outcome, f"cleaning up {limit}")
        if self._phase == "check":
            return "check_error", f"a check {limit}", self._joined(self._runs)
        error = RunError(type="TimeoutError", message=limit, kind="timeout")
        partial = (self._builder or TraceBuilder()).build().model_copy(update={"error": error, "output": None})
        return "timeout", limit, self._joined([*self._runs, partial])

    def _finish(self, outcome: Outcome) -> None:
        if outcome is self._expired and threads.threads_working_for(self.trial):
            self.notes += (THREADS_LEFT,)
        if not self._done.done():
            self._done.set_result(outcome)

    def _enter(self, phase: Literal["setup", "agent", "check", "cleanup"], used: float = 0.0) -> None:
        if self._expired is None:
            self._phase, self.deadline = phase, perf_counter() + self._timeout - used

    async def _main(self) -> None:
        active_trial.set(self.trial)
        try:
            outcome = await (self._converse() if self._case.setup is None else self._with_setup(self._case.setup))
            self._finish(self._expired or outcome)
        except asyncio.CancelledError as error:
            # If the run itself is being cancelled, nobody waits for this. Otherwise the agent cancelled its own task.
            run = AgentRun(input=self._case.input, error=RunError.from_exception(error))
            self._finish(self._expired or ("error", "the agent cancelled its own task", run))
        except (Exception, KeyboardInterrupt) as error:
            if not self._done.done():
                self._done.set_exception(Interrupted() if isinstance(error, KeyboardInterrupt) else error)

    async def _converse(self, checks_on_loop: bool = False) -> Outcome:
        case, agent, conversation = self._case, self._agent, Conversation()
        verdict, used = PASSED, 0.0
        context = (
            {name: self._private(v, f"context[{name!r}]") for name, v in case.context.items()} if case.context else {}
        )
        try:
            for turn in case.turns or (case,):
                self._enter("agent", used)
                self._builder = TraceBuilder("", turn.input, conversation)
                run = await agent._execute(self._builder, self._private(turn.input, "input"), context)
                if self._expired or perf_counter() > self.deadline:  # it ignored the cancellation, or blocked the loop
                    return self._expired or self.timed_out()
                self._builder = None
                self._runs.append(run)
                if run.error is not None:
                    return (
                        "timeout" if run.error.kind == "timeout" else "error",
                        str(run.error),
                        self._joined(self._runs),
                    )
                if turn is not case:
                    used = self._timeout - (self.deadline - perf_counter())
                    number = conversation.turn
                    conversation._exchanges.append((turn.input, run.output))
                    if verdict is PASSED and turn.graded:
                        self._enter("check")
                        found: Grade = await grade(turn, one_turn(self._joined(self._runs), number), checks_on_loop)
                        verdict = found if found is PASSED else in_turn(number, found)
            run = self._joined(self._runs)
            if verdict is PASSED:
                self._enter("check")
                verdict = await grade(case, run, checks_on_loop)
            self._outcome = (*verdict, run)
            return self._outcome
        finally:
            if conversation._closers:
                await agent._close(conversation)

    def _joined(self, runs: list[AgentRun]) -> AgentRun:
        return join_turns([turn.input for turn in self._case.turns], runs) if self._case.turns else runs[-1]

    def _private(self, value: Any, where: str) -> Any:
        if type(value) is str:
            return value

        def shared(part: Any) -> None:
            self.notes += (
                f"A case's {where} holds a {type(part).__name__}, which cannot be copied, so trials share it.",
            )

        return private_copy(value, shared)

    async def _with_setup(self, setup: Callable[[], Any]) -> Outcome:
        """The setup, a sync agent and the checks share a thread; with an async agent, they all stay on the loop."""
        lane = threads.Lane() if self._agent._blocking else None
        threads.lane.set(lane)
        self._enter("setup")
        try:
            async with AsyncExitStack() as stack:
                self.trial.state = await _enter_setup(stack, setup, in_thread=lane is not None)
                self._outcome = await self._converse(checks_on_loop=lane is None)
                self._enter("cleanup")
        except BaseException as error:
            if stops_us(error):
                raise
            if self._outcome is None:
                return self._setup_failed(RunError.from_exception(error, kind="setup"))
            return _with_fault(self._outcome, f"cleaning up after the setup raised {describe(error)}")
        finally:
            if lane is not None:
                lane.close()
        return self._outcome

    def _setup_failed(self, error: RunError) -> Outcome:
        """Like a broken check, a broken setup says nothing of the agent."""
        return "check_error", f"setup failed: {error}", AgentRun(input=self._case.input, error=error)


def _with_fault(outcome: Outcome, fault: str) -> Outcome:
    status, reason, run = outcome
    return ("check_error", fault, run) if status == "passed" else (status, f"{reason}; {fault}", run)


async def _enter_setup(stack: AsyncExitStack, setup: Callable[[], Any], in_thread: bool) -> Any:
    async def call(function: Callable[..., Any], *args: Any) -> Any:
        return await threads.run_in_thread(function, *args) if in_thread else function(*args)

    if inspect.isgeneratorfunction(setup):
        setup = contextmanager(setup)
    elif inspect.isasyncgenfunction(setup):
        setup = asynccontextmanager(setup)
    manager = await call(setup)
    manager = await manager if inspect.iscoroutine(manager) else manager
    # The manager is told of no exception: the agent's are data by now, and a timeout must not skip its clean-up.
    if isinstance(manager, AbstractAsyncContextManager):
        state = await manager.__aenter__()
        stack.push_async_callback(manager.__aexit__, None, None, None)
    elif hasattr(manager, "__enter__"):
        state = await call(manager.__enter__)
        stack.push_async_callback(call, manager.__exit__, None, None, None)
    else:
        raise TypeError(f"setup returned a {type(manager).__name__}; it must make a context manager")
    return state
