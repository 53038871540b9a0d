"""Plan, run and collect trials."""
