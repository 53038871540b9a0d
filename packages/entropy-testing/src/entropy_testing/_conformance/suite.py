"""Choose the checks that fit an agent, and run each on a bench of its own."""

import asyncio
import atexit
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from dataclasses import dataclass
from functools import cache
from typing import Any

from entropy import find_adapter

from .._server.server import ModelServer
from . import failures, streams, traces, trials
from .bench import Bench, Capabilities, ConformanceError
from .model import forecaster

_TIMEOUT = 120
_Body = Callable[[Bench], Awaitable[None]]


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One loop for all checks: SDKs share clients between agents, and close them long after their last use."""
    loop = asyncio.new_event_loop()
    atexit.register(loop.close)
    return loop


def _bodies(can: Capabilities) -> list[_Body]:
    applies: dict[_Body, bool] = {
        traces.input_reaches_the_agent: True,
        traces.capabilities_are_as_declared: True,
        traces.calls_are_recorded_once_and_in_order: True,
        traces.every_way_to_call_gives_the_same_run: True,
        traces.unknown_usage_is_not_zero: True,
        traces.calls_of_one_reply_are_all_recorded: can.model and can.tools,
        failures.a_failed_run_keeps_its_trace: can.model,
        failures.outages_are_the_providers: can.model,
        failures.a_dropped_connection_is_the_providers: can.model,
        failures.refusals_are_not_outages: can.model,
        failures.a_tools_failure_is_recorded_as_the_tools: can.tools,
        trials.trials_share_nothing: True,
        trials.repeated_trials_start_afresh: True,
        trials.conversations_keep_their_own_history: can.conversations,
        trials.conversations_are_refused: not can.conversations,
        streams.a_stream_gives_the_same_run: True,
        streams.a_failed_stream_ends_with_its_error: can.model,
        streams.text_is_streamed_live: can.model and can.live_streams,
    }
    return [body for body, wanted in applies.items() if wanted]


@dataclass(frozen=True, repr=False)
class ConformanceCheck:
    """One promise. Calling it tries the promise on a new server and a new agent, and raises if it is broken."""

    _body: _Body
    _make_agent: Callable[[str], Any]
    _can: Capabilities

    @property
    def name(self) -> str:
        """The promise, such as ``trials_share_nothing``."""
        return self._body.__name__

    def __repr__(self) -> str:
        return self.name

    def __call__(self) -> None:
        with ModelServer(script=forecaster) as server:
            failure = _loop().run_until_complete(self._try(server))
        if failure:
            raise ConformanceError(f"{self.name}: {failure}") from failure.__cause__

    async def _try(self, server: ModelServer) -> ConformanceError | None:
        """The failure is returned, since a session's task group would wrap it on its way out."""
        async with AsyncExitStack() as stack:
            given = self._make_agent(server.url)
            # Many agents and clients are context managers themselves, so only these two kinds are entered.
            if type(given).__module__ == "contextlib" and isinstance(given, AbstractAsyncContextManager):
                given = await stack.enter_async_context(given)
            elif type(given).__module__ == "contextlib" and isinstance(given, AbstractContextManager):
                given = stack.enter_context(given)
            bench = Bench(server, given, find_adapter(given)(), self._can)
            try:
                async with asyncio.timeout(_TIMEOUT):
                    await self._body(bench)
            except ConformanceError as failure:
                return failure
            except Exception as error:
                late = isinstance(error, TimeoutError)
                unexpected = ConformanceError(f"It took over {_TIMEOUT} seconds." if late else f"It raised {error!r}.")
                unexpected.__cause__ = error
                return unexpected
        return None


class Conformance:
    """The promises that every adapter makes, as checks on one kind of agent.

    Args:
        make_agent: Given a `ModelServer`'s URL, builds an agent, bound or not, whose model is there and which has the
            tool `get_weather`. With ``@contextmanager`` or ``@asynccontextmanager`` it may yield the agent.
        model: False for an agent that calls no model. Its answer must then hold its input.
        tools: False for an agent with no tool loop.
        conversations: False for an adapter that refuses a case with turns.
        live_streams: False where text comes only when the run has ended.
        isolated: False for an adapter whose trials must run one at a time.
        cached_tokens: False where the framework does not pass on how many tokens were cached.

    Attributes:
        checks: The checks that fit these capabilities.
    """

    def __init__(
        self,
        make_agent: Callable[[str], Any],
        *,
        model: bool = True,
        tools: bool = True,
        conversations: bool = True,
        live_streams: bool = True,
        isolated: bool = True,
        cached_tokens: bool = True,
    ) -> None:
        can = Capabilities(model, tools, conversations, live_streams, isolated, cached_tokens)
        self.checks = tuple(ConformanceCheck(body, make_agent, can) for body in _bodies(can))

    def run(self) -> None:
        """Run every check, and raise one `ConformanceError` that lists those that fail."""
        failed = []
        for check in self.checks:
            try:
                check()
            except ConformanceError as failure:
                failed.append(f"- {failure}")
        if failed:
            raise ConformanceError("\n".join([f"{len(failed)} of {len(self.checks)} checks failed:", *failed]))
