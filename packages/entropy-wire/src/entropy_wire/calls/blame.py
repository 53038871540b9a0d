"""Decide whose fault a failed run is from the providers' replies, and not from the framework's exception."""

from collections.abc import Iterable, Sequence

from entropy_core.records.error import RunError
from entropy_core.records.exchange import Exchange
from entropy_core.records.run import AgentRun
from entropy_core.tracing.retrying import HELD_UP, OWN_TIMEOUT
from entropy_core.tracing.wire import NO_BLAME, Blame

from ..dialects.known import read_completion
from .call import WireCall

_HELD_UP = RunError(
    type=HELD_UP,
    message="the agent gave up on a model call that EntroPy had delayed to fit the provider's limits",
    kind="provider",
)


def blame(run: AgentRun, calls: Sequence[WireCall], held_up: bool) -> Blame:
    """Judge a run's calls. ``held_up`` says that the agent's own deadline passed while we made it wait."""
    if all(call.ok for call in calls):
        return NO_BLAME
    last = calls[-1]
    refused = not last.fault and ((last.status or 0) >= 400 or bool(last.completion.error))
    return Blame(
        outage=_HELD_UP if held_up else _outage(run, calls),
        held_up=held_up,
        answered=any(call.answered for call in calls),
        bad_request=refused or any(call.error and call.changed for call in calls),
        saw_fault=any(call.fault for call in calls),
        could_have_mattered=_could_have_mattered(run, calls),
    )


def reply_began(error: RunError | None, exchanges: Iterable[Exchange]) -> bool:
    """Whether a run that ended in this error had had part of a reply."""
    begun = (one for one in exchanges if one.caller == "agent" and one.status == 200 and one.body)
    return error is not None and any(
        error.status_code is None or read_completion(one.dialect, one.content_type, one.body).tool_calls
        for one in begun
    )


def _could_have_mattered(run: AgentRun, calls: Sequence[WireCall]) -> bool:
    """Whether a failed call may be why a run answered as it did.

    It was not if the answer is the reply of another model, which had come before any call failed, as when a small one
    is asked for a title last. A later call to the same model may have been meant to revise the answer.
    """
    if not (answer := run.output_text.strip()):
        return True
    failed = [call for call in calls if not call.ok]
    failed_at, models = min(c.ended_at or c.started_at for c in failed), {call.prompt.model for call in failed}
    earlier = (call for call in calls if (call.ended_at or 0) <= failed_at and call.prompt.model not in models)
    return not any(call.completion.text.strip() == answer for call in earlier)


def unanswered(calls: Sequence[WireCall]) -> list[WireCall]:
    """The calls that the provider failed, and that no other call took the place of."""
    return [call for call in calls if call.fault and _replacement(call, calls) is None]


def lost_calls(calls: Sequence[WireCall]) -> list[WireCall]:
    """The failed calls that a resume may send again: all that went unanswered, if no reply had begun for any.

    A client's own timeout cuts off the long replies, so it counts as a reply that had begun.
    """
    lost = [call for call in unanswered(calls) if not call.repeated]
    for call in lost:
        broke_off = call.status == 200 and call.body and call.fault and call.fault.status is None
        if call.answered or broke_off or OWN_TIMEOUT.search(call.error or ""):
            return []
    return lost


def fallbacks(calls: Sequence[WireCall]) -> list[tuple[WireCall, WireCall]]:
    """Each failed call that another model answered, with that model's call."""
    pairs = ((call, _replacement(call, calls)) for call in calls if call.fault)
    return [(a, b) for a, b in pairs if b and b.ok and (a.host, a.prompt.model) != (b.host, b.prompt.model)]


def _replacement(failed: WireCall, calls: Sequence[WireCall]) -> WireCall | None:
    later = (call for call in calls if call.started_at >= (failed.ended_at or 0) and call is not failed)
    return next((call for call in later if call.ended_at and not call.fault and call.asks_the_same_as(failed)), None)


def _outage(run: AgentRun, calls: Sequence[WireCall]) -> RunError | None:
    for call in reversed(unanswered(calls)):
        # A fallback may be a model that the wire cannot see.
        later = (other for other in run.llm_calls if (other.started_at or 0) > call.started_at)
        if call.fault is not None and not any(other.host is None and other.error is None for other in later):
            return RunError(
                type="ProviderError",
                message=f"{call.prompt.model} at {call.host}: {call.error}",
                kind=call.fault.kind,
                status_code=call.fault.status,
                retry_after=call.fault.retry_after,
            )
    return None
