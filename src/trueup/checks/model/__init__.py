"""Checks of a model's scores, probabilities, threshold and attribution."""
