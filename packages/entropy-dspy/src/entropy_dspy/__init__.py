"""EntroPy's adapter for DSPy."""
