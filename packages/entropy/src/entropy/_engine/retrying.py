"""When to ask a provider again."""

import random

from .._records.error import RunError

_FIRST_BACKOFF = 1.0
_LONGEST_BACKOFF = 30.0
_LONGEST_RETRY_AFTER = 300.0
_jitter = random.SystemRandom()


def backoff(error: RunError, retries: int) -> float | None:
    """The seconds to wait before another attempt, or ``None`` if there should be none."""
    if error.kind != "provider" or (error.retry_after or 0) > _LONGEST_RETRY_AFTER:
        return None
    if error.retry_after is not None:
        return error.retry_after + _jitter.uniform(0, min(error.retry_after / 4, 1))
    return min(_FIRST_BACKOFF * 2.0 ** min(retries, 10), _LONGEST_BACKOFF) * _jitter.uniform(0.25, 1)
