"""The run log: strict JSON Lines, one trial a line. docs/log-format.md has the format."""
