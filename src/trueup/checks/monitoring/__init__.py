"""Checks of a policy in the periods after its audit."""
