"""Open results: a run log, or whatever file or folder a plugin can read."""

import math
import os
from contextlib import suppress
from numbers import Real
from pathlib import Path

from entropy_core.errors import LogError, UsageError
from entropy_core.plugins import manager

from .._install import install_command
from .._results.importing import import_run
from .reader import NotALog, Parts, read_log


def open_results(path: str | os.PathLike[str], scorer: str | None, pass_score: float | None) -> Parts:
    if pass_score is not None and not (isinstance(pass_score, Real) and math.isfinite(pass_score)):
        raise UsageError(f"The score that passes must be a number, not {pass_score!r}.")
    is_folder = Path(path).is_dir()
    if not is_folder:
        with suppress(NotALog):
            return read_log(path).parts()
    for _, open_file in manager().implementations("entropy_open_results"):
        try:
            if (run := open_file(path=Path(path), scorer=scorer, pass_score=pass_score)) is not None:
                return import_run(run)
        except IsADirectoryError:  # this plugin reads only files
            continue
        except (UsageError, OSError) as error:
            raise LogError(f"Cannot open {path}: {error}") from error
    formats = [name for _, listed in manager().implementations("entropy_result_formats") for name in listed()]
    advice = f"The other formats that can be opened are {'; '.join(formats)}." if formats else "Name another file."
    if not any(plugin.name == "import" for plugin in manager().plugins.values()):
        advice += (
            " To open the results of tau-bench, tau2-bench or Inspect, or traces of OpenTelemetry, OpenInference, "
            f"Langfuse or ATIF, install the import extra: {install_command('import')}"
        )
    if is_folder:
        raise LogError(
            f"{path} is a folder with no traces that can be read. Name one log in it: an experiment has one for each "
            f"variant. {advice}"
        )
    raise LogError(f"{path} is not an EntroPy run log: it does not start with a log's header. {advice}")
