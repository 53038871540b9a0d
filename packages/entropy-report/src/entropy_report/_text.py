"""Figures as words, and users' text as something that is safe to write."""

import re
from collections.abc import Sequence
from itertools import groupby

from entropy import Trial, printable

_WITHIN_LINES = re.compile(r"[^\n\t]+")


def visible(text: str) -> str:
    """Text with its lines and tabs, and with other controls and lone surrogates written as escapes."""
    return _WITHIN_LINES.sub(lambda found: printable(found[0]), text.replace("\r\n", "\n"))


def shorten(text: str, limit: int) -> str:
    """About ``limit`` visible characters from both ends: prompts and tracebacks have their news last."""
    if len(text) <= limit and len(shown := visible(text)) <= limit:
        return shown
    head, tail = limit * 2 // 3, limit // 3
    return (
        f"{visible(text[:head])[:head]}\n[… shortened from {len(text):,} characters …]\n{visible(text[-tail:])[-tail:]}"
    )


def label(name: str, limit: int) -> str:
    """A name on one line. It loses its middle, since names that are alike often differ at the end."""
    shown = printable(name)
    return shown if len(shown) <= limit else f"{shown[: limit // 2]}…{shown[1 - limit // 2 :]}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def percent(share: float) -> str:
    """One decimal, or more where that would read as all or none and it is not."""
    for digits in range(1, 7):
        if share in (0, 1) or 0 < round(share * 100, digits) < 100:
            break
    return f"{share * 100:.{digits}f}%"


def span(interval: Sequence[float]) -> str:
    return f"{percent(interval[0])[:-1]}–{percent(interval[1])}"


def duration(ms: float | None) -> str:
    if ms is None:
        return "unknown"
    return f"{ms / 1000:,.1f} s" if ms >= 1000 else f"{ms:.0f} ms" if ms >= 1 else "under 1 ms"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.1:
        return f"${amount:.2g}" if amount >= 1e-4 else "under $0.0001"
    return f"${amount:,.2f}"


def tokens(number: float | None) -> str:
    return "unknown" if number is None else f"{number:,.0f}"


def status(trial: Trial) -> str:
    return "provider error" if trial.provider_error else trial.status.replace("_", " ")


def steps(path: Sequence[str], most: int) -> list[str]:
    """A path's steps with repeats folded, and without its middle if there are more than ``most``."""
    folded = [(name, len(list(same))) for name, same in groupby(path)]

    def shown(part: list[tuple[str, int]]) -> list[str]:
        return [label(name, 60) + f" ×{times}" * (times > 1) for name, times in part]

    if len(folded) <= most:
        return shown(folded)
    left_out = sum(times for _, times in folded[most - 2 : -1])
    return [*shown(folded[: most - 2]), f"… {left_out:,} more steps", *shown(folded[-1:])]
