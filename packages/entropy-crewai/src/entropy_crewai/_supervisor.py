"""Listen to one turn, and stop it when it must not go on."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NoReturn

from crewai.events.stream_context import add_stream_sink, reset_stream_sinks
from crewai.hooks.dispatch import HookAborted, InterceptionPoint, get_scoped_hooks, scoped_hooks

from entropy import EntropyError, RunError, TraceBuilder

from ._isolation import MEMORY_IS_SHARED
from ._recorder import Recorder
from ._sharing import Turns
from ._unattended import ask_a_person, asks_at_the_terminal, let_the_process_exit

_STARTS = {"llm_call_started", "tool_usage_started", "task_started", "crew_kickoff_started", "method_execution_started"}
_UNSEEN = (
    "An agent ran, but CrewAI reported no model call, so model calls and tokens are missing from its traces. "
    "A custom BaseLLM has to emit CrewAI's LLM events."
)


class TooManyModelCalls(EntropyError):
    """The run went past ``max_model_calls``."""


class _ApprovalNeeded(Exception):
    pass


class Supervisor:
    """A context manager around a kickoff. Events come in the context, and the thread, of whatever emits them.

    CrewAI catches exceptions in many places and carries on. So a reason to stop is kept, is raised again at every
    later step, and decides how the turn ends, whatever the kickoff gives.
    """

    def __init__(self, builder: TraceBuilder, turns: Turns, limit: int, warn: Callable[[str], None]) -> None:
        self._builder, self._turns, self._limit, self._warn = builder, turns, limit, warn
        self._recorder = Recorder(builder, self._coworker_failed)
        self._reason: BaseException | None = None
        self._stack = ExitStack()

    def __enter__(self) -> None:
        hooks = {point: get_scoped_hooks(point) for point in InterceptionPoint}
        hooks[InterceptionPoint.POST_TOOL_CALL].append(self._recorder.note_result)
        self._stack.enter_context(scoped_hooks(hooks))
        self._stack.callback(reset_stream_sinks, add_stream_sink(self._hear))
        self._stack.callback(ask_a_person.reset, ask_a_person.set(self._ask))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self._stack.close()
        # Threads that are left, by a timeout or by a task that failed beside them, stop at their next step.
        reason, self._reason = self._reason, self._reason or asyncio.CancelledError()
        if isinstance(error, asyncio.CancelledError):
            let_the_process_exit()
            return False
        self._turns.give_back()
        if isinstance(reason, _ApprovalNeeded):
            self._builder.output = None
            self._builder.stop_for_approval(str(reason))
            return True
        if reason is not None:
            self._builder.output = None
            raise reason from reason.__cause__
        return False

    def _hear(self, source: Any, event: Any) -> None:
        kind = event.type
        if kind == "crew_kickoff_started":
            self._turns.take(source)
        elif kind == "lite_agent_execution_started":  # each kickoff of an agent has its own executor, so none waits
            self._turns.notice(source)
        elif kind in ("crew_kickoff_completed", "crew_kickoff_failed"):
            self._turns.give_back(source)
        elif kind == "llm_call_started" and self._recorder.model_calls >= self._limit:
            self._stop(
                TooManyModelCalls(f"Stopped after {self._limit} model calls. If it needs more, pass max_model_calls=.")
            )
        elif kind == "human_feedback_requested" or (kind == "flow_input_requested" and asks_at_the_terminal(source)):
            self._ask(event.message)
        elif kind in ("memory_save_started", "memory_query_started"):
            self._warn(MEMORY_IS_SHARED)
        elif kind in ("agent_execution_completed", "lite_agent_execution_completed") and not self._recorder.model_calls:
            self._warn(_UNSEEN)
        if self._reason is not None and kind in _STARTS:
            self._stop(self._reason)
        self._recorder.hear(source, event)

    def _coworker_failed(self, error: BaseException) -> None:
        """CrewAI hands the manager a coworker's outage as text. Its answer then would be counted as its own failure."""
        if RunError.from_exception(error).kind in ("provider", "access"):
            self._reason = self._reason or error

    def _ask(self, question: str) -> NoReturn:
        self._stop(_ApprovalNeeded(question))

    def _stop(self, reason: BaseException) -> NoReturn:
        self._reason = self._reason or reason
        raise HookAborted("the trial has ended", source="EntroPy")  # the one exception that agents do not retry
