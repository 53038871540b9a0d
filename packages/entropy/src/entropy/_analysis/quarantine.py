"""Cases that are run and shown, and kept out of every verdict."""

from collections.abc import Collection, Iterable

from .._advice import setting
from .._errors import UsageError
from .._identity.values import printable
from .._results.about import CaseInfo
from .._results.wording import count


def is_quarantined(case: CaseInfo, tags: Collection[str]) -> bool:
    return any(tag in tags for tag in case.tags)


def judged_positions(cases: Iterable[CaseInfo], tags: Collection[str]) -> list[int]:
    """The positions of the cases that have none of these tags.

    Raises:
        UsageError: There are cases, and all are in quarantine.
    """
    kept = [not is_quarantined(case, tags) for case in cases]
    if kept and not any(kept):
        raise UsageError(
            f"{setting('quarantine', python='quarantine=')} leaves no case to judge: each is tagged "
            f"{' or '.join(map(printable, tags))}. Take one out."
        )
    return [position for position, keep in enumerate(kept) if keep]


def left_out(number: int) -> str:
    """The end of a verdict's reason."""
    return f"; {count(number, 'quarantined case')} left out" if number else ""
