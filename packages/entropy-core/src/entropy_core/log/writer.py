"""Append to a run log, as its only writer."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from shutil import copyfileobj
from time import monotonic

from ..errors import LogError
from ..text.secrets import Redactor
from ..tracing.wire import Wire
from ..trials.trial import Trial
from . import schema
from .codec import IN_BASE64, Encoder, to_json
from .exchanges import with_exchanges
from .files import lock, names_the_same_file, unlock_and_close
from .schema import Line

_CHECK_SECONDS = 1.0  # how often to see that the path still names our file


class LogWriter:
    """Opening changes nothing in an existing log. ``size`` is then the bytes that it holds."""

    def __init__(self, path: str | os.PathLike[str], wire: Wire) -> None:
        self.path, self._wire = Path(path), wire
        self._absolute = self.path.absolute()  # an agent may change the current folder
        self._redact = Redactor()
        self._plain, self._masking = Encoder(), Encoder(self._redact)
        self._failure: LogError | None = None
        self._next_check = monotonic() + _CHECK_SECONDS
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("a+b", buffering=0)
        except OSError as error:
            raise LogError(f"Cannot write the run log {path}: {error.strerror}. Choose another path.") from error
        try:
            lock(self._file)
        except OSError as error:
            self._file.close()
            if isinstance(error, BlockingIOError | PermissionError):
                raise LogError(f"Another run is writing {self.path}. Wait for it, or choose another path.") from None
            raise
        self.size = os.fstat(self._file.fileno()).st_size

    def begin(self, header: Line) -> None:
        """Start writing after the first ``size`` bytes, which drops a last line that a crash left unfinished."""
        if os.fstat(self._file.fileno()).st_size > self.size:
            self._file.truncate(self.size)
        self._file.seek(max(self.size - 1, 0))
        if self._file.read(1) not in (b"", b"\n"):
            self._append(b"\n")
        self.write(header)

    def write(self, line: Line) -> None:
        """Log any line but a trial's."""
        self._append(f"{to_json(self._plain.unmasked(schema.with_text_masked(line, self._redact)))}\n".encode())
        self._require_in_place()

    def write_trials(self, trials: Sequence[Trial]) -> list[Trial]:
        """Log trials in one write. Gives the trials for the run to keep, which a subclass may make smaller."""
        offset, logged, lines = self.size, [], []
        for trial in trials:
            line, text = self._trial_line(trial)
            logged.append(self._to_hold(trial, line, offset, len(text)))
            lines.append(text)
            offset += len(text)
        self._append("".join(lines).encode("ascii"))
        if monotonic() > self._next_check:
            self._require_in_place()
        return logged

    def _to_hold(self, trial: Trial, line: Line, offset: int, length: int) -> Trial:
        return trial

    def _trial_line(self, trial: Trial) -> tuple[Line, str]:
        """Secrets are rare, so look for one in the finished line, and only then go through its strings."""
        line = schema.trial_line(trial, self._plain)
        text = to_json(line)
        if self._redact.finds_in_json(text) or IN_BASE64.search(text):
            line = schema.trial_line(trial, self._masking)
            text = to_json(line)
        if (exchanges := trial.exchanges) is not None:
            text = with_exchanges(text, exchanges, self._redact, self._wire)
        return line, text + "\n"

    def _append(self, data: bytes) -> None:
        if self._failure:  # anything written after a torn line would make it a damaged one
            raise self._failure
        try:
            written = self._file.write(data)
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            self._failure = LogError(
                f"Cannot write the run log {self.path}: {error.strerror}. The run has stopped, and the trials logged "
                "so far are safe. Free some disk space, then resume it."
            )
            raise self._failure from error
        self.size += len(data)

    def _require_in_place(self) -> None:
        """Stop if the lines that we write are not going where a reader will look for them."""
        self._next_check = monotonic() + _CHECK_SECONDS
        if not names_the_same_file(self._absolute, self._file):
            self._failure = LogError(
                f"The run log {self.path} was moved, deleted or replaced while it was being written, so the run has "
                f"stopped. {self._save_a_copy()}"
            )
        elif os.fstat(self._file.fileno()).st_size != self.size:
            self._failure = LogError(
                f"Another program changed the run log {self.path} while it was being written, so the run has stopped. "
                "Resume it to run the trials that it lacks."
            )
        if self._failure:
            raise self._failure

    def _save_a_copy(self) -> str:
        path = self._absolute
        try:
            with tempfile.NamedTemporaryFile(
                dir=path.parent, prefix=f"{path.stem}-recovered-", suffix=path.suffix, delete=False
            ) as copy:
                self._file.seek(0)
                copyfileobj(self._file, copy)
        except OSError as error:
            return f"Its trials could not be saved beside it: {error.strerror}."
        return f"All its trials are saved in {copy.name}, which can be resumed."

    def close(self) -> None:
        unlock_and_close(self._file)
