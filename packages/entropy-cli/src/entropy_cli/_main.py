"""Turn every way in which a command can end into an exit code."""

import sys
import traceback
from collections.abc import Sequence

from ._codes import CRASHED, UNDECIDED
from ._signals import signals_as_interrupts
from ._streams import make_streams_forgiving


def main(args: Sequence[str] | None = None) -> int:
    """Run the ``entropy`` command.

    Args:
        args: What follows ``entropy`` on the command line. By default, the process's own arguments.

    Returns:
        The exit code: ``FINE`` (0), ``FAILED`` (1), ``BAD_USAGE`` (2), ``UNDECIDED`` (3) or ``CRASHED`` (4).
    """
    try:
        make_streams_forgiving()
        with signals_as_interrupts():
            # Imported here so that Ctrl-C, or a broken install, does not end in Python's own code of 1.
            from ._program import execute

            return execute(args)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return UNDECIDED
    except BaseException:
        redactor = getattr(sys.modules.get("entropy"), "Redactor", None)  # it may be the import that crashed
        sys.stderr.write(redactor()(traceback.format_exc()) if redactor else traceback.format_exc())
        print("EntroPy crashed, which says nothing of the agent's reliability.", file=sys.stderr)
        return CRASHED
