"""One attempt at a trial: set up, run each turn, grade, and clean up, within the time limit."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable
from contextlib import AsyncExitStack
from time import perf_counter
from typing import Any, Literal, cast

from .._adapters.base import BaseAdapter
from .._calls import strays, turns
from .._calls.blame import blame, could_have_mattered
from .._calls.builder import TraceBuilder, active_builder
from .._calls.conversation import Conversation
from .._calls.interceptors import CannotIntercept, InterceptorFailed
from .._calls.trial_calls import TrialCalls, active_calls
from .._dataset.case import Case, Turn
from .._errors import UnsupportedFramework
from .._grading.grade import PASSED, Grade, Grading
from .._identity.values import private_copy
from .._records.error import RunError, describe
from .._records.exchange import Caller
from .._records.run import AgentRun, join_turns, one_turn
from .._records.texts import known_messages
from .._results.sight import UNREAD
from .._results.trial import Status
from .._runtime import threads
from .._runtime.loops import stops_us
from .._runtime.scope import TrialContext, active_trial
from .setups import enter_setup
from .users import TURNS_SPENT, UserFailed, ask_user
from .watchdog import GRACE_SECONDS
from .watching import rests_on_unread
from .wire_notes import ANSWERED_AFTER_A_FAULT, NOTHING_RECORDED, EmptyTrace, unread_notes

Outcome = tuple[Status, str, AgentRun]
_Phase = Literal["setup", "user", "agent", "check", "cleanup"]
_CALLERS: dict[_Phase, Caller] = {
    "setup": "setup",
    "user": "user",
    "agent": "agent",
    "check": "check",
    "cleanup": "setup",
}
THREADS_LEFT = (
    "Trials that timed out left threads running, since Python cannot stop one. Their model calls are refused, but they "
    "may still call tools or change what later trials see. They do not keep the process alive."
)


class Interrupted(Exception):
    """A KeyboardInterrupt on its way to the caller; as itself, it would tear down the event loop."""


class Attempt:
    """Runs in a task of its own, so that it starts from a clean context and can be abandoned if it will not stop."""

    notes: tuple[str, ...] = ()
    grade: Grade = PASSED  # its criterion and scores go into the trial
    loop_was_blocked = False
    seed: int | None = None  # as the trial began with, which an interceptor may have set
    task: asyncio.Task[None]
    _grading: Grading
    _phase: _Phase = "agent"
    _deadline = math.inf  # on a clock that stands still while the trial waits for a provider
    _expired: Outcome | None = None
    _outcome: Outcome | None = None
    _builder: TraceBuilder | None = None
    _unseen_outage: RunError | None = None

    def __init__(self, agent: BaseAdapter, case: Case, trial: TrialContext, calls: TrialCalls, timeout: float) -> None:
        self._agent, self._case, self.trial, self.calls, self._timeout = agent, case, trial, calls, timeout
        self.answering = agent  # behind a factory, the agent that it built
        self._runs: list[AgentRun] = []
        self._inputs: list[Any] = []

    @property
    def deadline(self) -> float:
        return self._deadline if self._expired else max(self._deadline + self.calls.seconds(), self.calls.grace_until)

    def start(self) -> asyncio.Future[Outcome]:
        loop = asyncio.get_running_loop()
        self._done: asyncio.Future[Outcome] = loop.create_future()
        self.task = loop.create_task(self._main())
        self.calls.task = None if self._agent._blocking else self.task
        return self._done

    def expire(self) -> None:
        """The time is up: ask the attempt to stop, and the second time, go on without it."""
        if self._expired is None:
            self._expired = self.timed_out()
            self._deadline = perf_counter() + GRACE_SECONDS
        else:
            self._deadline = math.inf
            self._finish(self._expired)
        self.task.cancel()

    def timed_out(self) -> Outcome:
        """The outcome if the attempt ends now. From here on, its model calls are refused."""
        self.calls.abandoned = True
        limit = f"timed out after {self._timeout:g} s"
        if self._phase == "setup":
            return self._setup_failed(RunError(type="TimeoutError", message=limit, kind="setup"))
        if self._phase == "cleanup" and self._outcome:
            return self._blamed(_with_fault(self._outcome, f"cleaning up {limit}"))
        if self._phase == "user":
            return "check_error", f"the user {limit}", self._so_far()
        if self._phase == "check":
            self.grade = self._grading.cut_short(f"a check {limit}")
            return self._blamed((self.grade.status, self.grade.reason, self._so_far()))
        return self._blamed(
            ("timeout", limit, self._cut_short(RunError(type="TimeoutError", message=limit, kind="timeout")))
        )

    async def concluded(self, outcome: Outcome) -> Outcome:
        """The outcome with what is known only afterwards: the last calls' usage, and the interceptors' word."""
        calls, (status, reason, run) = self.calls, outcome
        if self._builder is not None and run.error and (calls.seen or self._builder._llm_calls):  # a turn was cut short
            until = perf_counter() + GRACE_SECONDS
            while perf_counter() < until and self._may_be_in_a_call():
                await asyncio.sleep(0.01)
            run = run.model_copy(update={"events": self._cut_short(run.error).events})
        if calls.broken and run.error:  # an SDK may pass an interceptor's exception on as a connection error
            run = run.model_copy(update={"error": run.error.model_copy(update={"kind": "agent"})})
        lost = run.error is not None and run.error.kind in ("provider", "access")
        if calls.interceptors and not lost and (fault := calls.broken or await turns.finish(calls.interceptors)):
            status, reason, self.grade = "check_error", fault, PASSED
        return status, reason, run

    def _may_be_in_a_call(self) -> bool:
        """Of a model that is off the wire, we learn of a call only when its thread reports it."""
        if self.calls.seen:
            return not all(call.ended_at for call in self.calls.seen)
        return threads.threads_working_for(self.trial) > 0

    def _cut_short(self, error: RunError) -> AgentRun:
        builder = self._builder or TraceBuilder()
        partial = builder._complete(builder.build(), cut_short=True)
        return self._joined([*self._runs, partial.model_copy(update={"error": error, "output": None})])

    def _blamed(self, outcome: Outcome) -> Outcome:
        """A provider's fault that went unanswered is the run's error. A failed grade keeps its reason beside it."""
        status, reason, run = outcome
        calls, held_up = self.calls.agents(), self.calls.held_up()
        # If we kept its first call until it gave up, it starts again whatever it answered.
        graded = run.error is None and self._case.graded and not (held_up and not self.calls.answered())
        if graded and status != "failed":
            return outcome
        error = blame(run, calls, self._unseen_outage, held_up)
        if error is run.error or (run.error is None and not could_have_mattered(run, calls)):
            return outcome
        if graded:
            self.notes += (ANSWERED_AFTER_A_FAULT,)
            return status, reason, run.model_copy(update={"error": error})
        self.grade = PASSED
        return "error", str(error), run.model_copy(update={"error": error})

    def _finish(self, outcome: Outcome) -> None:
        if outcome is self._expired and threads.threads_working_for(self.trial):
            self.notes += (THREADS_LEFT,)
        if not self._done.done():
            self._done.set_result(outcome)

    def _enter(self, phase: _Phase, used: float = 0.0) -> None:
        if self._expired is None:
            self._phase, self.calls.caller = phase, _CALLERS[phase]
            self._deadline = perf_counter() - self.calls.total + self._timeout - used

    def _time_left(self) -> float:
        return self._deadline + self.calls.seconds() - perf_counter()

    async def _main(self) -> None:
        active_trial.set(self.trial)
        active_calls.set(self.calls)
        known_messages.set({})
        if active_builder.get() is not None:  # the suite itself runs inside an agent
            active_builder.set(None)
        try:
            if self._agent._interceptors:
                self.calls.interceptors = tuple(make(self.trial) for make in self._agent._interceptors)
            self.seed = self.trial.seed
            outcome = await (self._run_and_grade() if self._case.setup is None else self._with_setup(self._case.setup))
            self._finish(
                self._expired or (self._blamed(outcome) if self.calls.seen or self._unseen_outage else outcome)
            )
        except asyncio.CancelledError as error:
            # If the run itself is being cancelled, nobody waits for this. Otherwise the agent cancelled its own task.
            run = AgentRun(input=self._case.input, error=RunError.from_exception(error))
            self._finish(self._expired or ("error", "the agent cancelled its own task", run))
        except (Exception, KeyboardInterrupt) as error:
            if not self._done.done():
                self._done.set_exception(Interrupted() if isinstance(error, KeyboardInterrupt) else error)

    async def _run_and_grade(self, checks_on_loop: bool = False) -> Outcome:
        case, conversation = self._case, Conversation()
        self._grading = grading = Grading(checks_on_loop)
        context = (
            {name: self._private(v, f"context[{name!r}]") for name, v in case.context.items()} if case.context else {}
        )
        try:
            if case.turns or case.user:
                run = await self._converse(conversation, context, checks_on_loop)
            else:
                run = await self._take_turn(case.input, conversation, context)
            if run is None:
                return self._expired or self.timed_out()
            if self.trial._has_metadata:
                run = turns.with_metadata(run, self.trial)
            unread = tuple(unread_notes(run, self.calls)) if self.calls.seen or self.calls.unread else ()
            self.notes += unread
            if run.error is not None:
                return "timeout" if run.error.kind == "timeout" else "error", str(run.error), run
            self._enter("check")
            if case.check_run is None or run.events:
                await grading.apply(case, run)
            else:
                await grading.apply(case, run.model_copy(update={"events": (empty := EmptyTrace())}))
                self.notes += (NOTHING_RECORDED,) if empty.read else ()
            grade = grading.grade()
            if (unread or self.calls.unread) and rests_on_unread(case, grade, run, self.calls, self.answering):
                grade = Grade("check_error", UNREAD, "trace", {})
            self.grade = grade
            self._outcome = (grade.status, grade.reason, run)
            return self._outcome
        except (UserFailed, InterceptorFailed) as error:
            return "check_error", str(error), self._so_far()
        finally:
            if conversation._closers:
                await self._agent._close(conversation)

    async def _converse(self, conversation: Conversation, context: dict[str, Any], on_loop: bool) -> AgentRun | None:
        """The case's own turns, each graded, and then its user's. ``None`` means that the time ran out."""
        case, used = self._case, 0.0
        script = case.turns or (Turn(case.input),)
        for number in range(len(script) if case.user is None else case.max_turns):
            self.calls.turn = number
            if number < len(script):
                input = script[number].input
            else:
                self._enter("user")
                if (input := await ask_user(cast(Any, case.user), conversation.history, on_loop)) is None:
                    return self._so_far()
            run = await self._take_turn(input, conversation, context, used)
            if run is None or run.error is not None:
                return run and self._so_far()
            used = self._timeout - self._time_left()
            conversation._exchanges.append((self._inputs[-1], run.output))
            if number < len(script) and script[number]._has_criteria:
                self._enter("check")
                await self._grading.apply(script[number], one_turn(self._so_far(), number), number)
        if case.user is not None:
            self.notes += (TURNS_SPENT,)
            self.trial.run_metadata["max_turns_reached"] = True
        return self._so_far()

    async def _take_turn(
        self, input: Any, conversation: Conversation, context: dict[str, Any], used: float = 0.0
    ) -> AgentRun | None:
        """The run of one turn, or ``None`` if its time ran out."""
        calls, interceptors = self.calls, self.calls.interceptors
        if interceptors:
            self._enter("user")
            input = await turns.before_turn(interceptors, self._private(input))
        self._inputs.append(input)
        self._enter("agent", used)
        builder = self._builder = calls.builder = TraceBuilder("", input, conversation)
        builder._attach(calls, interceptors)
        run = await self._agent._execute(builder, input if type(input) is str else self._private(input), context)
        self.answering = builder._owner
        if calls.helpers and self.answering._traces_tools and await strays.has_a_worker(calls):
            run = self._disowned(run, builder)
        if builder._model_errors:
            self._unseen_outage = builder._outage() or self._unseen_outage
        if self._expired or (perf_counter() > self._deadline and self._time_left() < 0):
            return None  # it ignored the cancellation, or blocked the loop
        self._builder = calls.builder = None
        self._runs.append(builder._complete(run))
        if interceptors:
            self._runs[-1] = await turns.after_turn(interceptors, self._runs[-1], builder._raised())
        return self._runs[-1]

    def _disowned(self, run: AgentRun, builder: TraceBuilder) -> AgentRun:
        """A worker that this trial started has made calls while other trials ran, and they may have been for those."""
        calls = self.calls
        calls.lacks_models |= bool(builder._seen or run.llm_calls)
        calls.lacks_tools |= bool(run.tool_calls or builder._joined)
        calls.seen = [call for call in calls.seen if call not in builder._seen]
        builder._seen = builder._joined = ()
        calls.helpers = frozenset()
        for other in strays.in_flight.copy():
            other.lacks_models |= calls.lacks_models
        return run.model_copy(update={"events": ()})

    def _so_far(self) -> AgentRun:
        return self._joined(self._runs)

    def _joined(self, runs: list[AgentRun]) -> AgentRun:
        case = self._case
        if runs and (case.turns or case.user):
            run = join_turns([*self._inputs, *(turn.input for turn in case.turns[len(self._inputs) :])], runs)
        else:
            run = runs[-1] if runs else AgentRun(input=case.input)
        return turns.with_metadata(run, self.trial)

    def _private(self, value: Any, where: str = "input") -> Any:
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
                self.trial.state = await enter_setup(stack, setup, in_thread=lane is not None)
                self._outcome = await self._run_and_grade(checks_on_loop=lane is None)
                self._enter("cleanup")
        except BaseException as error:
            if stops_us(error) or isinstance(error, UnsupportedFramework | CannotIntercept):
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
