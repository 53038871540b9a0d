"""The entry point: shows results in notebooks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from entropy import hookimpl

if TYPE_CHECKING:
    from entropy import Results


@hookimpl
def entropy_results_html(results: Results) -> str:
    from ._html.page import notebook_frame

    return notebook_frame(results)
