"""Reading, typing and encoding tables."""
