"""The builder of a turn that is running, with what the engine and the wire need of it."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from time import perf_counter, time
from typing import Any

from ..intercepting.interceptors import Interceptor
from ..records.error import RunError, classify
from ..records.events import LLMCall
from ..records.faults import ErrorKind
from ..records.run import AgentRun, StreamEvent
from .builder import TraceBuilder, active_branch
from .pending import PendingToolCall, open_calls
from .scope import AttemptScope, active_pool
from .wire import Joined, Reported, SeenCall

_NO_MODEL_CALLS = (
    "The agent answered with no model call that EntroPy could see: its model uses no known HTTP API, a cache "
    "answered, or the wire is off. Such trials have no model calls, tokens or cost, and cannot be replayed."
)


class TurnBuilder(TraceBuilder):
    agent: Any = None  # the bound agent that takes the turn; behind a factory, the one that it built
    exception: BaseException | None = None
    ended = False
    _waited_before = 0.0

    def attach(self, scope: AttemptScope, interceptors: tuple[Interceptor, ...]) -> None:
        self._scope, self._interceptors, self._waited_before = scope, interceptors, scope.total

    def give_to(self, agent: Any, warn: Callable[[str], None]) -> None:
        self.agent, self._warn, self._stamps_tools = agent, warn, not agent.reports_model_calls

    def stream_to(self, sink: Callable[[StreamEvent], None] | None) -> None:
        self._sink = sink

    @property
    def interceptors(self) -> tuple[Interceptor, ...]:
        return self._interceptors

    @property
    def seen(self) -> Sequence[SeenCall]:
        return self._seen

    @property
    def has_model_calls(self) -> bool:
        return self._llm_calls > 0

    def see(self, call: SeenCall, made: int) -> int | None:
        """Take a request that the wire is about to send, after ``made`` that count toward the cap.

        Gives the step of the adapter's model call that it belongs to, if one is open.
        """
        self._admit_call(made, on_wire=True)
        self._seen.append(call)
        if span := next((span for span in open_calls.get() if span._builder is self and not span.done), None):
            span._call = span._call.model_copy(update={"input_text": call.input_text})  # a stream shows it at once
        return span.step if span else None

    def join(self, run: AgentRun) -> None:
        self._joined.append(Joined(run, active_branch.get(), active_pool.get()))

    def disown(self, run: AgentRun) -> AgentRun:
        """Drop all of the turn's calls, which may have been made for other trials, and say that they are lacking."""
        assert self._scope is not None
        self._scope.lacks_models |= bool(self._seen or run.llm_calls)
        self._scope.lacks_tools |= bool(run.tool_calls or self._joined)
        self._scope.calls.forget(self._seen)
        self._seen, self._joined = [], []
        return run.model_copy(update={"events": ()})

    def start_traced_tool(self, name: str, arguments: dict[str, Any]) -> PendingToolCall:
        pending = self.start_tool_call(name, arguments)
        if active_pool.get():
            self._stamp(pending._position)
            pending._call = pending._call.model_copy(update={"origin": "joined"})
        return pending

    def discard_events(self) -> None:
        self._events.clear()

    def restart_clock(self) -> None:
        self._started_at, self._began = time(), perf_counter()

    def failed(self, error: BaseException, kind_of: Callable[[BaseException], ErrorKind | None]) -> AgentRun:
        """The run of a turn that raised. An error that was given to ``stop`` goes before what came of it."""
        self.exception = cause = self._stopped or error
        from_models = [error for _, error in self._model_errors]
        last = next((error for position, error in self._model_errors if position == len(self._events) - 1), None)
        self.error = classify(
            cause, kind=kind_of(cause), from_models=from_models, from_tools=self._tool_errors, last_model_error=last
        )
        if self._stopped:
            self.output = None
        return self.build()

    def complete(self, run: AgentRun, *, cut_short: bool = False) -> AgentRun:
        """The run with all that its adapter did not see, and without the time that it waited for a provider."""
        self.ended = True
        agent, scope = self.agent, self._scope
        if agent is None or scope is None:
            return run
        if self._seen or self._joined or (self._times and any(len(time) > 1 for time in list(self._times.values()))):
            times = {id(self._events[at]): time for at, time in dict(self._times).items() if at < len(self._events)}
            knows = not agent.is_plain, agent.reports_model_calls, agent.control_tools
            reported = Reported(run.events, times, self._joined, *knows)
            events, added = scope.wire.merge(reported, self._seen, not cut_short)
            run = run.model_copy(update={"events": events})
            for event in added:
                self._emit(event)
        if not (agent.reports_model_calls or cut_short or run.error or run.llm_calls):
            self._warn(_NO_MODEL_CALLS)
        if (scope.calls.seen or scope.total) and run.latency_ms and (waited := scope.seconds() - self._waited_before):
            run = run.model_copy(update={"latency_ms": max(run.latency_ms - waited * 1000, 0.0)})
        return run

    def outage(self) -> RunError | None:
        """A provider's fault that no later call of the same agent made good, as when a sub-agent's is swallowed."""
        for position, error in sorted(self._model_errors, key=lambda entry: -entry[0]):
            failed, *later = self._events[position:]
            if not any(_makes_good(call, failed) for call in later):
                found = classify(error, from_models=[error])
                if found.kind in ("provider", "access"):
                    return found
        return None

    @property
    def had_model_errors(self) -> bool:
        return bool(self._model_errors)

    def raised(self) -> list[BaseException]:
        return [*self._tool_errors, *filter(None, [self.exception])]


active_builder: ContextVar[TurnBuilder | None] = ContextVar("entropy_builder", default=None)


def open_builder(scope: AttemptScope) -> TurnBuilder | None:
    """The caller's builder, or the trial's if it has none that is open, as in a worker that a setup started."""
    builder = active_builder.get()
    return scope.builder if builder is None or builder.ended else builder


def _makes_good(call: object, failed: Any) -> bool:
    """Agents may have no name, and then a sub-agent is told from its caller by its deeper branch."""
    if not isinstance(call, LLMCall) or call.error is not None or not isinstance(failed, LLMCall):
        return False
    same_prompt = bool(call.input_text) and call.input_text == failed.input_text
    return call.agent == failed.agent and (len(call.branch) >= len(failed.branch) or same_prompt)
