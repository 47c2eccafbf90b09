"""Rebuilds the path behind a score as a Recipe, and runs it in the recorded and the honest order."""
