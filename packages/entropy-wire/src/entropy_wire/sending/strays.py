"""Model calls that may be another trial's, or no trial's."""

import re
from collections.abc import Sequence

from entropy_core.intercepting.interceptors import Interceptor
from entropy_core.records.prompt import Prompt
from entropy_core.tracing.scope import AttemptScope, active_pool
from entropy_core.tracing.strays import helper_task, in_flight


def tell_interceptors(prompt: Prompt, interceptors: Sequence[Interceptor] | None = None) -> None:
    """Tell every interceptor of a call that we cannot place, and then raise the first refusal.

    By default these are the interceptors of all the running trials, since the call could be for any of them.
    """
    if interceptors is None:
        interceptors = [interceptor for scope in in_flight.copy() for interceptor in scope.interceptors]
    refusals = []
    for interceptor in interceptors:
        try:
            interceptor.on_stray(prompt)
        except Exception as error:
            refusals.append(error)
    if refusals:
        raise refusals[0]


def is_anothers(scope: AttemptScope, prompt: Prompt) -> bool:
    """Whether a request seems to be made for another trial, by a task or a thread that trials share.

    It does if it lacks this trial's input and ends with that of a trial which has made no call yet. Only a plain agent
    is suspected, since a framework's sub-agents often get prompts without the input.
    """
    own = scope.builder
    if len(in_flight) < 2 or own is None or not own.agent.is_plain or not (helper_task(scope) or active_pool.get()):
        return False
    if not isinstance(own.input, str) or not prompt.messages or _quotes(prompt.text, own.input):
        return False
    waiting = (other.builder for other in in_flight.copy() if not other.calls.seen)
    inputs = (other.input for other in waiting if other is not None and other.agent is own.agent)
    return any(isinstance(text, str) and text.strip() and _quotes(prompt.messages[-1].text, text) for text in inputs)


def _quotes(text: str, part: str) -> bool:
    return part in text and re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text) is not None
