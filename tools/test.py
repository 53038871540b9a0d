"""Install both forks of the lock, then run ruff, mypy and the tests in each."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from environments import FORKS, ROOT, VARIABLES, program, sync, uv

CREW_ONLY = ("autogen", "crewai")  # their SDKs are whole only in the crew fork
PYTEST = ["pytest", "--quiet", "--numprocesses", "2", "--dist", "worksteal", "--durations", "10"]


def static_steps(fork: str) -> list[list[str]]:
    def in_fork(pattern: str) -> list[str]:
        paths = (path.relative_to(ROOT).as_posix() for path in sorted(ROOT.glob(pattern)))
        return [path for path in paths if any(name in path for name in CREW_ONLY) == (fork == "crew")]

    mypy = ["mypy", "--cache-dir", f".mypy_cache/{fork}"]
    return [
        *([["ruff", "check"], ["ruff", "format", "--check"]] if fork == "current" else []),
        [*mypy, *in_fork("packages/*/src")],
        # Without explicit bases, a benchmark named after a framework would be taken for the framework.
        [*mypy, "--explicit-package-bases", *in_fork("tools/**/*.py")],
    ]


def run(fork: str, step: list[str], capture: bool = False) -> subprocess.CompletedProcess[str]:
    env = VARIABLES | {"ENTROPY_FORK": fork, "PATH": os.pathsep.join([str(uv().parent), os.environ["PATH"]])}
    command = [str(program(fork, "python")), "-m", *step]
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=capture, text=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fork", choices=FORKS, help="only this fork")
    chosen = parser.parse_args().fork
    forks, failed = [chosen] if chosen else FORKS, []
    for fork in forks:
        sync(fork)
    # mypy keeps only one core busy, so it runs beside the tests, and its output is shown after theirs.
    with ThreadPoolExecutor(1) as beside:
        static = [(fork, step, beside.submit(run, fork, step, True)) for fork in forks for step in static_steps(fork)]
        for fork in forks:
            print(f"== {fork}: {' '.join(PYTEST)}", flush=True)
            if run(fork, PYTEST).returncode:
                failed.append(f"pytest ({fork})")
        for fork, step, pending in static:
            done = pending.result()
            print(f"== {fork}: {' '.join(step)}\n{done.stdout}{done.stderr}", end="")
            if done.returncode:
                failed.append(f"{step[0]} ({fork})")
    print(f"Failed: {', '.join(failed)}" if failed else "All checks passed.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
