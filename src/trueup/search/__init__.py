"""Searches of a table for copies, formulas, leaks and groups. The checks put what they find into words."""
