"""HTML, Markdown, CSV and JSON reports of EntroPy results."""
