"""Finding the formulas that real rows keep."""
