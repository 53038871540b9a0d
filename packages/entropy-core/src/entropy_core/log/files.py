"""Lock a log for its one writer."""

import io
import os
import sys
import weakref
from pathlib import Path
from typing import BinaryIO

_locked: weakref.WeakSet[io.FileIO] = weakref.WeakSet()


def names_the_same_file(path: Path, file: BinaryIO) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(file.fileno()))
    except OSError:
        return False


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
        """Release the logs in a forked child, which would otherwise hold their locks for as long as it lived."""
        for file in list(_locked):
            file.close()

    os.register_at_fork(after_in_child=_after_fork)
