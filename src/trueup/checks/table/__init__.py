"""Checks of a table, which need no score."""
