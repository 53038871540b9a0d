"""Seeded simulations. Each module's ``tables`` are the full study; the tests call its parts with fewer runs."""
