"""Failure modes: what each failing trial did wrong, added up over cases."""
