"""Criteria, matchers, scores and judges."""
