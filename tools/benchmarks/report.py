"""Measure the HTML report: its size, the CPU time to write it, and the time that Chromium takes to open it.

    python tools/benchmarks/report.py [TRIALS]

This needs Playwright, and `chromium` on the PATH.
"""

import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from entropy import AgentRun, LLMCall, Results, ToolCall, Trial
from entropy_report import write_report

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def make_results(trials: int, cases: int) -> Results:
    """The hard kind of run: every behaviour is distinct, and each trace is 10 KB of text that no other has."""
    rng = random.Random(0)

    def trial(number: int) -> Trial:
        calls = [
            ToolCall(name=f"tool_{rng.randrange(6)}", arguments={"n": number}, result=rng.randbytes(500).hex())
            for _ in range(8)
        ]
        asked = LLMCall(input_text=rng.randbytes(1000).hex(), input_tokens=500, output_tokens=20)
        run = AgentRun(
            input=f"question {number % cases}", output=f"answer {number}", events=(asked, *calls), latency_ms=900
        )
        status, reason = ("passed", "") if rng.random() < 0.7 else ("failed", f"got answer {number}")
        return Trial(f"case-{number % cases}", number // cases, status, reason, run)  # type: ignore[arg-type]

    return Results(map(trial, range(trials)))


def main(trials: int) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        path = Path(folder, "report.html")
        for cases in (1, 20, trials // 10, trials):
            results = make_results(trials, cases)
            began = time.process_time()
            write_report(results, path)
            writing = time.process_time() - began
            page = browser.new_page()
            devtools = page.context.new_cdp_session(page)
            devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
            began = time.perf_counter()
            page.goto(path.as_uri())
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            opening = time.perf_counter() - began
            busy = next(
                m["value"] for m in devtools.send("Performance.getMetrics")["metrics"] if m["name"] == "TaskDuration"
            )
            page.close()
            size = path.stat().st_size / 1e6
            print(
                f"{cases:>7,} cases  {size:5.1f} MB  writes in {writing:.1f} s CPU  "
                f"opens in {opening:.1f} s ({busy:.1f} s CPU)"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
