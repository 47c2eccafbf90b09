"""Splits, the Recipe, the one fit loop, calibration and the executor."""
