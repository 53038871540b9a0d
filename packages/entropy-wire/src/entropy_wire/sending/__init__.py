"""Take a request from a tap, and send it until it is answered."""
