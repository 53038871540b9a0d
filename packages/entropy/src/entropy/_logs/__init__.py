"""Open run logs, and the files of other tools."""
