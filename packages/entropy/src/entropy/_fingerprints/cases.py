"""Cases as results remember them, with the digests that show an edit."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from entropy_core.cases import Case, sent_by
from entropy_core.grading.criteria import Criteria, as_checks
from entropy_core.trials.about import LONGEST_CRITERION, CaseInfo, case_info, preview

from .._grading.listing import listed_criteria, stated_calls
from .fingerprint import Memo, fingerprint, holds_code


def case_infos(cases: Iterable[Case]) -> list[CaseInfo]:
    memo: Memo = {}
    return [_described(case, memo) for case in cases]


def _described(case: Case, memo: Memo) -> CaseInfo:
    criteria = criteria_fingerprint(case, memo)
    return replace(
        case_info(case),
        input_fingerprint=input_fingerprint(case, memo),
        criteria_fingerprint=criteria,
        criteria=_in_words(case),
        values_fingerprint=criteria_fingerprint(case, memo, with_code=False) if holds_code(criteria) else "",
        expected_tools=stated_calls(case, "expected_tools"),
        forbidden_tools=stated_calls(case, "forbidden_tools"),
    )


def _in_words(case: Case) -> tuple[str, ...]:
    lines = [
        f"turn {number}: {line}"
        for number, turn in enumerate(case.turns, 1)
        for line in listed_criteria(turn, with_expected=True)
    ]
    lines += listed_criteria(case, with_expected=False)
    return tuple(preview(line, LONGEST_CRITERION) for line in lines)


def input_fingerprint(case: Case, memo: Memo) -> str:
    """A digest of all that the agent is sent."""
    return fingerprint(sent_by(case) if case.user is None else [*sent_by(case), case.user, case.max_turns], memo)


def criteria_fingerprint(case: Case, memo: Memo, *, with_code: bool = True) -> str:
    """A digest of all that grades the agent. Without code, it is that of the case with no checks and no setup."""
    parts = [[_criteria(criteria, with_code) for criteria in (case, *case.turns)], case.setup if with_code else None]
    return fingerprint([*parts, case.metadata] if case.metadata else parts, memo)


def _criteria(criteria: Criteria, with_code: bool) -> list[Any]:
    both = (criteria.check, criteria.check_run) if with_code else (None, None)
    checks = [given if isinstance(given, Mapping) else as_checks(given) for given in both]
    parts = [criteria.expected, *checks, criteria.expected_tools or ()]
    # Stored runs hold the digest of the parts above, so any other enters it only when it is set.
    later = {name: value for name in ("one_of", "forbidden_tools") if (value := getattr(criteria, name))}
    return [*parts, later] if later else parts
