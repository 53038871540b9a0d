"""Run Python in a process of its own."""

import subprocess
import sys
import textwrap


def run(*command, check=True, timeout=240, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options)
    assert not check or done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done


def python(source, *arguments, **options):
    return run(sys.executable, "-c", textwrap.dedent(source), *arguments, **options)
