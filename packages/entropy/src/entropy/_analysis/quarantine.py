"""Cases that are run and shown, and kept out of every verdict."""

from collections.abc import Collection, Iterable

from entropy_core.advice import setting
from entropy_core.errors import UsageError
from entropy_core.text.values import brief, printable
from entropy_core.trials.about import CaseInfo

from .._results.wording import count


def quarantined_tags(given: object) -> tuple[str, ...]:
    """The tags that a ``quarantine=`` names."""
    tags = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(tag, str) for tag in tags):
        raise UsageError(f'quarantine= takes a tag or a list of tags, such as "flaky", not {brief(given)}.')
    return tuple(sorted(set(map(str, tags))))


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
    """The words that end a verdict's reason when some cases are in quarantine."""
    return f"; {count(number, 'quarantined case')} left out" if number else ""
