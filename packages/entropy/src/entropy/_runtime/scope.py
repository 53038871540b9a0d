"""The trial in progress."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any, TypeVar, overload

from .._errors import UsageError

_T = TypeVar("_T")


class TrialContext:
    """``case_id``, ``index``, a ``seed`` and an ``rng`` of the trial's own, and the ``state`` from the case's setup."""

    state: Any = None

    def __init__(self, suite_seed: int, case_id: str, index: int) -> None:
        self._suite_seed, self.case_id, self.index = suite_seed, case_id, index

    @cached_property
    def seed(self) -> int:
        """63 bits, since with 32 a large run would hold trials that share a seed."""
        key = f"{self._suite_seed}/{self.index}/{self.case_id}".encode("utf-8", "surrogatepass")
        return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest()) >> 1

    @cached_property
    def rng(self) -> random.Random:
        # Seeded apart from the global generator, which would otherwise give the very same numbers.
        return random.Random(self.seed + 2**63)

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Make this what ``current_trial()`` gives, for code that runs trials without a ``Suite``."""
        token = active_trial.set(self)
        try:
            yield
        finally:
            active_trial.reset(token)

    def __repr__(self) -> str:
        return f"TrialContext(case_id={self.case_id!r}, index={self.index}, seed={self.seed})"


active_trial: ContextVar[TrialContext] = ContextVar("entropy_trial")
_REQUIRED: Any = object()


@overload
def current_trial() -> TrialContext: ...
@overload
def current_trial(default: _T) -> TrialContext | _T: ...
def current_trial(default: Any = _REQUIRED) -> Any:
    """The trial that this code runs in. Outside one, gives ``default``, or raises if there is none."""
    found = active_trial.get(default)
    if found is _REQUIRED:
        raise UsageError(
            "current_trial() was called outside a trial. Use current_trial(None) in code that also runs on its own; "
            "in a thread that you start, pass on contextvars.copy_context()."
        )
    return found
