"""One graded run of one case."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, get_args

from .._records.events import LLMCall, metered
from .._records.faults import ErrorKind
from .._records.run import AgentRun
from .behavior import Signature, sign

Status = Literal["passed", "failed", "error", "timeout", "check_error"]
STATUSES: tuple[Status, ...] = get_args(Status)


class Usage(NamedTuple):
    """What some model calls used. One call of unknown size or price makes the sum unknown."""

    calls: int = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = 0.0

    def plus(self, other: Usage) -> Usage:
        if not (self.calls and other.calls):
            return self if self.calls else other
        parts: list[Any] = [None if a is None or b is None else a + b for a, b in zip(self, other, strict=True)]
        return Usage(*parts)


NO_USAGE = Usage()


def usage_of(run: AgentRun, price: Callable[[LLMCall], float | None] | None = None) -> Usage:
    usage = NO_USAGE
    for call in metered(run.llm_calls) if run.events else ():
        usage = usage.plus(Usage(1, call.input_tokens, call.output_tokens, price(call) if price else None))
    return usage


class StoredRun(Protocol):
    lossy: tuple[str, ...]

    def read(self) -> AgentRun: ...


class Trial:
    """A trial's ``status``, the ``reason`` if it did not pass, and the ``run`` of its last attempt.

    Tokens and cost include the attempts that were retried.
    """

    __slots__ = (
        "_error_kind",
        "_notes",
        "_run",
        "_signature",
        "_usage",
        "case_id",
        "index",
        "latency_ms",
        "reason",
        "retries",
        "status",
    )

    def __init__(self, case_id: str, index: int, status: Status, reason: str, run: AgentRun) -> None:
        self._fill(case_id, index, status, reason, run, sign(run), usage_of(run))

    def _fill(
        self, case_id: str, index: int, status: Status, reason: str, run: AgentRun, signature: Signature, usage: Usage
    ) -> Trial:
        self.case_id, self.index, self.status, self.reason = case_id, index, status, reason
        self.latency_ms = run.latency_ms
        self.retries = 0
        self._run: AgentRun | StoredRun = run
        self._error_kind: ErrorKind | None = run.error.kind if run.error else None
        self._signature, self._usage = signature, usage
        self._notes: tuple[str, ...] = ()
        return self

    @property
    def run(self) -> AgentRun:
        """The trace. In a logged run, it is read from the file each time."""
        return self._run if isinstance(self._run, AgentRun) else self._run.read()

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def provider_error(self) -> bool:
        """Whether the trial was lost to the provider: an outage, or a refused key."""
        return self._error_kind in ("provider", "access")

    @property
    def undecided(self) -> bool:
        """Whether a provider error or a check error hides if the agent would have passed."""
        return self.status == "check_error" or self.provider_error

    @property
    def path(self) -> tuple[str, ...]:
        """The names of the tools called, and the handoffs."""
        return self._signature.path

    @property
    def input_tokens(self) -> int | None:
        return self._usage.input_tokens if self._usage.calls else None

    @property
    def output_tokens(self) -> int | None:
        return self._usage.output_tokens if self._usage.calls else None

    @property
    def cost(self) -> float | None:
        """In US dollars."""
        return self._usage.cost if self._usage.calls else None

    def __eq__(self, other: object) -> bool:
        fields = ("case_id", "index", "status", "reason", "run")
        return isinstance(other, Trial) and all(getattr(self, name) == getattr(other, name) for name in fields)

    def __hash__(self) -> int:
        return hash((self.case_id, self.index))

    def __repr__(self) -> str:
        return f"Trial(case_id={self.case_id!r}, index={self.index}, status={self.status!r}, reason={self.reason!r})"
