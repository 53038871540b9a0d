"""Pure functions from counts to estimates."""
