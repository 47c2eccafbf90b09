"""`trueup monitor`: whether a policy still works in the periods after its audit."""
