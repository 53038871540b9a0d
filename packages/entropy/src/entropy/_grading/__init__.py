"""Matchers and judges."""
