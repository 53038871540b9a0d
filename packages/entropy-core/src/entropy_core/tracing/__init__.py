"""Record what happens during one attempt at a trial."""
