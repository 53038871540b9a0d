"""Graded trials, and what is known of their run."""
