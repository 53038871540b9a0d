"""Ways in which a file that can be read would still give a wrong figure."""

from collections.abc import Iterator, Sequence

from ..case import Case
from .columns import CRITERIA, Columns, listing, meant_criterion
from .source import Row, Source, quote


def check_names(source: Source, rows: Sequence[Row], names: Sequence[str], columns: Columns) -> None:
    """Refuse a column that looks like a misspelt criterion."""
    for name in filter(columns.is_unknown, names):
        meant = meant_criterion(name)
        if meant and meant not in dict(columns.required):
            places = [row.place for row in rows if name in row.values]
            everywhere = len(places) == len(rows)
            fix = f'rename it or pass {meant}="{listing([name])}"' if meant in CRITERIA else "rename it"
            raise source.error(
                "" if everywhere else places[0],
                f'{"has" if everywhere else "there is"} the column "{listing([name])}", which is not known '
                f'(found: {listing(names)}). If it means "{meant}", {fix}; if not, pass ignore=[{quote(name)}].',
            )


def check_cases(source: Source, rows: Sequence[Row], cases: Sequence[Case], columns: Columns) -> None:
    """Refuse an id used twice, and a case that has no criterion but has a column that might be one."""
    ids: dict[str, str] = {}
    for row, case in zip(rows, cases, strict=True):
        if case._default_id is None and ids.setdefault(case.id, row.place) != row.place:
            raise source.error(row.place, f"the id {quote(case.id)} is also that of {ids[case.id]}. Change one.")
    # A column that graded cases also have is a note, not their criterion.
    notes = {name for row, case in zip(rows, cases, strict=True) if case.graded for name in row.values}
    for row, case in zip(rows, cases, strict=True):
        if not case.graded and (unknown := [n for n in row.values if n not in notes and columns.is_unknown(n)]):
            raise source.error(
                row.place if notes else "",
                f"{'the case ' if notes else ''}has no criterion, so any answer would pass, and it has columns that "
                f"are not known: {listing(unknown)} (found: {listing(row.values)}). The criteria are "
                f'{listing(CRITERIA)}. Name the column, as in expected="{listing(unknown[:1])}", or pass '
                f"ignore=[{', '.join(map(quote, unknown[:20]))}] to run ungraded.",
            )


def doubts(source: Source, rows: Sequence[Row], cases: Sequence[Case], unknown: Sequence[str]) -> Iterator[str]:
    """What is allowed, but may not be meant."""
    if unknown:
        yield source.say(
            "", f"has columns that are not read: {listing(unknown)}. If that is right, name them in ignore=."
        )
    ungraded = [row.place for row, case in zip(rows, cases, strict=True) if not case.graded]
    if 0 < len(ungraded) < len(cases):
        yield source.say(
            "",
            f"has no criterion for {len(ungraded)} of {len(cases)} cases, so any answer passes: {listing(ungraded)}.",
        )
