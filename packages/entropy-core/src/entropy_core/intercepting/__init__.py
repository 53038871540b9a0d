"""Let interceptors watch, change or answer a trial's turns and calls."""
