"""Merge the events that an agent reported with the calls that the wire saw."""
