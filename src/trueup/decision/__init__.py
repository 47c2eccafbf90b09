"""Costs, contact rules and the saved policy."""
