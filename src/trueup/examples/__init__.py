"""Programs that ship with trueup, to be traced."""
