"""What to ask an agent, and what counts as right."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from .._errors import UsageError
from .._records.fingerprint import Memo, fingerprint
from .._records.values import brief

Check = Callable[[Any], Any]
ExpectedTool = str | tuple[str, Mapping[str, Any]]


@dataclass(frozen=True)
class _Criteria:
    input: Any = None
    expected: Any = None
    _: KW_ONLY
    check: Check | Sequence[Check] | None = None
    check_run: Check | Sequence[Check] | None = None
    expected_tools: Sequence[ExpectedTool] | None = None

    def __post_init__(self) -> None:
        for name in ("check", "check_run"):
            if not all(map(callable, as_checks(getattr(self, name)))):
                raise UsageError(f"{name}= takes a function or a list of them. For a fixed answer, use expected=.")
        if callable(self.expected) and not isinstance(self.expected, type):
            raise UsageError("expected= takes the answer itself. Pass a function or a matcher as check=.")
        if self.expected_tools is not None:
            object.__setattr__(self, "expected_tools", _expected_tools(self.expected_tools))

    @property
    def graded(self) -> bool:
        """Whether there is any criterion."""
        return self.expected is not None or bool(
            as_checks(self.check) or as_checks(self.check_run) or self.expected_tools
        )


@dataclass(frozen=True)
class Turn(_Criteria):
    """One message of a conversation, with the criteria for the reply to it."""


@dataclass(frozen=True, kw_only=True)
class Case(_Criteria):
    """An input, or the ``turns`` of a conversation, and the criteria, all of which must hold."""

    turns: Sequence[Any] = ()
    context: Mapping[str, Any] = field(default_factory=dict)
    setup: Callable[[], Any] | None = None
    id: str = ""
    tags: Sequence[str] = ()
    _default_id: str | None = field(default=None, init=False, repr=False, compare=False)  # before any suffix

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.turns, str | Mapping):
            raise UsageError('turns= takes a list, as in turns=["Hello", "And then?"].')
        turns = tuple(turn if isinstance(turn, Turn) else Turn(turn) for turn in self.turns or ())
        if (self.input is None) == (not turns):
            raise UsageError("A case needs either an input or turns, and not both.")
        context = {} if self.context is None else self.context
        if not isinstance(context, Mapping) or not all(isinstance(key, str) for key in context):
            raise UsageError(f"context= takes a dict with text keys, not {brief(context)}.")
        if self.setup is not None and not callable(self.setup):
            raise UsageError("setup= takes a function that makes a context manager: pass it without calling it.")
        tags = (self.tags,) if isinstance(self.tags, str) else tuple(map(str, self.tags or ()))
        for name, value in {"turns": turns, "context": dict(context), "tags": tags}.items():
            object.__setattr__(self, name, value)
        if self.id is None or self.id == "":
            object.__setattr__(self, "_default_id", _default_id(self))
        object.__setattr__(self, "id", self._default_id or str(self.id))

    @property
    def graded(self) -> bool:
        """Whether the case, or any of its turns, has a criterion."""
        return super().graded or any(turn.graded for turn in self.turns)


def as_checks(given: Check | Sequence[Check] | None) -> Sequence[Check]:
    if given is None:
        return ()
    return given if isinstance(given, list | tuple) else (given,)


def _expected_tools(given: Any) -> tuple[ExpectedTool, ...]:
    def is_pair(item: Any) -> bool:
        return (
            isinstance(item, tuple | list)
            and len(item) == 2
            and isinstance(item[0], str)
            and isinstance(item[1], Mapping)
        )

    items = [given] if isinstance(given, str) or is_pair(given) else given
    if isinstance(items, Iterable) and not isinstance(items, Mapping | set):
        items = list(items)
        if all(isinstance(item, str) or is_pair(item) for item in items):
            return tuple(item if isinstance(item, str) else (item[0], dict(item[1])) for item in items)
    raise UsageError(f"expected_tools= takes a list of names or (name, arguments) pairs, not {brief(given)}.")


def input_fingerprint(case: Case, memo: Memo | None = None) -> str:
    return fingerprint([case.input, [turn.input for turn in case.turns], case.context], memo)


def criteria_fingerprint(case: Case, memo: Memo) -> str:
    parts = [
        [c.expected, as_checks(c.check), as_checks(c.check_run), c.expected_tools or ()] for c in (case, *case.turns)
    ]
    return fingerprint([parts, case.setup], memo)


def _default_id(case: Case) -> str:
    """The first words of the input, for people, and a digest of all of it."""
    first = case.turns[0].input if case.turns else case.input
    words = re.findall(r"[^\W_]+", first[:200].lower()) if isinstance(first, str) else []
    return f"{'-'.join(words[:4])[:24].rstrip('-') or 'case'}-{input_fingerprint(case)[:8]}"
