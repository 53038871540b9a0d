"""Export EntroPy trials as OpenTelemetry spans."""
