"""What results know of their cases and their run, apart from the trials."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .._dataset.case import Case, criteria_fingerprint, input_fingerprint
from .._records.fingerprint import Memo
from .._records.secrets import mask_quoted_keys
from .._records.values import as_text

if TYPE_CHECKING:
    from .gate import Gate

_PREVIEW = 500


@dataclass(frozen=True)
class CaseInfo:
    """A case as results remember it. ``input`` and ``expected`` are the start of their text."""

    id: str
    input: str = ""
    expected: str | None = None
    graded: bool = True
    tags: tuple[str, ...] = ()
    input_fingerprint: str | None = None
    criteria_fingerprint: str | None = None


def _preview(value: object) -> str:
    return mask_quoted_keys(as_text(value)[:_PREVIEW])


def case_infos(cases: Iterable[Case]) -> list[CaseInfo]:
    memo: Memo = {}
    return [_case_info(case, memo) for case in cases]


def _case_info(case: Case, memo: Memo) -> CaseInfo:
    return CaseInfo(
        id=case.id,
        input=_preview([turn.input for turn in case.turns] if case.turns else case.input),
        expected=None if case.expected is None else _preview(case.expected),
        graded=case.graded,
        tags=tuple(case.tags),
        input_fingerprint=input_fingerprint(case, memo),
        criteria_fingerprint=criteria_fingerprint(case, memo),
    )


@dataclass(frozen=True)
class RunInfo:
    agent: str = ""
    seed: int | None = None
    trials: int | None = None  # asked for, for each case
    until: Gate | None = None
    behavior: str | None = None  # the fingerprint of behavior=
    stopped_early: bool = False  # by the gate
    topped_up: bool = False
    stop_reason: str | None = None
    notes: tuple[str, ...] = ()
    groups: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # case id -> answer -> its group
