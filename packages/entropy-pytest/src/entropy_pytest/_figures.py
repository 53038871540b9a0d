"""Figures as a test's properties, which reach JUnit XML, and the terminal from any xdist worker."""

from typing import Any

import pytest

from entropy import Results, Verdict


def headline(results: Results) -> str:
    low, high = results["success_rate_ci"]
    lost = results["provider_errors"]
    rate = f"{results['success_rate']:.1%} (95% CI {low * 100:.1f}-{high * 100:.1f})"
    return f"{results['passed']}/{results['total']} passed, {rate}" + f", {lost} lost to the provider" * bool(lost)


def attach(item: pytest.Item, results: Results, verdict: Verdict | None, summary: str, **more: Any) -> None:
    """Later results of the same test are ``entropy.2.*`` and so on."""
    number = 1 + sum(name.startswith("entropy.") and name.endswith(".summary") for name, _ in item.user_properties)
    low, high = results["success_rate_ci"]
    figures = {
        "summary": f"{verdict.status.upper()}: {summary}" if verdict is not None else summary,
        "verdict": None if verdict is None else verdict.status,
        "trials_needed": None if verdict is None else verdict.trials_needed,
        "success_rate_low": float(low),
        "success_rate_high": float(high),
        **{key: results[key] for key in ("success_rate", "total", "passed", "provider_errors")},
        **more,
    }
    prefix = "entropy" if number == 1 else f"entropy.{number}"
    item.user_properties += [(f"{prefix}.{name}", value) for name, value in figures.items() if value is not None]
