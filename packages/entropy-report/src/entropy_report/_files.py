"""Write a report in the format that its file's name asks for."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from entropy import Results, UsageError, Verdict

from ._html.page import to_html
from ._markdown import to_markdown
from ._tables import CSV_START, JSON_START, to_csv, to_json

_WRITERS = {".html": to_html, ".htm": to_html, ".md": to_markdown, ".json": to_json}
_STARTS = {".csv": CSV_START, ".json": JSON_START}


def write_report(
    results: Results, path: str | os.PathLike[str], *, baseline: Results | None = None, verdict: Verdict | None = None
) -> None:
    """Write ``.html``, ``.md``, ``.csv`` or ``.json``. An earlier report is replaced only by a whole new one.

    ``baseline`` adds the comparison with it. ``verdict`` takes the place of the run's own. CSV holds neither.
    """
    check_report_path(path)
    suffix = Path(path).suffix.lower()
    if suffix == ".csv":
        text = "\ufeff" + to_csv(results)  # without the mark, Excel takes UTF-8 for a legacy encoding
    else:
        text = _WRITERS[suffix](results, baseline=baseline, verdict=verdict)
    with _draft(path) as (draft, target):
        draft.write_bytes(text.encode())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def check_report_path(path: str | os.PathLike[str]) -> None:
    """Make the report's folder, or raise the ``UsageError`` that writing there would. Call it before a long run."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS | _STARTS:
        raise UsageError(f"Cannot tell the format of the report {path}. End its name in .html, .md, .csv or .json.")
    with _draft(path) as (_, target):
        if target.exists() and not target.is_file():
            raise UsageError(f"Cannot write the report {path}: it is a folder or a device. Name a file.")
        if target.exists() and suffix in _STARTS:
            with target.open(encoding="utf-8-sig", errors="replace") as file:
                start = file.read(len(_STARTS[suffix]))
            if start and start != _STARTS[suffix]:
                raise UsageError(
                    f"{path} is not a report, and may be a dataset or a run log, so it is not overwritten. "
                    "Choose another path, or delete it."
                )


@contextmanager
def _draft(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """An empty file beside the target, and the target."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    draft = target.with_name(f".report-{secrets.token_hex(8)}.tmp")
    try:
        if not target.parent.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
        try:
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write the report {path}: {error.strerror}. Choose another path.") from error
