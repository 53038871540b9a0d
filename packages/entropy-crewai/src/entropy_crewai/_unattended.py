"""Keep a run from uploading anything, asking at the terminal, or holding up the process's exit."""

import os
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import thread as pools
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, NoReturn

from crewai.core.providers.human_input import SyncHumanInputProvider, get_provider, reset_provider, set_provider
from crewai.events.listeners.tracing.utils import set_suppress_tracing_messages
from crewai.execution import clear_execution_uuid, set_execution_uuid
from crewai.flow.async_feedback.providers import ConsoleProvider
from crewai.flow.flow_config import flow_config
from crewai.hooks.llm_hooks import LLMCallHookContext
from crewai.hooks.tool_hooks import ToolCallHookContext
from crewai_core.printer import set_suppress_console_output

ask_a_person: ContextVar[Callable[[str], NoReturn]] = ContextVar("entropy_crewai_ask")
"""Within a trial: ends it as one that stopped for approval."""


def prepare_process() -> None:
    """Turn off telemetry and guard the hooks' prompts. CrewAI allows that only for the whole process."""
    # Both are read at each use, by handlers that may run after the trial has ended.
    os.environ.setdefault("CREWAI_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("CREWAI_DISABLE_VERSION_CHECK", "true")
    _guard_prompt(ToolCallHookContext)
    _guard_prompt(LLMCallHookContext)


@cache
def _guard_prompt(context_class: Any) -> None:
    """A hook's ``request_human_input`` reads stdin with no provider or event between. Outside trials it still does."""
    original = context_class.request_human_input

    @wraps(original)
    def guarded(self: Any, prompt: str, *args: Any, **kwargs: Any) -> Any:
        stop = ask_a_person.get(None)
        return original(self, prompt, *args, **kwargs) if stop is None else stop(prompt)

    context_class.request_human_input = guarded


class _NobodyAtTheTerminal(SyncHumanInputProvider):
    def handle_feedback(self, formatted_answer: Any, context: Any) -> NoReturn:
        ask_a_person.get()(f"a task with human_input=True wants feedback on: {formatted_answer.output}")

    async def handle_feedback_async(self, formatted_answer: Any, context: Any) -> NoReturn:
        self.handle_feedback(formatted_answer, context)


def asks_at_the_terminal(flow: Any) -> bool:
    """Whether ``flow.ask`` reads stdin."""
    provider = flow.input_provider or flow_config.input_provider
    return provider is None or isinstance(provider, ConsoleProvider)


@contextmanager
def unattended(tracing: bool, verbose: bool) -> Iterator[None]:
    """In the current context, silence CrewAI, start no trace and ask nothing at the terminal."""
    with ExitStack() as stack:
        tokens: list[Any] = [set_suppress_tracing_messages(True)]
        if not verbose:
            tokens.append(set_suppress_console_output(True))
        for token in tokens:
            stack.callback(token.var.reset, token)
        if not tracing:
            # Only the outermost kickoff starts a trace or offers to, and to CrewAI that is now us.
            stack.callback(clear_execution_uuid, set_execution_uuid(str(uuid.uuid4())))
        if type(get_provider()) is SyncHumanInputProvider:
            stack.callback(reset_provider, set_provider(_NobodyAtTheTerminal()))
        yield


def forget_daemon_threads() -> None:
    """Keep a hung tool from blocking the exit, when Python waits for every pool's threads, daemons too.

    CrewAI runs tools in pools. Those that a trial started have daemon threads, since the trial's thread is one.
    """
    waited_for: Any = pools._threads_queues
    for thread in threading.enumerate():
        if thread.daemon:
            waited_for.pop(thread, None)
