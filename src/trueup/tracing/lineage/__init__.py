"""Follows rows and columns from one recorded call to the next."""
