"""Tell a provider's fault from the agent's own, whichever SDK raised it."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

ErrorKind = Literal["agent", "provider", "access", "approval", "timeout", "setup"]

_SDKS = ("openai", "anthropic", "ollama", "google.genai", "pydantic_ai", "litellm", "groq", "cohere", "mistralai")
_SDK_DROPS = {"APIConnectionError", "APITimeoutError"}
# httpx, aiohttp, requests and the standard library: these could as well be a tool's.
_TRANSPORT_DROPS = {"NetworkError", "TimeoutException", "RemoteProtocolError", "ClientConnectionError"} | {
    "ClientPayloadError",
    "ConnectionError",
    "TimeoutError",
}


def causes(error: BaseException) -> Iterator[BaseException]:
    """An exception and all that it wraps or groups, outermost first."""
    queue, seen = [error], {id(error)}
    for current in queue:
        yield current
        inner = [current.__cause__ or (None if current.__suppress_context__ else current.__context__)]
        if isinstance(current, BaseExceptionGroup):
            inner += current.exceptions
        for cause in inner:
            if cause is not None and id(cause) not in seen:
                seen.add(id(cause))
                queue.append(cause)


def _attribute(value: Any, name: str) -> Any:
    try:
        return getattr(value, name, None)
    except Exception:  # SDK properties raise when they are unset
        return None


def _from_sdk(error: BaseException) -> bool:
    return any(f"{cls.__module__}.".startswith(f"{sdk}.") for cls in type(error).__mro__ for sdk in _SDKS)


def status_of(error: BaseException, model_call: bool) -> int | None:
    candidates = [_attribute(error, "status_code")]
    if model_call or _from_sdk(error):
        candidates += [_attribute(error, "code"), _attribute(_attribute(error, "response"), "status_code")]
    return next((int(code) for code in candidates if isinstance(code, int) and 100 <= code < 600), None)


def is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


def provider_kind(error: BaseException, model_call: bool) -> ErrorKind | None:
    """Whether this very exception is a provider's. ``model_call`` says that a model call is known to have raised it."""
    status = status_of(error, model_call)
    if status is not None and status >= 400:
        if is_transient(status):
            return "provider"
        # An application's own 403 or 404 says nothing about the key or the model's name.
        refused = status == 401 or (status in (402, 403, 404) and (model_call or _from_sdk(error)))
        return "access" if refused else None
    names = {cls.__name__ for cls in type(error).__mro__}
    return "provider" if names & _SDK_DROPS or (model_call and names & _TRANSPORT_DROPS) else None


def retry_after(error: BaseException) -> float | None:
    """The seconds that the provider asked us to wait."""
    headers = _attribute(_attribute(error, "response"), "headers") or _attribute(error, "headers")
    found = {str(name).lower(): value for name, value in headers.items()} if hasattr(headers, "items") else {}
    for value, unit in [
        (_attribute(error, "retry_after"), 1.0),
        (found.get("retry-after-ms"), 0.001),
        (found.get("retry-after"), 1.0),
    ]:
        if value is not None and (seconds := _seconds(value, unit)) is not None:
            return max(seconds, 0.0)
    return None


def _seconds(value: Any, unit: float) -> float | None:
    from email.utils import parsedate_to_datetime

    with suppress(TypeError, ValueError):
        return float(value) * unit if math.isfinite(float(value)) else None
    with suppress(TypeError, ValueError):
        return parsedate_to_datetime(str(value)).timestamp() - time.time()
    return None
