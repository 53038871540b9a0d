"""Why a run ended without an answer."""

from __future__ import annotations

import traceback as tracebacks
from collections.abc import Sequence
from typing import Any

from ..errors import AdapterError
from ..text.secrets import redact_error
from .events import Record
from .faults import ErrorKind, causes, provider_kind, retry_after, status_of

_LOOP_ERRORS = ("Event loop is closed", "different event loop", "different loop")
_LOOP_ADVICE = (
    " (the agent's client is bound to an event loop that is no longer in use: keep to one asyncio.run,"
    " use Suite.run, or build a new agent)"
)


def _message(error: BaseException) -> str:
    try:
        return redact_error(str(error))
    except Exception:  # a user's __str__ may raise anything
        return ""


def describe(error: BaseException | str) -> str:
    """An exception on one line, as the ``error`` of a call."""
    if isinstance(error, str):
        return redact_error(error)
    return f"{type(error).__name__}: {_message(error)}".removesuffix(": ")


class RunError(Record):
    """Why a run ended without an answer.

    Attributes:
        type: The name of the exception's class.
        message: Its message, with secrets masked.
        traceback: Its traceback, as text.
        kind: Whose fault it is: ``"agent"`` (its own), ``"provider"`` (an outage), ``"access"`` (the provider refused
            the key or the model), ``"approval"`` (it stopped to ask a person), ``"timeout"`` or ``"setup"`` (the case's
            setup failed).
        retry_after: The seconds that the provider asked us to wait, if it did.
        status_code: The HTTP status of the provider's fault, if there was one.
    """

    type: str
    message: str = ""
    traceback: str = ""
    kind: ErrorKind = "agent"
    retry_after: float | None = None
    status_code: int | None = None

    def __str__(self) -> str:
        return f"{self.type}: {self.message}".removesuffix(": ")

    @classmethod
    def from_exception(cls, error: BaseException, kind: ErrorKind | None = None) -> RunError:
        """Record an exception.

        Args:
            error: The exception.
            kind: Whose fault it is. By default, a provider's fault is recognised also when wrapped or grouped, and
                anything else is the agent's.

        Returns:
            The record, which holds no reference to the exception.
        """
        return classify(error, kind=kind)


def classify(
    error: BaseException,
    *,
    kind: ErrorKind | None = None,
    from_models: Sequence[BaseException] = (),
    from_tools: Sequence[BaseException] = (),
    last_model_error: BaseException | None = None,
) -> RunError:
    """Record an exception, knowing which exceptions the run's model calls and tools raised."""
    chain = list(causes(error))
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    fields: dict[str, Any] = {
        "type": type(error).__name__,
        "message": _message(error),
        "traceback": redact_error("".join(tracebacks.format_exception(chain[0]))),
    }
    inner: RunError | None = error.trace.error if isinstance(error, AdapterError) and error.trace else None
    if inner is not None and not from_tools:
        return inner.model_copy(update={"kind": kind or inner.kind})
    if any(isinstance(e, RuntimeError) and any(text in _message(e) for text in _LOOP_ERRORS) for e in chain):
        fields["message"] += _LOOP_ADVICE

    in_chain = set(map(id, chain))
    model_error = next((e for e in from_models if id(e) in in_chain), None)
    if model_error is None and any(id(e) in in_chain for e in from_tools):
        chain = []
    elif (model_error := model_error or last_model_error) is not None:
        # Some frameworks replace a model's exception with one of their own, and drop the cause.
        chain = list(causes(model_error))
    for cause in chain:
        if found := provider_kind(cause, model_call=model_error is not None):
            waits = (wait for e in chain if (wait := retry_after(e)) is not None)
            status = status_of(cause, model_call=model_error is not None)
            fields |= {"kind": found, "status_code": status, "retry_after": next(waits, None)}
            break
    if kind is not None:
        fields["kind"] = kind
        fields.setdefault("retry_after", retry_after(error))
    return RunError(**fields)
