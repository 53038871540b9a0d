"""Log files as the operating system sees them: kept open for their readers, and locked by their one writer."""

from __future__ import annotations

import io
import os
import sys
import threading
import weakref
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

from .._errors import LogError

_MOST_HELD = 32
_lock = threading.Lock()
_held: weakref.WeakSet[TraceFile] = weakref.WeakSet()
_locked: weakref.WeakSet[io.FileIO] = weakref.WeakSet()


def names_the_same_file(path: Path, file: BinaryIO) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(file.fileno()))
    except OSError:
        return False


class TraceFile:
    """Holds a log open, so that results outlive its being moved or deleted.

    A process may have few files open, so only some logs are held. Any more are opened by their path for each read.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._absolute = path, path.absolute()
        self._file = path.open("rb", buffering=0) if len(_held) < _MOST_HELD else None
        if self._file is not None:
            weakref.finalize(self, self._file.close)
            _held.add(self)

    def read(self, offset: int, length: int) -> bytes:
        try:
            with _lock, nullcontext(self._file) if self._file else self._absolute.open("rb") as file:
                file.seek(offset)
                return file.read(length)
        except OSError as error:
            raise LogError(
                f"Cannot read a trace from {self.path}: {error.strerror}. If the log was moved, load it again."
            ) from error


if sys.platform == "win32":
    import msvcrt

    def lock(file: io.FileIO) -> None:
        file.seek(2**31 - 2)  # a lock there also bars readers, so keep it off the text
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

    def unlock_and_close(file: io.FileIO) -> None:
        file.close()

else:
    import fcntl

    def lock(file: io.FileIO) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _locked.add(file)

    def unlock_and_close(file: io.FileIO) -> None:
        if not file.closed:
            fcntl.flock(file, fcntl.LOCK_UN)
            file.close()

    def _after_fork() -> None:
        """A child, such as the worker of an agent's process pool, would hold the lock for as long as it lived."""
        global _lock
        _lock = threading.Lock()
        for file in list(_locked):
            file.close()

    os.register_at_fork(after_in_child=_after_fork)
