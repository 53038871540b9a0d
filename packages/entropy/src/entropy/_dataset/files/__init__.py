"""Read cases from CSV, TSV, JSON, JSON Lines, YAML, Excel and Parquet."""

import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from entropy_core.advice import setting
from entropy_core.cases import MAX_CASES, Case
from entropy_core.errors import EntropyWarning, UsageError

from . import audit
from .cases import make_case
from .columns import Columns
from .documents import rows_of
from .json_text import read_json
from .parquet import read_parquet
from .source import TOO_MANY, Problem, Row, Source, quote
from .tables import read_table
from .values import Numbers
from .workbooks import read_workbook
from .yaml_text import read_yaml

_TABLES, _JSON, _YAML = (".csv", ".tsv", ".txt"), (".json", ".jsonl", ".ndjson"), (".yaml", ".yml")
_WORKBOOKS = (".xlsx", ".xlsm")


def read_cases(
    path: str | os.PathLike[str],
    shared: Mapping[str, Any],
    *,
    metadata: str | Sequence[str] = (),
    ignore: str | Collection[str] = (),
    encoding: str = "utf-8",
    delimiter: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    **chosen: str | Sequence[str],
) -> list[Case]:
    """The cases of a file.

    ``shared`` has keywords for all cases, and ``chosen`` the column of each field. See ``Dataset.load`` for the rest.
    """
    _check_options(path, delimiter, decimal)
    Case("", **shared)  # a fault in these is the caller's, and not on a line of the file
    source, columns = Source(Path(path).expanduser()), Columns(chosen, ignore, metadata)
    if source.path.suffix.lower() in _WORKBOOKS:
        source, rows = read_workbook(source, sheet, columns, decimal or ".")
    elif sheet is not None:
        raise source.error("", f"is not an .xlsx workbook, so it has no sheets. Leave out {setting('sheet')}.")
    elif source.path.suffix.lower() == ".parquet":
        rows = read_parquet(source, columns, decimal or ".")
    else:
        rows, delimiter = _read_rows(source, columns, encoding, delimiter)
    if not rows:
        raise source.error("", "has no cases. Add at least one.")
    if len(rows) > MAX_CASES:
        raise source.error("", TOO_MANY)
    rows = [_as_mapping(source, row) for row in rows]
    numbers = Numbers(decimal, semicolons=delimiter == ";")
    names = list(dict.fromkeys(name for row in rows for name in row.values))
    try:
        columns.check(names)
    except Problem as problem:
        raise source.error("", str(problem)) from None
    audit.check_names(source, rows, names, columns)
    cases = []
    for row in rows:
        try:
            cases.append(make_case(row.values, columns, numbers, shared))
        except (Problem, UsageError) as error:
            raise source.error(row.place, str(error)) from None
    audit.check_cases(source, rows, cases, columns)
    for doubt in audit.doubts(source, rows, cases, names, columns):
        warnings.warn(doubt, EntropyWarning, stacklevel=3)
    return cases


def _check_options(path: object, delimiter: object, decimal: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(
            f"Dataset.load takes a file's path, not a {type(path).__name__}. For cases, use Dataset(cases)."
        )
    if delimiter is not None and not (isinstance(delimiter, str) and len(delimiter) == 1 and delimiter not in '"\r\n '):
        raise UsageError(f'{setting("delimiter")} takes one character, such as ";", not {delimiter!r}.')
    if decimal not in (None, ".", ","):
        raise UsageError(f'{setting("decimal")} takes "." or ",", not {decimal!r}.')


def _read_rows(source: Source, columns: Columns, encoding: str, delimiter: str | None) -> tuple[list[Row], str | None]:
    """A text file's rows and, if it is a table, its delimiter."""
    suffix = source.path.suffix.lower()
    if suffix in _TABLES:
        return read_table(source, source.read(encoding), columns, delimiter)
    if suffix in _JSON:
        return rows_of(source, read_json(source, source.read(encoding)), columns, {}), None
    if suffix in _YAML:
        documents, places = read_yaml(source, source.read(encoding))
        return rows_of(source, documents, columns, places), None
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise source.error("", 'is a kind of workbook that cannot be read. Save it as .xlsx or as "CSV UTF-8".')
    known = ", ".join((*_TABLES, *_JSON, *_YAML, *_WORKBOOKS, ".parquet"))
    raise source.error("", f"is not a file of a known format. Use one that ends in {known}.")


def _as_mapping(source: Source, row: Row) -> Row:
    if isinstance(row.values, dict):
        return row
    # In a list, text alone is an input. A whole file that is one text is more likely not a dataset.
    if isinstance(row.values, str) and row.place.startswith("case"):
        return Row(row.place, {"input": row.values})
    raise source.error(row.place, f'{quote(row.values)} is not a case. Write {{"input": ..., "expected": ...}}.')
