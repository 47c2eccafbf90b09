"""The protocol of `trueup uplift`."""
