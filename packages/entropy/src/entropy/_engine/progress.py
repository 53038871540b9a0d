"""Show how far a run has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .._results.trial import Trial


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules


def someone_is_watching() -> bool:
    return _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress_bar(done: int, total: int) -> Iterator[Callable[[Trial], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    # A notebook redraws a line as a terminal does, and so needs no widgets.
    console = Console(stderr=True, force_jupyter=False, force_terminal=_in_notebook() or None)
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("trials{task.description}"), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=console.is_terminal, redirect_stdout=False) as bar:
        task, missed = bar.add_task("", total=total, completed=done), 0

        def advance(trial: Trial) -> None:
            nonlocal missed
            missed += not trial.passed
            bar.update(task, advance=1, description=f", {missed} not passed" if missed else "")

        yield advance
