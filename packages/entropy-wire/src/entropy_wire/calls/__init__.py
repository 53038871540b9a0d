"""The model calls of one attempt, and what they show."""
