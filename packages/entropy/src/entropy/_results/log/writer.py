"""Append to a run log, as its only writer."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..._errors import LogError
from ..._records.secrets import Redactor
from ..trial import Trial
from .lines import Line, dump, trial_line
from .reader import LogContents, read_log
from .traces import LoggedRun, TraceFile

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        os.lseek(descriptor, 2**31 - 2, os.SEEK_SET)  # a lock there also bars readers, so keep it off the text
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


class LogWriter:
    """Opening changes nothing in an existing log; ``earlier`` is what it holds."""

    def __init__(self, path: str | os.PathLike[str], resume: bool) -> None:
        self.path = Path(path)
        self._redact = Redactor()
        self._broken = False
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("a+b", buffering=0)
        except OSError as error:
            raise LogError(f"Cannot write the run log {path}: {error.strerror}. Choose another path.") from error
        try:
            self.earlier = self._claim(resume)
            self._traces = TraceFile(self.path)
        except BaseException:
            self._file.close()
            raise
        self._size = self.earlier.size

    def _claim(self, resume: bool) -> LogContents:
        try:
            _lock(self._file.fileno())
        except (BlockingIOError, PermissionError):
            raise LogError(f"Another run is writing {self.path}. Wait for it, or choose another path.") from None
        if os.fstat(self._file.fileno()).st_size == 0:
            return LogContents(self.path)
        if not resume:
            raise LogError(
                f"{self.path} already exists, and a log is never overwritten. "
                "Pass resume=True (--resume) to continue it, or choose another path."
            )
        return read_log(self.path)

    def begin(self, header: Line) -> None:
        if os.fstat(self._file.fileno()).st_size > self._size:
            self._file.truncate(self._size)  # a torn last line
        if self._size and self._traces.read(self._size - 1, 1) != b"\n":
            self._append(b"\n")
        self.write(header)

    def write(self, line: Line) -> None:
        self._append(dump(lambda encode: encode(line), self._redact)[1])

    def write_trials(self, trials: Sequence[Trial]) -> None:
        """Log trials in one write, and let go of their traces."""
        offset = self._size
        dumped = [dump(partial(trial_line, trial), self._redact) for trial in trials]
        self._append(b"".join([data for _, data in dumped]))
        for trial, (line, data) in zip(trials, dumped, strict=True):
            kept = None
            if "output" in line.get("lossy", ()):  # the log has only its fields, so keep the user's own object at hand
                kept = {"output": trial.run.output, "turn_outputs": trial.run.turn_outputs}
            trial._run = LoggedRun(self._traces, offset, len(data), line, kept)
            offset += len(data)

    def _append(self, data: bytes) -> None:
        if self._broken:  # anything written after a torn line would make it a damaged one
            raise LogError(f"The run log {self.path} could not be written.")
        try:
            written = self._file.write(data)
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            self._broken = True
            raise LogError(
                f"Cannot write the run log {self.path}: {error.strerror}. The run has stopped, and the trials logged "
                "so far are safe. Free some disk space, then resume it."
            ) from error
        self._size += len(data)

    def close(self) -> None:
        self._file.close()
