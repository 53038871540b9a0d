"""The ``entropy`` command, and its errors as one line each."""

import traceback
from collections.abc import Sequence

import click

import entropy

from ._adapters import adapters
from ._logs import compare, report
from ._main import BAD_USAGE
from ._messages import in_cli_words, plain_warnings, tell
from ._run import run
from ._show import show


@click.group(
    commands=[run, report, compare, show, adapters],
    no_args_is_help=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="Exit codes: 0 fine; 1 gate failed or candidate worse; 2 bad usage or input; "
    "3 gate inconclusive or run incomplete; 4 EntroPy crashed.",
)
@click.version_option(entropy.__version__, message="entropy %(version)s")
def program() -> None:
    """Run an LLM agent many times, and learn how often it works, how much it varies and where it goes wrong."""


def execute(args: Sequence[str] | None) -> int:
    try:
        with plain_warnings():
            return int(program.main(args, "entropy", standalone_mode=False))
    except click.Abort as abort:
        raise (abort.__cause__ or abort) from None  # Click's name for both Ctrl-C and an EOFError
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "entropy"
        tell("Error", f"{error.format_message()} See '{command} --help'.")
    except (entropy.EntropyError, OSError) as error:
        tell("Error", _described(error))
    return BAD_USAGE


def _described(error: Exception) -> str:
    """What the agent's module raised is the user's own text, and with no traceback it needs its place."""
    if not (str(error).startswith("Importing ") and error.__cause__):
        return in_cli_words(str(error))
    frames = traceback.extract_tb(error.__cause__.__traceback__)
    place = next((f" ({f.filename}, line {f.lineno})" for f in reversed(frames) if f.name == "<module>"), "")
    return f"{error}{place}"
