"""The EntroPy command line."""
