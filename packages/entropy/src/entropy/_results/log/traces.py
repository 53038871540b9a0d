"""Traces that stay in the log until they are asked for."""

from __future__ import annotations

import threading
import weakref
from pathlib import Path
from typing import Any

from ..._errors import LogError
from ..._records.run import AgentRun
from .lines import parse


class TraceFile:
    """Holds the log open, so that results outlive its being moved or deleted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("rb", buffering=0)
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def read(self, offset: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(length)


class LoggedRun:
    """``kept`` holds the fields of a live run that the log could not keep as they were."""

    __slots__ = ("_file", "_kept", "_length", "_offset", "_run_id", "lossy")

    def __init__(
        self, file: TraceFile, offset: int, length: int, line: dict[str, Any], kept: dict[str, Any] | None = None
    ) -> None:
        self._file, self._offset, self._length, self._kept = file, offset, length, kept
        self._run_id = line["run"]["run_id"]
        self.lossy: tuple[str, ...] = ()
        if "lossy" in line:
            self.lossy = tuple(part for part in line["lossy"] if not (kept and part in kept))

    def read(self) -> AgentRun:
        try:
            run = AgentRun.model_validate(
                parse(self._file.read(self._offset, self._length))["run"] | (self._kept or {})
            )
        except (ValueError, KeyError, TypeError):
            run = None
        if run is None or (run.run_id != self._run_id and isinstance(self._run_id, str)):
            raise LogError(f"{self._file.path} is damaged, or was rewritten after it was opened. Load it again.")
        return run

    def __reduce__(self) -> tuple[Any, ...]:
        return _Detached, (self.read(), self.lossy)


class _Detached:
    """A logged run in another process, where the file may not be."""

    def __init__(self, run: AgentRun, lossy: tuple[str, ...]) -> None:
        self._run, self.lossy = run, lossy

    def read(self) -> AgentRun:
        return self._run
