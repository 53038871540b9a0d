"""Whose fault a failed run is, by its replies themselves and not by a framework's account of them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._records.error import RunError
from .._records.run import AgentRun
from .wire_call import WireCall

OWN_TIMEOUT = re.compile(r"(?<!Connect)Timeout")
HELD_UP = "HeldUp"
_HELD_UP = "the agent gave up on a model call that EntroPy had delayed to fit the provider's limits"


def blame(
    run: AgentRun, calls: Sequence[WireCall], unseen: RunError | None = None, held_up: bool = False
) -> RunError | None:
    """The error that a run which did not pass should have. It is ``run.error`` itself if that stands.

    Args:
        run: The run, with what the agent raised, if anything.
        calls: Its calls on the wire.
        unseen: A provider's fault that an adapter reported, which counts if the wire saw none.
        held_up: Whether the agent's own deadline ran out while we made it wait.
    """
    error = run.error
    lost = error is not None and error.kind in ("provider", "access")
    outage = RunError(type=HELD_UP, message=_HELD_UP, kind="provider") if held_up else _outage(run, calls)
    if outage is None:
        last = calls[-1] if calls else None
        bad_request = last is not None and not last.fault and ((last.status or 0) >= 400 or last.completion.error)
        if bad_request or any(call.error and call.changed for call in calls):
            return error.model_copy(update={"kind": "agent"}) if error and lost else error
        outage = None if lost or any(call.fault for call in calls) else unseen
    if outage is None or error is None:
        return outage or error
    if lost and not held_up:
        return error.model_copy(update=outage.model_dump(include={"kind", "status_code", "retry_after"}))
    return outage.model_copy(update={"message": f"{outage.message}; then {error}", "traceback": error.traceback})


def could_have_mattered(run: AgentRun, calls: Sequence[WireCall]) -> bool:
    """Whether a failed call may be why a run answered as it did.

    It was not if the answer is the reply of another model, which had come before any call failed, as when a small one
    is asked for a title last. A later call to the same model may have been meant to revise the answer.
    """
    failed = [call for call in calls if not call.ok]
    if not failed or not (answer := run.output_text.strip()):
        return True
    failed_at, models = min(c.ended_at or c.started_at for c in failed), {call.prompt.model for call in failed}
    earlier = (call for call in calls if (call.ended_at or 0) <= failed_at and call.prompt.model not in models)
    return not any(call.completion.text.strip() == answer for call in earlier)


def unanswered(calls: Sequence[WireCall]) -> list[WireCall]:
    """The calls that the provider failed, and that no other call took the place of."""
    return [call for call in calls if call.fault and _replacement(call, calls) is None]


def lost_calls(calls: Sequence[WireCall]) -> list[WireCall]:
    """The unanswered calls, if none had begun to get a reply, so that to ask them again draws nothing twice.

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
