"""Standard output holds the result alone, and no state of either stream can change a result."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO


class _Pipe(io.FileIO):
    """An output that drops what nobody reads. Otherwise ``| head`` would turn an agent's prints into failed trials."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if isinstance(error, BrokenPipeError) or error.errno == errno.EIO:  # the second is a closed terminal
                return len(data)
            raise


def _open(descriptor: int, encoding: str | None) -> TextIO:
    if os.name == "nt" and os.isatty(descriptor):  # its console is no plain file
        return open(descriptor, "w", 1, encoding, "backslashreplace", closefd=False)
    raw = _Pipe(descriptor, "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)


_stdout: TextIO | None = None


def make_streams_forgiving() -> None:
    """Let the process's own streams outlive their reader, and escape what their encoding cannot hold."""
    global _stdout
    if sys.stdout is sys.__stdout__ and sys.stdout is not None:
        sys.stdout = _stdout = _open(1, sys.stdout.encoding)
    if sys.stderr is sys.__stderr__ and sys.stderr is not None:
        sys.stderr = _open(2, sys.stderr.encoding)


@contextmanager
def reserved_stdout() -> Iterator[TextIO]:
    """Give the real standard output, and send whatever else is written there to standard error."""
    if _stdout is None or sys.stdout is not _stdout or sys.stderr is None:  # called from Python, with its own streams
        reserved = sys.stdout
        with redirect_stdout(sys.stderr):
            yield reserved
        return
    # By descriptor, for subprocesses and C code; and for good, since threads and exit handlers outlive the run.
    reserved = _open(os.dup(1), _stdout.encoding)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    yield reserved
