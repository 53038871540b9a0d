"""Find adapters, executors and observers."""
