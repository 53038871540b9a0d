"""Install both forks of the lock, then run ruff, mypy and the tests in each."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from environments import FORKS, ROOT, sync, uv

CREW_ONLY = ("autogen", "crewai")  # their SDKs are whole only in the crew fork


def steps(fork: str) -> list[list[str]]:
    def in_fork(pattern: str) -> list[str]:
        paths = (path.relative_to(ROOT).as_posix() for path in sorted(ROOT.glob(pattern)))
        return [path for path in paths if any(name in path for name in CREW_ONLY) == (fork == "crew")]

    mypy = ["mypy", "--cache-dir", f".mypy_cache/{fork}"]
    return [
        *([["ruff", "check"], ["ruff", "format", "--check"]] if fork == "current" else []),
        [*mypy, *in_fork("packages/*/src")],
        # Without explicit bases, a benchmark named after a framework would be taken for the framework.
        [*mypy, "--explicit-package-bases", *in_fork("tools/**/*.py")],
        ["pytest", "--quiet", "--numprocesses", "2", "--dist", "worksteal", "--durations", "10"],
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fork", choices=FORKS, help="only this fork")
    chosen = parser.parse_args().fork
    failed = []
    for fork in [chosen] if chosen else FORKS:
        python = sync(fork)
        path = os.pathsep.join([str(Path(uv()).parent), os.environ["PATH"]])
        for step in steps(fork):
            print(f"== {fork}: {' '.join(step)}", flush=True)
            env = os.environ | {"ENTROPY_FORK": fork, "PATH": path}
            if subprocess.run([python, "-m", *step], cwd=ROOT, env=env).returncode:
                failed.append(f"{step[0]} ({fork})")
    print(f"Failed: {', '.join(failed)}" if failed else "All checks passed.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
