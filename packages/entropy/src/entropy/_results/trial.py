"""One graded run of one case."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, Protocol, get_args

from .._identity.secrets import current_redactor
from .._identity.values import digest
from .._records.events import LLMCall, Message, ToolCall, metered
from .._records.exchange import Exchange
from .._records.faults import ErrorKind
from .._records.order import actions
from .._records.run import AgentRun
from .signature import Signature, sign

Status = Literal["passed", "failed", "error", "timeout", "check_error"]
STATUSES: tuple[Status, ...] = get_args(Status)
Forbids = Literal["watched", "unknown"]
"""For a case with ``forbidden_tools``: whether each is known to be watched, or the run must show that it is."""
ToolsSeen = Literal["reported", "offered", "partly", "hidden", "none"]
"""What a trial shows of whether tool calls can be seen: see "tools_seen" in docs/log-format.md."""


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
UNKNOWN_USAGE = Usage(1, None, None, None)


def usage_of(calls: Iterable[LLMCall], price: Callable[[LLMCall], float | None] | None = None) -> Usage:
    usage = NO_USAGE
    for call in metered(calls):
        usage = usage.plus(Usage(1, call.input_tokens, call.output_tokens, price(call) if price else None))
    return usage


class StoredRun(Protocol):
    lossy: tuple[str, ...]

    def read(self) -> AgentRun: ...


class StoredExchanges(Protocol):
    def read(self) -> tuple[Exchange, ...]: ...


class Retried(NamedTuple):
    """How many of a trial's calls to one host were sent again after one status, which is ``None`` for no reply."""

    host: str
    status: int | None
    times: int


class Clock(NamedTuple):
    """When a trial began, in seconds since 1970, and how many seconds its machine's time was ahead of UTC."""

    began: float
    utc_offset: int


_NO_SCORES: Mapping[str, float] = {}


