"""Providers' faults and limits."""
