"""Cases, and grading runs against them."""
