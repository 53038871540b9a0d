"""What a run's owner must be told of the calls that the wire saw, and of those that it could not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from .._calls.blame import fallbacks
from .._calls.prices import BILLED_APART, has_price_data
from .._calls.trial_calls import TrialCalls
from .._dataset.case import Case
from .._install import install_command
from .._records.events import Event, LLMCall, metered
from .._records.run import AgentRun
from .._results.trial import Trial

NOTHING_RECORDED = (
    "Some criteria look at tools, but this run recorded no model call and no tool call, so they saw an empty trace. "
    "If the agent does use tools, mark them with @traced_tool."
)
ANSWERED_AFTER_A_FAULT = (
    "Some trials went on after the provider had failed a model call, and did not pass. They are undecided, since that "
    "may be why. Each has the fault as its run's error."
)
STRAYS = (
    "Some calls came from a thread with no trial, or from a worker that another trial started. They are in no trace, "
    "so the totals that may lack them are unknown. Use a ThreadPoolExecutor, start a thread with "
    "contextvars.copy_context().run, or give each trial its own worker and end it with the trial."
)
_UNKNOWN, _MAY_LACK_TOOLS = "Tokens and cost are unknown", ", and the trace may lack tools"


class EmptyTrace(tuple[Event, ...]):
    """The events of a run that has none. It notices if a check looks at them."""

    read = False

    def __iter__(self) -> Iterator[Event]:
        self.read = True
        return iter(())

    def __len__(self) -> int:
        self.read = True
        return 0


def with_blindness(notes: list[str], cases: Iterable[Case], trials: Sequence[Trial]) -> list[str]:
    """The notes of a run, saying that criteria on tools saw nothing only if that holds for all of it."""
    others = [note for note in notes if note != NOTHING_RECORDED]
    stated = any(part.expected_tools for case in cases for part in (case, *case.turns))
    if (not stated and others == notes) or all(trial._error_kind for trial in trials):
        return others
    return others if any(trial._usage.calls or trial.path for trial in trials) else [*others, NOTHING_RECORDED]


def fallback_notes(calls: TrialCalls) -> Iterator[str]:
    for failed, other in fallbacks(calls.agents()):
        yield (
            f"{other.prompt.model} at {other.host} answered in place of {failed.prompt.model} at {failed.host}, which "
            "failed. Such trials are graded as usual."
        )


def has_unread_call(run: AgentRun) -> bool:
    """Whether it has a call to an API that the wire cannot read, and that nobody reported."""
    return any(call.origin == "wire" and call.host is None for call in run.llm_calls)


def unread_notes(run: AgentRun, calls: TrialCalls) -> Iterator[str]:
    for call in calls.agents():
        if call.unread:
            yield f"{call.prompt.model} sent {call.unread}, which EntroPy cannot read. {_UNKNOWN}{_MAY_LACK_TOOLS}."
    for api in sorted(calls.unread) if calls.unread and has_unread_call(run) else ():
        yield (
            f"EntroPy cannot read {api.name}. {_UNKNOWN}{'' if api.tools == 'none' else _MAY_LACK_TOOLS}. "
            "To count such a call, report it with record(LLMCall(...))."
        )


def usage_notes(run: AgentRun, price: Callable[[LLMCall], float | None]) -> Iterator[str]:
    apart = next((call.name for call in run.tool_calls if call.origin == "wire" and call.name in BILLED_APART), None)
    for call in metered(call for call in run.llm_calls if call.origin == "wire" and call.host is not None):
        if call.input_tokens is None or call.output_tokens is None:
            yield (
                f"Calls to {call.model} gave no token usage, so tokens and cost are unknown. "
                'For a chat stream, ask for stream_options={"include_usage": True}.'
            )
        elif price(call) is None and apart and has_price_data():
            yield f"No reply shows what {apart} costs, so the cost is unknown. Suite(prices=...) counts tokens alone."
        elif price(call) is None:
            install = "" if has_price_data() else f", or install the price list: {install_command('cost')}"
            said = f"{call.model} has no known price, so the cost is unknown."
            yield f"{said} Pass Suite(prices=...) or --price{install}."
