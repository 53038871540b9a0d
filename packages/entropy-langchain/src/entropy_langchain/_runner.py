"""Run a runnable for one turn, isolated from other trials, and record it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import nullcontext
from contextvars import ContextVar
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.tracers.context import register_configure_hook
from langsmith import tracing_context

from entropy_core.sdk import TraceBuilder, UsageError, run_in_thread

from ._inputs import Request
from ._intercepting import intercepting
from ._isolation import Isolation
from ._parts import is_middleware, parts_of
from ._recorder import Recorder, Stop, StreamingRecorder
from ._shapes import keeps_history
from ._tools import ToolTraits

# A nested call that is given callbacks of its own does not inherit ours, but still gets those of a hook.
_recorder: ContextVar[BaseCallbackHandler | None] = ContextVar("entropy_langchain_recorder", default=None)
register_configure_hook(_recorder, inheritable=True)


def _is_sync_only(middleware: Any) -> bool:
    """Whether it wraps calls with no async version, which makes ``ainvoke`` raise."""
    own = {name for cls in type(middleware).__mro__ if cls.__name__ != "AgentMiddleware" for name in vars(cls)}
    return any(hook in own and f"a{hook}" not in own for hook in ("wrap_model_call", "wrap_tool_call"))


class Runner:
    """Runs one runnable. It inspects the runnable once, for all trials."""

    def __init__(self, runnable: Any, tracing: bool, warn: Callable[[str], None]) -> None:
        self._runnable, self._tracing, self._warn = runnable, tracing, warn
        found = parts_of(runnable)
        parts = [part.value for part in found]
        self._isolation, self._traits = Isolation(parts), ToolTraits(parts)
        self._sync = any(direct and is_middleware(value) and _is_sync_only(value) for value, direct in found)
        histories = [part for part in parts if keeps_history(part)]
        self._session_keys = ["thread_id", *(spec.id for part in histories for spec in part.history_factory_config)]
        for warning in self._isolation.warnings:
            warn(warning)

    async def run(self, request: Request, builder: TraceBuilder) -> Any:
        """The runnable's result. If it stopped for approval, the builder has that as its error."""
        recorder = (StreamingRecorder if builder.streaming else Recorder)(builder, self._traits, self._warn)
        watcher = None
        if "langgraph" in sys.modules:  # chains run without it
            from ._interrupts import InterruptWatcher

            watcher = InterruptWatcher()
        state = builder.conversation.state
        session = state.setdefault("session", str(uuid4()))
        config = {
            "callbacks": [watcher, recorder] if watcher else [recorder],
            "configurable": dict.fromkeys(self._session_keys, session) | request.configurable,
        }
        result, outer = None, _recorder.get()
        _recorder.set(recorder)
        try:
            with (
                self._isolation.apply(state.setdefault("private", {}), builder.streaming),
                intercepting(builder) if builder.intercepts_tools else nullcontext(),
                nullcontext() if self._tracing else tracing_context(enabled=False, parent=False),
            ):
                if self._sync:
                    result = await run_in_thread(self._runnable.invoke, request.payload, config, **request.options)
                else:
                    result = await self._runnable.ainvoke(request.payload, config, **request.options)
        except Stop:
            pass
        except AttributeError as error:
            if request.text is not None and error.obj is request.payload and hasattr(str, error.name or ""):
                raise UsageError(f"{error}. If this runnable takes plain text, pass input_key=None.") from error
            raise
        finally:
            recorder.closed, builder.branch = True, recorder.branches.root
            if _recorder.get() is recorder:
                _recorder.set(outer)
        builder.raise_if_stopped()
        recorder.branches.forks.note_races()
        if watcher and watcher.question is not None:
            builder.stop_for_approval(watcher.question)
        elif isinstance(result, AIMessage):
            recorder.tools.record_unrun(result)
        _require_delivered(request, recorder.prompts)
        return result


def _require_delivered(request: Request, prompts: list[str]) -> None:
    """Raise ``UsageError`` if the prompts show that the input did not reach the model as it was meant to."""
    if request.chat is not None and any(repr(request.chat) in prompt for prompt in prompts):
        raise UsageError(
            "The model was sent the input's messages as a printed list, so this runnable takes text. Give it text, "
            "or a MessagesPlaceholder for the messages."
        )
    if not request.text or not prompts:
        return
    if any(repr(request.payload) in prompt for prompt in prompts):
        raise UsageError(
            "The model was sent the input as a printed dict, so this runnable takes plain text. Pass input_key=None."
        )
    asked = any(request.text in prompt or "\nuser: " in f"\n{prompt}" for prompt in prompts)
    if "messages" in request.payload and not asked:
        raise UsageError(
            'The input did not reach the model, which was sent no user message. Pass input_key="messages".'
        )
