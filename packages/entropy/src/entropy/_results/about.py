"""What results know of their cases and their run, apart from the trials."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from .._dataset.case import Case, criteria_fingerprint, input_fingerprint
from .._dataset.choice import Choice
from .._grading.listing import listed_criteria
from .._identity.fingerprint import Memo, holds_code
from .._identity.secrets import masked_start
from .._identity.values import as_text
from .verdict import StoppingRule

PREVIEW = 500
_LONGEST_CRITERION = 10_000
OLD_GRADES = (
    "Some trials are from a version 1 log, and grading has been mended since, so old and new trials may not be graded "
    "alike. Use results.rescore(dataset) to grade them all by today's rules."
)


@dataclass(frozen=True)
class CaseInfo:
    """A case as results remember it.

    Attributes:
        id: Its name.
        input: The first 500 characters of its input, or of the list of its turns, as text.
        expected: The first 10,000 characters of its ``expected``, as text.
        graded: Whether any criterion decides its trials.
        tags: Its tags.
        input_fingerprint: A digest of all that the agent is sent. An imported case has none.
        criteria_fingerprint: A digest of all that grades the agent, likewise.
        criteria: Its other criteria and those of its turns, in words. A version 1 log does not hold them.
        has_setup: Whether it has a setup. Logs before release 0.4 do not say.
        values_fingerprint: If its criteria hold code, a digest of them without its checks and setup, and else empty.
            Logs before release 0.4 have ``None``, and their digests of code cannot be held against today's.
    """

    id: str
    input: str = ""
    expected: str | None = None
    graded: bool = True
    tags: tuple[str, ...] = ()
    input_fingerprint: str | None = None
    criteria_fingerprint: str | None = None
    criteria: tuple[str, ...] = ()
    has_setup: bool | None = None
    values_fingerprint: str | None = None


def preview(value: object, length: int = PREVIEW) -> str:
    return masked_start(as_text(value), length)


def _criteria(case: Case) -> tuple[str, ...]:
    lines = [
        f"turn {number}: {line}"
        for number, turn in enumerate(case.turns, 1)
        for line in listed_criteria(turn, with_expected=True)
    ]
    lines += listed_criteria(case, with_expected=False)
    return tuple(preview(line, _LONGEST_CRITERION) for line in lines)


def case_infos(cases: Iterable[Case]) -> list[CaseInfo]:
    memo: Memo = {}
    return [_case_info(case, memo) for case in cases]


def _case_info(case: Case, memo: Memo) -> CaseInfo:
    criteria = criteria_fingerprint(case, memo)
    return CaseInfo(
        id=case.id,
        input=preview([turn.input for turn in case.turns] if case.turns else case.input),
        expected=None if case.expected is None else preview(case.expected, _LONGEST_CRITERION),
        graded=case.graded,
        tags=tuple(case.tags),
        input_fingerprint=input_fingerprint(case, memo),
        criteria_fingerprint=criteria,
        criteria=_criteria(case),
        has_setup=case.setup is not None,
        values_fingerprint=criteria_fingerprint(case, memo, with_code=False) if holds_code(criteria) else "",
    )


@dataclass(frozen=True)
class RunInfo:
    agent: str = ""
    seed: int | None = None
    trials: int | None = None  # asked for, for each case
    until: StoppingRule | None = None
    behavior: str | None = None  # the fingerprint of behavior=
    stopped_early: bool = False  # by the gate
    topped_up: bool = False
    stop_reason: str | None = None
    notes: tuple[str, ...] = ()
    groups: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # case id -> answer -> its group
    label: str | None = None
    variant: str | None = None  # its name in an experiment
    variants: tuple[str, ...] = ()  # all the names in that experiment, in order
    margin: float | None = None  # of that experiment
    quarantine: tuple[str, ...] = ()  # the tags that it keeps out of its verdicts
    choices: tuple[Choice, ...] = ()  # by which the user narrowed the dataset
    commit: str | None = None  # of the git checkout that the run was made in
    version: int = 2  # of the first header of its log
    rescored: bool = False  # so its grades are by today's rules, whatever its version
    chosen: Mapping[str, int] = field(default_factory=dict)  # in place of ``trials``, how many of each case were chosen
