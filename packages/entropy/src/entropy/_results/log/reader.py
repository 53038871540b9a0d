"""Read a run log."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from ..._errors import LogError
from ..about import CaseInfo, RunInfo
from ..gate import Gate
from ..results import Results
from ..trial import Trial
from .lines import FORMAT, VERSION, Line, parse, trial_from
from .traces import LoggedRun, TraceFile

HEADER_START = f'{{"type":"header","format":"{FORMAT}"'.encode()


@dataclass
class LogContents:
    path: Path
    header: Line = field(default_factory=dict)  # the last one
    end: Line = field(default_factory=dict)  # of the last part, if it was closed
    groups: Line = field(default_factory=dict)
    trials: dict[tuple[str, int], Trial] = field(default_factory=dict)
    size: int = 0  # in bytes, without a torn last line

    def results(self) -> Results:
        if not self.header:
            raise LogError(f"{self.path} is empty: the run that made it wrote nothing.")
        try:
            cases = [CaseInfo(**case | {"tags": tuple(case["tags"])}) for case in self.header["cases"]]
            settings = self.header["settings"]
            ids = {case.id for case in cases}
            trials = [trial for trial in self.trials.values() if trial.case_id in ids]
            notes = [
                *self.header["notes"],
                *sorted({n for trial in trials for n in trial._notes}),
                *self.end.get("notes", ()),
            ]
            grouped = self.groups.get("equivalent", False) == settings["equivalent"]
            info = RunInfo(
                agent=self.header["agent"]["name"],
                seed=settings["run_seed"],
                trials=settings["trials"],
                until=Gate(**settings["until"]) if settings["until"] else None,
                behavior=settings["behavior"],
                stopped_early=self.end.get("stopped_early", False),
                topped_up=self.header["topped_up"],
                stop_reason=self.end.get("stop_reason"),
                notes=tuple(dict.fromkeys(self.end.get("notes", notes))),
                groups=self.groups["groups"] if grouped else {},
            )
        except (KeyError, TypeError) as error:
            raise LogError(f"The header of {self.path} is damaged ({error!r}). Restore the file from a copy.") from None
        return Results._of(trials, cases, info)


def read_log(path: str | os.PathLike[str]) -> LogContents:
    contents = LogContents(Path(path))
    try:
        traces = TraceFile(contents.path)
        with contents.path.open("rb") as file:
            start = file.read(len(HEADER_START))
            if not start.lstrip(b"\xef\xbb\xbf").startswith(b"{") and start:
                raise _not_a_log(contents.path)
            file.seek(0)
            for number, raw in enumerate(file, 1):
                _read_line(contents, raw, number, traces)
    except OSError as error:
        raise LogError(f"Cannot read the run log {path}: {error.strerror}.") from error
    return contents


def _read_line(contents: LogContents, raw: bytes, number: int, traces: TraceFile) -> None:
    try:
        line: Line = parse(raw) if raw.strip() else {"type": "blank"}
    except (ValueError, KeyError, RecursionError) as error:
        if number == 1 and not HEADER_START.startswith(raw[: len(HEADER_START)]):
            raise _not_a_log(contents.path) from None
        if not raw.endswith(b"\n"):
            return  # the process died while writing it
        raise _damaged(contents.path, number, error) from None
    if number == 1 and not (isinstance(line, dict) and line.get("format") == FORMAT):
        raise _not_a_log(contents.path)
    try:
        if line["type"] == "trial":
            trial = trial_from(line, LoggedRun(traces, contents.size, len(raw), line))
            contents.trials[trial.case_id, trial.index] = trial
        elif line["type"] == "header":
            if line["version"] > VERSION:
                raise LogError(
                    f"{contents.path} is in run-log format version {line['version']}, and this EntroPy reads up to "
                    f"version {VERSION}. Upgrade EntroPy."
                )
            contents.header, contents.end = line, {}
        elif line["type"] == "groups":
            contents.groups = line
        elif line["type"] == "end":
            contents.end = line
    except LogError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise _damaged(contents.path, number, error) from None
    contents.size += len(raw)


def _not_a_log(path: Path) -> LogError:
    return LogError(f"{path} is not an EntroPy run log: it does not start with a log's header. Name another file.")


def _damaged(path: Path, number: int, error: Exception) -> LogError:
    return LogError(f"{path}, line {number}, is damaged ({error!r}). Delete that line; resuming runs its trial again.")
