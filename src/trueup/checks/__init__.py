"""One file a check: its name, its test, its explanation and its fix."""
