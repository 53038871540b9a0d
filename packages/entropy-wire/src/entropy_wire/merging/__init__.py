"""Make one trace of what was reported and what was seen."""