class Trial:
    """One graded run of one case. Its ``run`` is that of its last attempt; tokens and cost include every attempt.

    Attributes:
        case_id: The id of its case.
        index: Its number among the case's trials, from 0.
        status: ``"passed"``, ``"failed"``, ``"error"``, ``"timeout"`` or ``"check_error"``.
        reason: Why it did not pass.
        criterion: The criterion that it failed, in words that do not depend on the answer.
        scores: The value of each named check and score. A bool is 0 or 1.
        latency_ms: How long the agent took, without the waits for a provider that was failing.
        retries: How many times a call was sent again, or the trial started again.
        redrawn: Whether it had to start again, as on a lost worker, so that it is not a fair draw.
        seed: What ``current_trial().seed`` was, if that is known.
        seeded_globals: Whether ``random`` and NumPy's global generator were seeded with it too.
    """

    __slots__ = (
        "_budgeted",
        "_clock",
        "_error_kind",
        "_exchanges",
        "_forbids",
        "_in_doubt",
        "_lacks_calls",
        "_lost_a_call",
        "_notes",
        "_on_the_wire",
        "_retried",
        "_run",
        "_signature",
        "_tools_seen",
        "_usage",
        "case_id",
        "criterion",
        "index",
        "latency_ms",
        "reason",
        "redrawn",
        "retries",
        "scores",
        "seed",
        "seeded_globals",
        "status",
    )

    def __init__(self, case_id: str, index: int, status: Status, reason: str, run: AgentRun) -> None:
        self._fill(case_id, index, status, reason, run, sign(run), usage_of(run.llm_calls))

    def _fill(
        self, case_id: str, index: int, status: Status, reason: str, run: AgentRun, signature: Signature, usage: Usage
    ) -> Trial:
        self.case_id, self.index, self.status = case_id, index, status
        self.reason = reason and current_redactor()(reason)
        self.latency_ms = run.latency_ms
        self.retries = 0
        self._run: AgentRun | StoredRun = run
        self._error_kind: ErrorKind | None = run.error.kind if run.error else None
        self._signature, self._usage = signature, usage
        self._notes: tuple[str, ...] = ()
        self._defaults()
        return self

    def _defaults(self) -> Trial:
        """Set all that a version 1 log does not hold."""
        self.scores: Mapping[str, float] = _NO_SCORES
        self.criterion = ""
        self.redrawn = False
        self.seed: int | None = None
        self.seeded_globals = False
        self._exchanges: tuple[Exchange, ...] | StoredExchanges | None = None
        self._on_the_wire = False  # the wire saw the agent call a model
        self._lost_a_call = False  # one of its exchanges is lost
        self._clock: Clock | None = None
        self._in_doubt = False  # it may have failed for a blocked event loop, or in pytest for an outage
        self._budgeted: Usage | None = None  # all that it spent, where its judges, user or setup spent some too
        self._lacks_calls = False  # a model call that may have been its own is in no trace
        self._forbids: Forbids | None = None
        self._tools_seen: ToolsSeen | None = None
        self._retried: tuple[Retried, ...] = ()
        return self

    def _with(self, **changes: Any) -> Trial:
        """A copy with other values. The core never changes a finished trial, which observers may hold by then."""
        made = Trial.__new__(Trial)
        for name in Trial.__slots__:
            setattr(made, name, getattr(self, name))
        for name, value in changes.items():
            setattr(made, name, value)
        return made

    @property
    def _mark(self) -> str:
        """What tells this very trial from one of another run, also in a copy of its log."""
        return digest(repr((self.case_id, self.index, self.latency_ms)))

    def _doubted(self) -> Trial:
        """A copy that is undecided, and so is no behaviour of the agent's."""
        return self._with(_in_doubt=True, _signature=self._signature._replace(answer=None, custom=None))

    @property
    def run(self) -> AgentRun:
        """The trace. In a logged run, it is read from the file each time."""
        return self._run if isinstance(self._run, AgentRun) else self._run.read()

    @property
    def exchanges(self) -> tuple[Exchange, ...] | None:
        """Each model call that the wire saw, a judge's too, with its reply. ``None`` if the wire was not listening."""
        stored = self._exchanges
        return stored if stored is None or isinstance(stored, tuple) else stored.read()

    @property
    def passed(self) -> bool:
        """Whether its status is ``"passed"``."""
        return self.status == "passed"

    @property
    def provider_error(self) -> bool:
        """Whether an outage or a refused key ended the trial, or may be why its answer failed."""
        return self._error_kind in ("provider", "access")

    @property
    def undecided(self) -> bool:
        """Whether it does not show if the agent would have passed, as after a provider's fault or a check error."""
        return self.status == "check_error" or self.provider_error or self._in_doubt

    @property
    def path(self) -> tuple[str, ...]:
        """The names of the tools called, and the handoffs."""
        return self._signature.path

    @property
    def steps(self) -> tuple[ToolCall | Message, ...]:
        """The event behind each name in ``path``.

        Calls from one reply, and parallel branches, are sorted by what they hold, so the order does not depend on
        timing. A tool call that was tried again is there once, as its last attempt.
        """
        return tuple(actions(self.run.events)) if self.path else ()

    @property
    def input_tokens(self) -> int | None:
        """Of all attempts, cached ones included. ``None`` if no model call was recorded, or one's usage is unknown."""
        return self._usage.input_tokens if self._usage.calls else None

    @property
    def output_tokens(self) -> int | None:
        """Of all attempts. ``None`` if no model call was recorded, or one's usage is unknown."""
        return self._usage.output_tokens if self._usage.calls else None

    @property
    def cost(self) -> float | None:
        """Of all attempts, in US dollars. ``None`` if no model call was recorded, or one's price is unknown."""
        return self._usage.cost if self._usage.calls else None

    def __eq__(self, other: object) -> bool:
        fields = ("case_id", "index", "status", "reason", "run")
        return isinstance(other, Trial) and all(getattr(self, name) == getattr(other, name) for name in fields)

    def __hash__(self) -> int:
        return hash((self.case_id, self.index))

    def __repr__(self) -> str:
        return f"Trial(case_id={self.case_id!r}, index={self.index}, status={self.status!r}, reason={self.reason!r})"
