"""What an agent did, as data."""
