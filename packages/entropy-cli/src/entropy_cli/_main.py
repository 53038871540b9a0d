"""Turn every way in which a command can end into an exit code."""

import sys
import traceback
from collections.abc import Sequence

from ._streams import make_streams_forgiving

FINE, FAILED, BAD_USAGE, UNDECIDED, CRASHED = range(5)


def main(args: Sequence[str] | None = None) -> int:
    """Run the ``entropy`` command, by default with the process's arguments, and give its exit code."""
    try:
        make_streams_forgiving()
        # Imported here so that Ctrl-C, or a broken install, does not end in Python's own code of 1.
        from ._program import execute

        return execute(args)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return UNDECIDED
    except BaseException:
        traceback.print_exc()
        print("EntroPy crashed, which says nothing of the agent's reliability.", file=sys.stderr)
        return CRASHED
