"""EntroPy adapter for Google's Agent Development Kit."""
