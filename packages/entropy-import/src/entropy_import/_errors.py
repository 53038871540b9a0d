"""Errors that another tool kept only as text."""

import re

from entropy.tools import fault_kind

from ._scores import Record

_NAME = re.compile(r"(?:\w+\.)*([A-Z]\w*(?:Error|Exception|Timeout))\b")
# The exceptions of models' SDKs, and the HTTP status that each stands for. Some call any 5xx an InternalServerError.
_STATUSES = {
    r"AuthenticationError": 401,
    r"APIConnectionError|APITimeoutError": 408,
    r"RateLimitError|ThrottlingException": 429,
    r"ServiceUnavailable(?:Error|Exception)|InternalServerError.*Error code: (?:50[234]|529)": 503,
    r"OverloadedError": 529,
}


def error_fields(message: str, name: str | None = None) -> Record:
    """A record's fields for an error. It is blamed as in a run, but with no host to go by."""
    said = f"{name or ''} {message[:1000]}"
    status = next((status for words, status in _STATUSES.items() if re.search(words, said)), 400)
    kind = fault_kind(status, said) or "agent"
    named = _NAME.match(message[:200])
    message = message[named.end() :].removeprefix(": ") if named else message
    if named and message[:1] + message[-1:] == "()":  # it was kept as its repr
        message = message[1:-1]
    return {"error_kind": kind, "error_type": name or (named[1] if named else "Error"), "error_message": message}
