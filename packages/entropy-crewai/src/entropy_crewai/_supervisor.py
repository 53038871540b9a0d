"""Listen to one turn, and stop it when it must not go on."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, NoReturn

from crewai.events.stream_context import add_stream_sink, reset_stream_sinks
from crewai.hooks.dispatch import HookAborted, InterceptionPoint, get_scoped_hooks, scoped_hooks

from entropy_core.sdk import TooManyModelCalls, TraceBuilder, UnsupportedFramework

from ._branches import Branches
from ._isolation import MEMORY_IS_SHARED
from ._recorder import Recorder
from ._sharing import CrewLocks
from ._unattended import ask_a_person, asks_at_the_terminal, forget_daemon_threads

_STARTS = {"llm_call_started", "tool_usage_started", "task_started", "crew_kickoff_started", "method_execution_started"}
_UNSEEN = (
    "An agent ran, but CrewAI reported no model call, so max_model_calls cannot stop it, and only calls that go over "
    "HTTP are in its traces. A custom BaseLLM has to emit CrewAI's LLM events."
)
_innermost: ContextVar[object] = ContextVar("entropy_crewai_supervisor", default=None)


class Supervisor:
    """A context manager around a kickoff. Events come in the context, and the thread, of whatever emits them.

    CrewAI catches exceptions in many places and carries on, so once the turn is over, every later step is aborted.
    """

    def __init__(self, builder: TraceBuilder, root: Any, locks: CrewLocks, warn: Callable[[str], None]) -> None:
        self._builder, self._locks, self._warn = builder, locks, warn
        self._recorder, self._branches = Recorder(builder), Branches(builder, root)
        self._over = False
        self._question: str | None = None
        self._stack = ExitStack()

    def __enter__(self) -> None:
        hooks = {point: get_scoped_hooks(point) for point in InterceptionPoint}
        hooks[InterceptionPoint.POST_TOOL_CALL].append(self._recorder.note_result)
        self._stack.callback(setattr, self._builder, "branch", self._builder.branch)
        self._stack.enter_context(scoped_hooks(hooks))
        self._stack.callback(reset_stream_sinks, add_stream_sink(self._on_event))
        self._stack.callback(_innermost.reset, _innermost.set(self))
        self._stack.callback(ask_a_person.reset, ask_a_person.set(self._ask))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self._stack.close()
        # Threads that are left, by a timeout or by a task that failed beside them, stop at their next step.
        self._over = True
        if isinstance(error, asyncio.CancelledError):
            forget_daemon_threads()
            return False
        self._locks.release()
        if self._question is not None:
            self._builder.output = None
            self._builder.stop_for_approval(self._question)
            return True
        self._branches.note_races()
        return False

    def _on_event(self, source: Any, event: Any) -> None:
        if _innermost.get() is not self:  # a bound agent inside one of our tools records itself
            return
        kind = event.type
        if kind == "crew_kickoff_started":
            self._locks.acquire(source)
        elif kind == "lite_agent_execution_started":  # each kickoff of an agent has its own executor, so none waits
            self._locks.warn_if_shared(source)
        elif kind in ("crew_kickoff_completed", "crew_kickoff_failed"):
            self._locks.release(source)
        elif kind == "human_feedback_requested" or (kind == "flow_input_requested" and asks_at_the_terminal(source)):
            self._ask(event.message)
        elif kind in ("memory_save_started", "memory_query_started"):
            self._warn(MEMORY_IS_SHARED)
        elif kind in ("agent_execution_completed", "lite_agent_execution_completed") and not self._recorder.model_calls:
            self._warn(_UNSEEN)
        if self._over and kind in _STARTS:
            self._abort()
        self._branches.on_event(source, event)
        try:
            self._recorder.on_event(source, event)
        except (TooManyModelCalls, UnsupportedFramework) as error:
            self._builder.stop(error)
            self._abort()

    def _ask(self, question: str) -> NoReturn:
        if not self._over:
            self._question = question
        self._abort()

    def _abort(self) -> NoReturn:
        self._over = True
        raise HookAborted("the trial has ended", source="EntroPy")  # the one exception that agents do not retry
