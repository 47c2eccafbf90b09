"""The classifier bank and the imbalance strategies."""
