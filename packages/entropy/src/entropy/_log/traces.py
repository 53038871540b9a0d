"""Traces and exchanges that stay in the log until they are asked for."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from .._errors import LogError
from .._records.exchange import Exchange
from .._records.run import AgentRun
from . import schema
from .codec import parse
from .exchanges import exchanges_from
from .files import TraceFile

_T = TypeVar("_T")


class LoggedRun:
    """The place of a trial's line. ``kept`` holds the fields of a live run that the log could not keep as they were."""

    __slots__ = ("_file", "_kept", "_length", "_offset", "_run_id", "lossy")

    def __init__(
        self, file: TraceFile, offset: int, length: int, line: schema.Line, kept: dict[str, Any] | None = None
    ) -> None:
        self._file, self._offset, self._length, self._kept = file, offset, length, kept
        self._run_id = schema.run_id_of(line)
        self.lossy = schema.lossy_parts(line)
        if kept:
            self.lossy = tuple(part for part in self.lossy if part not in kept)

    @property
    def path(self) -> Path:
        return self._file.path

    def read(self) -> AgentRun:
        return self.read_with(lambda line: schema.run_from(line, self._kept or {}))

    def read_with(self, make: Callable[[schema.Line], _T]) -> _T:
        data = self._file.read(self._offset, self._length)
        try:
            line = parse(data)
            if schema.run_id_of(line) == self._run_id or not isinstance(self._run_id, str):
                return make(line)
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise LogError(f"{self._file.path} is damaged, or was rewritten after it was opened. Load it again.")

    def __reduce__(self) -> tuple[Any, ...]:
        return _Detached, (self.read(), self.lossy)


class LoggedExchanges:
    __slots__ = ("_line",)

    def __init__(self, line: LoggedRun) -> None:
        self._line = line

    def read(self) -> tuple[Exchange, ...]:
        return self._line.read_with(exchanges_from)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self.read(),)


class _Detached:
    """A logged run in another process, where the file may not be."""

    def __init__(self, run: AgentRun, lossy: tuple[str, ...]) -> None:
        self._run, self.lossy = run, lossy

    def read(self) -> AgentRun:
        return self._run
