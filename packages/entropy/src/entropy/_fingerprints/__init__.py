"""Digests that show whether an agent or a check has been edited."""
