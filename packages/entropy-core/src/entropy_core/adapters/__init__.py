"""Agents bound to one calling convention."""
