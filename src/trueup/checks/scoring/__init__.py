"""Checks of a contact list: its customers against the audited ones, and its campaign's outcomes."""
