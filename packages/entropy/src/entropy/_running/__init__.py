"""What ``entropy.Suite`` adds to the core's engine."""
