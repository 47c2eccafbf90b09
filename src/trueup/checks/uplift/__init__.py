"""Checks of a randomised campaign's table, from which `uplift` learns."""
