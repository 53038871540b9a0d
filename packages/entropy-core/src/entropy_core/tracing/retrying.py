"""Whose fault a failed run is, and when to ask the provider again."""

import random
import re

from ..records.error import RunError
from ..records.run import AgentRun
from .wire import Blame

_FIRST_BACKOFF = 1.0
_LONGEST_BACKOFF = 30.0
_LONGEST_RETRY_AFTER = 300.0
_jitter = random.SystemRandom()
OWN_TIMEOUT = re.compile(r"(?<!Connect)Timeout")
HELD_UP = "HeldUp"  # the type of the error of a run whose own deadline ran out while we made it wait
NOT_REACHED = "not_reached"
"""The key of a run's metadata which says that a remote agent was not run, since it only answered 429."""


def blamed_error(run: AgentRun, blame: Blame, reported: RunError | None) -> RunError | None:
    """The error to record for a run that did not pass: a provider's fault, or else ``run.error`` itself.

    ``reported`` is a provider's fault that an adapter told of. It counts only if the wire saw none.
    """
    error, outage = run.error, blame.outage
    lost = error is not None and error.kind in ("provider", "access")
    if outage is None:
        if blame.bad_request:
            return error.model_copy(update={"kind": "agent"}) if error and lost else error
        outage = None if lost or blame.saw_fault else reported
    if outage is None or error is None:
        return outage or error
    if lost and not blame.held_up:
        return error.model_copy(update=outage.model_dump(include={"kind", "status_code", "retry_after"}))
    return outage.model_copy(update={"message": f"{outage.message}; then {error}", "traceback": error.traceback})


def backoff(error: RunError, retries: int) -> float | None:
    """The seconds to wait before another attempt, or ``None`` if there should be none.

    Args:
        error: Why the last attempt failed. Only a provider's fault is worth another.
        retries: How many times it has been tried again so far.
    """
    if error.kind != "provider" or (error.retry_after or 0) > _LONGEST_RETRY_AFTER:
        return None
    if error.retry_after is not None:
        return error.retry_after + _jitter.uniform(0, min(error.retry_after / 4, 1))
    return min(_FIRST_BACKOFF * 2.0 ** min(retries, 10), _LONGEST_BACKOFF) * _jitter.uniform(0.25, 1)


def may_start_again(run: AgentRun, reply_began: bool) -> bool:
    """Whether a provider failed a run at its first model call, before any reply or tool.

    Only such a run may start again. Restarting later ones would favour short runs, which often pass more.
    """
    error, calls = run.error, run.llm_calls
    if error is None or error.kind not in ("provider", "access") or len(run.turn_outputs) > 1:
        return False
    if len(calls) < len(run.events) or any(call.error is None or call.output_text for call in calls):
        return False
    if not calls:
        return error.kind == "access" or NOT_REACHED in run.metadata
    if reply_began:
        return False
    if error.status_code is not None or error.type == HELD_UP:
        return True
    # Off the wire, only a status shows that no reply had begun. A client's own timeout cuts off the long replies.
    return all(call.host and not OWN_TIMEOUT.search(call.error or "") for call in calls)


class Restarts:
    """Keeps count of the times that something starts again after a provider's fault."""

    count = 0

    def __init__(self, limit: int) -> None:
        self._limit = limit

    def wait(self, error: RunError | None, gave_up: bool = False) -> float | None:
        """The seconds to wait before the next attempt, or ``None`` if there is to be none."""
        if error is None or self.count >= self._limit or gave_up:
            return None
        seconds = 0.0 if error.type == HELD_UP else backoff(error, self.count)
        self.count += seconds is not None
        return seconds
