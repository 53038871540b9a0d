"""All that the engine asks of the wire: the plugin that watches the model calls which go over HTTP.

The plugin subclasses ``Wire`` and ``WireCalls``. Without it the engine uses these bases, which see nothing.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Protocol

from ..records.error import RunError
from ..records.events import Event, LLMCall
from ..records.exchange import Caller, Exchange
from ..records.run import AgentRun, in_later_run


class SeenCall(Protocol):
    caller: Caller
    branch: tuple[str, ...]
    ended_at: float | None
    input_text: Any


class Joined(NamedTuple):
    """The run of a bound agent that was called inside this one."""

    run: AgentRun
    branch: tuple[str, ...]
    pool: tuple[float, ...]


class Reported(NamedTuple):
    """One turn, as its agent or adapter told it."""

    events: Sequence[Event]
    times: Mapping[int, tuple[float, ...]]  # by id(), for events added whole or in a pool: its jobs' times and its own
    joined: Sequence[Joined]
    framework: bool  # an adapter that knows of the tools, so a tool that it does not report never ran
    reports_model_calls: bool
    control_tools: Collection[str]


class Blame(NamedTuple):
    """What the replies show of whose fault a run's failure is."""

    outage: RunError | None = None  # a provider's fault that no later call made good
    held_up: bool = False  # the agent's own deadline ran out while we made it wait
    answered: bool = False  # a model had begun to answer
    bad_request: bool = False  # the last call was refused for what it asked, or an interceptor failed a call
    saw_fault: bool = False  # the provider failed a call, whether or not that was made good
    could_have_mattered: bool = True  # a failed call may be why the agent answered as it did


class Report(NamedTuple):
    """What the wire hands back when an attempt has ended."""

    exchanges: tuple[Exchange, ...] = ()
    retried: Mapping[tuple[str, int | None], int] = {}  # how many tries were sent again, by host and status
    notes: tuple[str, ...] = ()
    other_calls: tuple[tuple[Caller, LLMCall], ...] = ()  # paid for and in no trace, such as a judge's
    offered_tools: bool = False
    unread_hosted: bool = False  # the provider may have run a tool in a reply that could not be read
    unread_asked: bool = False  # such a reply may have asked the agent for one
    reply_began: bool = False  # so to start again would be a second draw
    held_up: bool = False
    gave_up: bool = False  # a provider that failed this attempt is dead


NO_BLAME, NO_REPORT = Blame(), Report()


class WireCalls:
    """The calls of one attempt. At its first request, the wire puts one of these in the attempt's scope."""

    seen: Sequence[SeenCall] = ()

    def forget(self, calls: Sequence[SeenCall]) -> None:
        """Leave these out, since they may have been made for another trial."""

    def blame(self, run: AgentRun, among: Sequence[SeenCall] | None = None) -> Blame:
        """Judge the agent's calls, or only those ``among`` one turn's."""
        return NO_BLAME

    def report(self, run: AgentRun) -> Report:
        """End the streams that are still open, and sum up."""
        return NO_REPORT


NO_CALLS = WireCalls()


class Wire:
    """Serves one run. An executor pickles it for its workers."""

    listens = False

    @property
    def room(self) -> float:
        """How many calls the providers take at once."""
        return math.inf

    def running(self, concurrent: bool = False) -> AbstractContextManager[None]:
        """Watch the HTTP clients inside. Before ``concurrent`` trials, load what could break them on first use."""
        return nullcontext()

    def calls_for(self, scope: Any, resend: bool) -> WireCalls:
        """What is to keep the calls of the attempt with this ``AttemptScope``."""
        return NO_CALLS

    def watch_while(self, busy: Callable[[], object]) -> None:
        """Go on watching after the run, to refuse the calls of threads that a timeout could not stop."""

    def gateway(self, env: Mapping[str, str], argv: Sequence[str], cwd: Any) -> Any:
        """What shows this wire the model calls of a program: see ``find_gateway``."""

    def price(self, call: LLMCall) -> float | None:
        return call.cost

    def merge(self, reported: Reported, seen: Sequence[SeenCall], ended: bool) -> tuple[tuple[Event, ...], list[Event]]:
        """All the events of a turn in order, and those of them that were not reported."""
        events, own = list(reported.events), set(map(id, reported.events))
        for inner in reported.joined:
            steps = sum(event.type == "llm_call" for event in events)
            events += [
                in_later_run(event, steps, origin="joined") for event in inner.run.events if id(event) not in own
            ]
        return tuple(events), events[len(reported.events) :]

    def mask_reply(self, exchange: Exchange, redact: Callable[[str], str]) -> tuple[bytes, bool]:
        """A reply's body without its secrets, for the log, and whether that changed it."""
        return b"", True
