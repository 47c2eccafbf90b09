"""Runs inside the traced program: hooks that observe library calls and write events."""
