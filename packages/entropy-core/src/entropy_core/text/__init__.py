"""Values as text, and secrets kept out of it."""
