"""Frozen, typed records. The JSON is these and nothing else."""
