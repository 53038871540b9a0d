"""Show how far a run has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from time import monotonic

from entropy_core.advice import setting
from entropy_core.text.values import printable
from entropy_core.trials.trial import Trial

_SLOW_SECONDS = 10.0


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules


def someone_is_watching() -> bool:
    return _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def watch(done: int, total: int, bar: bool, serial_agent: str | None) -> Iterator[Callable[[Trial], None] | None]:
    """What to call with each trial, if anything. ``serial_agent`` names one that runs one at a time by default."""
    began, left = monotonic(), total - done
    faster = setting("concurrency", "16", python="Suite(concurrency=16)")

    with _progress_bar(done, total) if bar else nullcontext() as advance:

        def on_trial(trial: Trial) -> None:
            nonlocal left, serial_agent
            left -= 1
            if advance:
                advance(trial)
            if serial_agent is not None and left > 1 and monotonic() - began > _SLOW_SECONDS:
                why = f"Trials run one at a time, since the agent ({printable(serial_agent)}) may keep state."
                print(f"{why} If it does not, {faster} is faster.", file=sys.stderr)
                serial_agent = None

        yield advance if serial_agent is None else on_trial


@contextmanager
def _progress_bar(done: int, total: int) -> Iterator[Callable[[Trial], None]]:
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
