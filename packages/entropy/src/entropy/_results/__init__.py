"""Trials, the figures drawn from them, and the run log."""
