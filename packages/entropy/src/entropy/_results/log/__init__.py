"""The run log: strict JSON Lines, one trial a line. docs/run-log.md has the format."""
