"""The entry point: shows results in notebooks."""

from entropy import Results, hookimpl


@hookimpl
def entropy_results_html(results: Results) -> str:
    from ._html.page import notebook_frame

    return notebook_frame(results)
